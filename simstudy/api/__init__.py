"""What scripts, notebooks and the command line call. Start at `calls.py`."""
