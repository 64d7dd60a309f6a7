"""Plan which rows are missing, have them computed, and store them. Start at `run.py`.

When in doubt, a row is recomputed. `docs/background/guarantees.md` states the rule for users.
"""
