"""Decide which stored rows can be reused, from fingerprints of the code and files behind them.

When in doubt, a row is recomputed. `docs/guarantees.md` states the rule for users.
"""
