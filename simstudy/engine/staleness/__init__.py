"""Which code and inputs a step uses, and their fingerprint."""
