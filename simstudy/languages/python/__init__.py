"""Read and load steps that are written in Python."""
