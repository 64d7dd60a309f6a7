"""Test whether paired differences are as likely to be positive as negative."""

import numpy as np
from numpy.typing import NDArray

_TILTS = np.geomspace(0.5, 500, 60)[:, None]  # each gives a valid bound, and the least is taken


def p_value(differences: NDArray[np.float64]) -> float:
    """Bound the two-sided p-value of the sign-flip test of the differences' sum.

    This is Chernoff's bound, which is never too small, and is exact if all have one sign.
    """
    if not (norm := np.linalg.norm(differences)):
        return 1.0
    scaled = _TILTS * (differences / norm)
    log_cosh = np.logaddexp(scaled, -scaled) - np.log(2)
    return min(1.0, 2 * float(np.exp((log_cosh.sum(axis=1) - abs(scaled.sum(axis=1))).min())))


def least_p_value(pairs: int) -> float:
    """Return the smallest p-value that so many pairs can give."""
    return 2.0 ** (1 - pairs)
