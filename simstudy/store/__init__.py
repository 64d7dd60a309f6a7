"""Rows to and from disk. `docs/commands.md` describes the folder."""
