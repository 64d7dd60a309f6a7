"""This module tests whether an estimate is above or below a number or another estimate."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.stats.agreement import FEWEST
from simstudy.stats.estimate import Quantile
from simstudy.stats.joint import JointError

_ROUNDING = 1e-9  # relative


class Sides(NamedTuple):
    """This holds the results of the two one-sided tests of a gap.

    A small p-value in `above` shows a positive gap, and in `below` a negative one. `z` is the gap
    in standard errors.
    """

    above: float
    below: float
    z: float

    def reversed(self) -> "Sides":
        return Sides(self.below, self.above, -self.z)


UNKNOWN = Sides(1.0, 1.0, math.nan)


def gap_between(first: float, second: float) -> float:
    """Subtract `second` from `first`, and give 0 if they differ only by rounding."""
    return 0.0 if math.isclose(first, second, rel_tol=_ROUNDING) else first - second


def of_certain_gap(gap: float, replicates: int) -> Sides:
    """Give the sign of a gap that has no Monte Carlo error."""
    if math.isnan(gap) or replicates < FEWEST:
        return UNKNOWN
    return Sides(float(gap <= 0), float(gap >= 0), math.copysign(math.inf, gap) if gap else 0.0)


def of_gap(gap: float, error: JointError, replicates: int, least_mcse: float = 0.0) -> Sides:
    """Test the sign of a gap, by the larger p of the t test and Hall's (1992) corrected test.

    Hall's transformation removes skewness. A mean of squares is skewed even if the estimates are
    normal, and then t alone errs too often.
    """
    from scipy.special import stdtr  # slow to import, and most reports do without it

    mcse = max(error.mcse, least_mcse)
    if math.isnan(gap + mcse) or replicates < FEWEST:
        return UNKNOWN
    if not (gap and mcse):
        return of_certain_gap(gap, replicates)
    t = max(-1e6, min(gap / mcse, 1e6))  # bounded, since it is cubed
    skewness = error.skewness
    hall = t + skewness * t**2 / 3 + skewness**2 * t**3 / 27 + skewness / 6
    return Sides(
        float(stdtr(replicates - 1, -min(t, hall))), float(stdtr(replicates - 1, max(t, hall))), t
    )


def of_share(share: float, replicates: float, chance: float) -> Sides:
    """Test a share against the probability `chance`, by the exact binomial test.

    `replicates` may be an effective sample size, which need not be whole.
    """
    from scipy.special import betainc

    if not replicates or math.isnan(share):
        return UNKNOWN
    if not 0 < chance < 1:  # only a share that differs from such a bound says anything
        return Sides(
            float(share <= chance),
            float(share >= chance),
            math.copysign(math.inf, share - chance) if share != chance else 0.0,
        )
    events, others = share * replicates, (1 - share) * replicates
    return Sides(
        float(betainc(events, others + 1, chance)) if events else 1.0,
        float(betainc(others, events + 1, 1 - chance)) if others else 1.0,
        (share - chance) / math.sqrt(chance * (1 - chance) / replicates),
    )


def of_two_shares(gap: float, error: JointError, replicates: int) -> Sides:
    """Test the gap between two paired shares, by McNemar's test.

    It has the continuity correction, which is needed when few replicates are discordant.
    """
    if math.isnan(gap + error.mcse) or replicates < FEWEST:
        return UNKNOWN
    if not gap:
        return Sides(1.0, 1.0, 0.0)
    mcse = math.sqrt(error.mcse**2 + gap**2 / replicates)
    above, below = (
        math.erfc((side - 1 / replicates) / mcse / math.sqrt(2)) / 2 for side in (gap, -gap)
    )
    return Sides(above, below, gap / mcse)


def of_tied_quantiles(first: Quantile, second: Quantile) -> Sides:
    """Test the gap between two quantiles of discrete outputs, whose MCSEs mean little.

    The p-value is the least level at which the exact one-sided lower limit of the higher quantile
    is strictly above the upper limit of the other.
    """
    from scipy.special import bdtrc, ndtri

    if min(first.replicates, second.replicates) < FEWEST:
        return UNKNOWN
    if not (gap := gap_between(first.value, second.value)):
        return Sides(1.0, 1.0, 0.0)
    if gap < 0:
        return of_tied_quantiles(second, first).reversed()
    high, low = np.sort(first.sample()), np.sort(second.sample())
    # The limits are apart if they lie on either side of one of these values.
    cuts = np.unique(high[(second.value < high) & (high <= first.value)])
    reaching, short = high.size - np.searchsorted(high, cuts), np.searchsorted(low, cuts)
    p_values = np.maximum(
        bdtrc(reaching - 1, high.size, 1 - first.probability),
        bdtrc(short - 1, low.size, second.probability),
    )
    p = float(p_values.min(initial=1))
    return Sides(p, 1.0, max(0.0, -float(ndtri(p))))
