"""Recompute a random sample of rows in a new process, and compare it with what is stored.

That sees every way in which code can depend on the world, though only in the rows that it draws.
"""
