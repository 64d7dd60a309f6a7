"""Rows to and from disk. `docs/results.md` describes the folder."""
