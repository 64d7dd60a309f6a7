"""The engine turns a `Study` into rows of results.

Users' code runs only in worker processes, except in `replay`.
"""
