"""Write rows to disk and read them back. `docs/reference/files.md` describes the folder."""
