"""This package turns rows into estimates and verdicts. Nothing here draws."""
