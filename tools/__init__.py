"""The long checks and the measurements, each behind a target of the Makefile."""
