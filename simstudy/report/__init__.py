"""Rows in, a report out: estimates, then tables and figures, then files."""
