"""Write rows to disk and read them back. `docs/commands.md` describes the folder."""
