"""A `Study` in, rows out. Users' code runs only in worker processes, except in `replay`."""
