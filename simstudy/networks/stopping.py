"""Why an optimiser stopped."""

GRADIENT, GAIN, EARLY, STUCK, LIMIT = range(5)
REASONS = ("gradient", "gain", "early", "stuck", "limit")
