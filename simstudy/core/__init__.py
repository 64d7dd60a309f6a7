"""Define the terms that every other folder shares: designs, rows, streams, errors and messages."""
