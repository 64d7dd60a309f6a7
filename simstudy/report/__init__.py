"""Estimates in, a report out: tables and figures, then files."""
