"""`stats`, called directly and checked against answers from elsewhere.

No test here starts a worker, writes a report or takes a fixture, so `tools/mutate.py` can run
them for thousands of mutants.
"""
