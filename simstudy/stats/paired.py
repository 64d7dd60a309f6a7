"""A method against a baseline, on the same replicates."""

import math
from dataclasses import replace

import numpy as np

from simstudy.stats.estimate import Z95, Estimate, Floats, estimate, finite, mean, undefined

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
        "win_rate": win_rate(won + tied / 2),
        "ties": estimate(tied.sum(), math.nan, values.size),
        "p_value": estimate(p_value, math.nan, values.size),
        "difference": mean(values - baseline),
    }


def win_rate(scores: Floats) -> Estimate:
    """Of scores of 1, ½ and 0, with score limits, which are Wilson's if nothing ties."""
    found, tied = mean(scores, binary=True), float((scores == 0.5).mean())
    if not tied:
        return found

    def limit(outside: float) -> float:
        inside = found.value
        for _ in range(40):
            middle = (inside + outside) / 2
            variance = score_variance(middle, found.value, tied) / scores.size
            if (middle - found.value) ** 2 <= Z95**2 * variance:
                inside = middle
            else:
                outside = middle
        return inside

    return replace(found, lower=limit(0), upper=limit(1), tied=tied)


def score_variance(rate: float, measured: float, tied: float) -> float:
    """The variance of one score if the true win rate is `rate`.

    The chance of a loss is the likeliest one that gives that rate, as in Tango's score test.
    """
    if not tied:
        return rate * (1 - rate)
    lead, won, lost = 2 * rate - 1, measured - tied / 2, 1 - measured - tied / 2
    linear = (2 - won + lost) * lead - won - lost
    loss = (math.sqrt(max(0, linear**2 + 8 * lost * lead * (1 - lead))) - linear) / 4
    return max(0, 2 * loss + lead * (1 - lead)) / 4


def sign_test(wins: int, pairs: int, *, exact: bool) -> float:
    """Two-sided, against ½. The z test has the null's variance and no continuity correction."""
    if not pairs:
        return 1.0
    if not exact:
        return math.erfc(abs(2 * wins - pairs) / math.sqrt(2 * pairs))
    from scipy.special import bdtr  # slow to import, and most reports do without it

    return min(1.0, 2 * float(bdtr(min(wins, pairs - wins), pairs, 0.5)))
