"""Recompute a random sample of rows in a new process, and compare it with what is stored.

This catches any kind of hidden dependence in the user's code, though only in the sampled rows.
"""
