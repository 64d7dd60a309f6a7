"""Studies whose true values are known, each replicated many times."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from simstudy.stats import estimate, pairs
from simstudy.stats.agreement import Stated, compare, holm_rejects
from simstudy.stats.estimator_measures import empirical_se

REPLICATIONS, R = 1000, 1000
TIES = (0, 0.5, 0.95)
# No test at 1% can tell two expected events from ten 95% of the time.
_RARE_POWER = 0.6


def pair(values, baseline):
    both = pairs.Pairs.of(1.0 * values, 1.0 * baseline, lower_is_better=False, exact=False)
    return {"win_rate": pairs.win_rate(both), "difference": pairs.difference(both)}


def win_rate(rng, tied, replicates=R):
    """Of the untied pairs, 60% are wins."""
    signs = rng.choice([1, 0, -1], replicates, p=[0.6 * (1 - tied), tied, 0.4 * (1 - tied)])
    return pair(signs, np.zeros(replicates))["win_rate"]


@dataclass(frozen=True)
class Case:
    """A study has one value for each of `truths`, with the true standard error `se`."""

    measure: Callable
    truths: tuple
    se: float
    decimals: int
    is_spread: bool = False
    power: float = 0.95


def _spread(rng, sd):
    return empirical_se(rng.normal(0, sd, R), robust=True)


def _median(rate):
    """Its SE is that of the middle order statistic, or the large-sample one where that is more.

    The first alone is about 0 where the median never moves, and the second alone is far too small
    where it flips between two counts.
    """

    def measure(rng, _):
        return estimate.quantile(1.0 * rng.poisson(rate, R), 0.5)

    counts = np.arange(1000)
    chances = np.diff(stats.binom.sf(R // 2, R, stats.poisson.cdf(counts, rate)), prepend=0)
    se = max(np.cov(counts, aweights=chances.clip(0), ddof=0), np.pi / 2 * rate / R) ** 0.5
    return Case(measure, (stats.poisson.median(rate),), se, 1)


def _count(rng, rate):
    return estimate.mean(1.0 * rng.poisson(rate, R))


def _difference(rng, rate):
    return pair(rng.random(R) < rate, np.zeros(R))["difference"]


def _wins(tied):
    truth = 0.5 + 0.1 * (1 - tied)
    se = np.sqrt((truth * (1 - truth) - tied / 4) / R)
    return Case(lambda rng, _: win_rate(rng, tied), (truth,), se, 3)


CASES = {
    "12 empirical SEs": Case(_spread, tuple(np.linspace(0.09, 0.11, 12)), 0.0022, 2, True),
    **{f"median of Poisson({rate})": _median(rate) for rate in (3.65, 4, 20.6, 400)},
    "count of two events": Case(_count, (2 / R,), 2**0.5 / R, 3, power=_RARE_POWER),
    "difference of two events": Case(_difference, (2 / R,), 2**0.5 / R, 3, power=_RARE_POWER),
    **{f"win rate, {tied:.0%} ties": _wins(tied) for tied in TIES},
}


def disagreement(case, published, replications=REPLICATIONS):
    """The shares of replications that disagree with right values, and with one wrong value.

    A right published value is a second study's, rounded. A wrong one is six combined standard
    errors beyond the rounding.
    """
    rng, verdicts = np.random.default_rng(0), []
    behind, rounding = (R, 0.5 * 10.0**-case.decimals) if published else (None, 0)
    wrong = case.truths[0] + rounding + 6 * case.se * (2**0.5 if published else 1)
    for _ in range(replications):
        found = [case.measure(rng, truth) for truth in case.truths]
        right = [
            round(case.measure(rng, truth).value, case.decimals) if published else truth
            for truth in case.truths
        ]
        *p, p_wrong = (
            compare(one, Stated(value, behind, rounding), is_spread=case.is_spread).p
            for one, value in zip([*found, found[0]], [*right, wrong], strict=True)
        )
        verdicts.append([any(holm_rejects(p)), any(holm_rejects([p_wrong, *p[1:]]))])
    return np.mean(verdicts, axis=0)


def coverage(tied, replicates):
    rng, truth = np.random.default_rng(0), 0.5 + 0.1 * (1 - tied)
    found = (win_rate(rng, tied, replicates) for _ in range(REPLICATIONS))
    return np.mean([one.lower <= truth <= one.upper for one in found])
