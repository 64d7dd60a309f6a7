"""Which stored rows still hold: the fingerprints of code and files, and what follows from them.

When in doubt, a row is recomputed. `docs/guarantees.md` states the rule for users.
"""
