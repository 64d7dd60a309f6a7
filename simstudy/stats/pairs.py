"""This module compares a method with a baseline on the same replicates."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from simstudy.stats.estimate import Z95, Estimate, Floats, estimate, finite, mean, undefined

_TIE = 1e-9  # the relative difference within which two values tie


@dataclass(frozen=True)
class Pairs:
    """This holds the outcome of each replicate in which a method and its baseline are finite."""

    differences: Floats  # method less baseline
    scores: Floats  # 1, ½ or 0 for a win, tie or loss
    exact: bool  # whether the sign test is exact, or a z test
    used: NDArray[np.bool_]  # the rows in which both are finite

    @classmethod
    def of(cls, values: Floats, baseline: Floats, lower_is_better: bool, exact: bool) -> "Pairs":
        """Pair a method's values with the baseline's, which must be aligned by replicate."""
        used = np.isfinite(values) & np.isfinite(baseline)
        values, baseline = finite(values, baseline)
        tied = np.abs(values - baseline) <= _TIE * np.maximum(np.abs(values), np.abs(baseline))
        won = ~tied & ((values < baseline) == lower_is_better)
        scores = np.select([won, tied], [1.0, 0.5], 0.0)
        return cls(values - baseline, scores, exact, used)

    def by_row(self, values: Floats) -> Floats:
        """Spread one value for each pair over all the rows, with NaN where there is no pair."""
        whole = np.full(self.used.size, np.nan)
        whole[self.used] = values
        return whole


def scores_by_row(pairs: Pairs) -> Floats:
    return pairs.by_row(pairs.scores)


def differences_by_row(pairs: Pairs) -> Floats:
    return pairs.by_row(pairs.differences)


def difference(pairs: Pairs) -> Estimate:
    return mean(pairs.differences)


def ties(pairs: Pairs) -> Estimate:
    size = pairs.scores.size
    return estimate((pairs.scores == 0.5).sum(), math.nan, size) if size else undefined()


def p_value(pairs: Pairs) -> Estimate:
    """Test whether wins and losses are equally likely, by the sign test of the untied pairs."""
    if not pairs.scores.size:
        return undefined()
    wins, untied = int((pairs.scores == 1).sum()), int((pairs.scores != 0.5).sum())
    return estimate(sign_test(wins, untied, exact=pairs.exact), math.nan, pairs.scores.size)


def win_rate(pairs: Pairs) -> Estimate:
    """Estimate the share of pairs that the method wins, with a tie counted as half.

    The limits are the score limits of Tango (1998), which are Wilson's if nothing ties.
    """
    scores = pairs.scores
    found, tied = mean(scores, binary=True), float((scores == 0.5).sum() / max(scores.size, 1))
    if not tied:
        return found

    def limit(outside: float) -> float:
        """Find by bisection the rate farthest towards `outside` that the score test accepts."""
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
    """Compute the variance of one score if the true win rate is `rate`.

    The chance of a loss is its maximum likelihood estimate given that rate, as in Tango's score
    test.
    """
    if not tied:
        return rate * (1 - rate)
    lead = 2 * rate - 1  # the chance of a win less that of a loss
    won, lost = measured - tied / 2, 1 - measured - tied / 2
    # The chance of a loss is the larger root of a quadratic, with this linear coefficient.
    linear = (2 - won + lost) * lead - won - lost
    loss = (math.sqrt(max(0, linear**2 + 8 * lost * lead * (1 - lead))) - linear) / 4
    return max(0, 2 * loss + lead * (1 - lead)) / 4


def sign_test(wins: int, pairs: int, *, exact: bool) -> float:
    """Compute the two-sided p-value of the sign test, exactly or by the normal approximation.

    The approximation has the null's variance and no continuity correction.
    """
    if not pairs:
        return 1.0
    if not exact:
        return math.erfc(abs(2 * wins - pairs) / math.sqrt(2 * pairs))
    from scipy.special import bdtr  # slow to import, and most reports do without it

    return min(1.0, 2 * float(bdtr(min(wins, pairs - wins), pairs, 0.5)))
