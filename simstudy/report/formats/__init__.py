"""Each module here writes a report in one format, and never lets users' text act as markup."""
