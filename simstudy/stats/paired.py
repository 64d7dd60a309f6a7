"""A method against a baseline, on the same replicates."""

import math

import numpy as np

from simstudy.stats.estimate import Estimate, Floats, estimate, finite, mean, undefined

_TIE = 1e-9  # relative


def paired(
    values: Floats, baseline: Floats, *, lower_is_better: bool, exact: bool
) -> dict[str, Estimate]:
    """`values` and `baseline` are already joined on the replicate."""
    values, baseline = finite(values, baseline)
    if not values.size:
        return dict.fromkeys(("win_rate", "ties", "p_value", "difference"), undefined())
    tied = np.abs(values - baseline) <= _TIE * np.maximum(np.abs(values), np.abs(baseline))
    won = ~tied & ((values < baseline) == lower_is_better)
    p_value = sign_test(int(won.sum()), int((~tied).sum()), exact=exact)
    return {
        "win_rate": mean(won + tied / 2, binary=True),
        "ties": estimate(tied.sum(), math.nan, values.size),
        "p_value": estimate(p_value, math.nan, values.size),
        "difference": mean(values - baseline),
    }


def sign_test(wins: int, pairs: int, *, exact: bool) -> float:
    """Two-sided, against ½. The z test has the null's variance and no continuity correction."""
    if not pairs:
        return 1.0
    if not exact:
        return math.erfc(abs(2 * wins - pairs) / math.sqrt(2 * pairs))
    from scipy.special import bdtr  # slow to import, and most reports do without it

    return min(1.0, 2 * float(bdtr(min(wins, pairs - wins), pairs, 0.5)))
