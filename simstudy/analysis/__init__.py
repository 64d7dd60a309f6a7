"""Rows in, estimates and verdicts out. Nothing here draws."""
