"""Name the reasons for which an optimiser stops, with codes that compiled functions can return.

They are a small gradient, a small gain in the loss, such a gain before every direction was tried,
no step that lowers the loss, and the limit on iterations or evaluations.
"""

GRADIENT, GAIN, EARLY, STUCK, LIMIT = range(5)
REASONS = ("gradient", "gain", "early", "stuck", "limit")
