"""Do all that needs both runs and estimates: `until`, `solve` and `derive`."""
