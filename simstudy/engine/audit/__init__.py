"""Recompute a few rows in a new process, which sees every way that code can depend on the world."""
