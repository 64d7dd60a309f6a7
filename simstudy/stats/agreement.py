"""This module tests whether estimates agree with published or exact values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from simstudy.stats.estimate import Estimate, Quantile
from simstudy.stats.pairs import score_variance

ALPHA = 0.01
FEWEST = 10  # replicates, below which an MCSE is too rough for t tails
_FLOAT_ERROR = 1e-12  # relative


@dataclass(frozen=True)
class Stated:
    """This is a published or exact value with which an estimate is compared.

    `replicates` is the number behind it, or None if it is exact.
    """

    value: float
    replicates: int | None = None
    rounding: float = 0.0  # half the last printed digit

    def nearest(self, measured: float) -> float:
        """Find the value closest to `measured` that would round to the printed one."""
        return min(max(measured, self.value - self.rounding), self.value + self.rounding)


@dataclass(frozen=True)
class Comparison:
    """This is a test's z and two-sided p-value, both NaN if there is nothing to judge by."""

    z: float
    p: float


def compare(measured: Estimate, stated: Stated, *, is_spread: bool = False) -> Comparison:
    """Test an estimate against an expected value, allowing for the Monte Carlo error of both.

    Normal tails would reject a correct small study too often, so a small p is computed again from
    exact or t tails.
    """
    if math.isnan(measured.value) or (math.isnan(measured.mcse) and not measured.is_share):
        return Comparison(math.nan, math.nan)
    expected = stated.nearest(measured.value)
    if math.isclose(measured.value, expected, rel_tol=_FLOAT_ERROR) or (
        not (measured.mcse or stated.replicates) and _has_digits_of(measured.value, expected)
    ):
        return Comparison(0.0, 1.0)
    if isinstance(measured, Quantile):
        return _compare_ranks(measured, stated)
    if measured.is_share and 0 <= expected <= 1:
        return _compare_shares(measured, expected, stated.replicates)
    return _compare_averages(measured, expected, stated.replicates, is_spread)


def _has_digits_of(constant: float, exact: float) -> bool:
    """Whether a constant matches an exact value to the digits typed, and to at least three."""
    mantissa, _, _ = f"{exact:.14e}".partition("e")
    digits = max(3, len(mantissa.strip("-0").replace(".", "")))
    return float(f"{constant:.{digits}g}") == exact


def _pooled(measured: Estimate, expected: float, published: int | None) -> float:
    """Estimate the true value on the hypothesis that both studies have the same one."""
    weight = measured.replicates / (measured.replicates + published) if published else 0
    return expected + weight * (measured.value - expected)


def _z(gap: float, variance: float, replicates: int, published: int | None) -> float:
    """Standardise the gap between two studies, given the variance of one replicate."""
    error = math.sqrt(variance * (1 / replicates + (1 / published if published else 0)))
    return gap / error if error else math.copysign(math.inf, gap)


def _normal_tails(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def _binomial_tails(share: float, replicates: int, chance: float) -> float:
    from scipy.special import bdtr, bdtrc  # slow to import, and seldom needed

    events = round(share * replicates)
    return 2 * float(min(bdtr(events, replicates, chance), bdtrc(events - 1, replicates, chance)))


def _fisher_tails(measured: Estimate, expected: float, published: int) -> float:
    from scipy.stats import hypergeom  # slow to import, and seldom needed

    ours, theirs = round(measured.value * measured.replicates), round(expected * published)
    urn = (measured.replicates + published, ours + theirs, measured.replicates)
    return 2 * float(min(hypergeom.cdf(ours, *urn), hypergeom.sf(ours - 1, *urn)))


def _compare_shares(measured: Estimate, expected: float, published: int | None) -> Comparison:
    """Compare shares by a score test, so that all 0s, all 1s or all ties do not look certain."""
    share, replicates = measured.value, measured.replicates
    variance = score_variance(_pooled(measured, expected, published), share, measured.tied)
    z = _z(share - expected, variance, replicates, published)
    p = _normal_tails(z)
    if p > ALPHA or measured.tied:
        return Comparison(z, p)
    if published:
        return Comparison(z, max(p, _fisher_tails(measured, expected, published)))
    return Comparison(z, max(p, _binomial_tails(share, replicates, expected)))


def _compare_ranks(measured: Quantile, stated: Stated) -> Comparison:
    """Test a quantile by the share of replicates on each side, which suits discrete outputs too."""
    slack, chance = stated.rounding + _FLOAT_ERROR * abs(stated.value), measured.probability
    sample = measured.sample()
    below = float((sample < stated.value - slack).mean())
    up_to = float((sample <= stated.value + slack).mean())
    share = min(max(chance, below), up_to)  # ties count on whichever side agrees best
    z = _z(chance - share, chance * (1 - chance), measured.replicates, stated.replicates)
    p = _normal_tails(z)
    if p > ALPHA or stated.replicates:
        return Comparison(z, p)
    return Comparison(z, max(p, _binomial_tails(share, measured.replicates, chance)))


def _compare_averages(
    measured: Estimate, expected: float, published: int | None, is_spread: bool
) -> Comparison:
    """Compare by the MCSE, with t tails, and with Chebyshev's bound for very few replicates."""
    replicates, gap = measured.replicates, measured.value - expected
    least = 0.0  # the variance of a discrete output, even if its rare values were not seen
    if measured.grid:
        least = measured.grid.least_variance(_pooled(measured, expected, published))
    # In units of the gap, so that the square of a huge or tiny MCSE stays in range.
    ratio = max(measured.mcse * math.sqrt(replicates), math.sqrt(least)) / abs(gap)
    z = _z(math.copysign(1, gap), ratio * ratio, replicates, published)
    if math.isnan(measured.mcse) or (replicates < FEWEST and not measured.mcse):
        return Comparison(math.nan, math.nan)
    if (p := _normal_tails(z)) > ALPHA:
        return Comparison(z, p)
    from scipy.special import stdtr  # slow to import, and seldom needed

    t = abs(z)
    if is_spread and 0 < measured.value < expected:
        # A spread that falls short has too small an MCSE as well, which logs mend.
        t *= math.log(expected / measured.value) / (expected / measured.value - 1)
    chebyshev = min(1.0, 1 / (t * t)) if replicates < FEWEST else 0.0
    return Comparison(z, max(chebyshev, 2 * float(stdtr(replicates - 1, -t))))


def holm_rejects(p_values: Sequence[float]) -> list[bool]:
    """Say which hypotheses the step-down procedure of Holm (1979) rejects at `ALPHA`."""
    rejected = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > ALPHA / (len(p_values) - rank):
            break
        rejected[index] = True
    return rejected
