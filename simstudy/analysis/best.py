"""This module applies `best`: it finds, in each condition, the methods that no other beats."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import cache

from simstudy.analysis.comparing import against_value, replicates_behind
from simstudy.analysis.estimator import Measured
from simstudy.stats import one_sided
from simstudy.stats.agreement import FEWEST

_LEVEL = 0.05


def with_best_marked(values: list[Measured], aim: str | float) -> list[Measured]:
    """Set `is_best` on each estimate, by paired tests with a Bonferroni correction.

    `aim` is "lower", "higher", or the nominal value that the measure should be nearest to.
    """
    rivals: dict[int, list[int]] = defaultdict(list)
    for at, one in enumerate(values):
        if one.applies and not math.isnan(one.estimate.mcse) and one.estimate.replicates >= FEWEST:
            rivals[one.condition].append(at)
    marked = list(values)
    for places in rivals.values():
        own = {at: replace(values[at], error=cache(values[at].error)) for at in places}
        level = _LEVEL / max(1, len(places) - 1)
        for at, one in own.items():
            is_beaten = any(
                _beats(other, one, aim, level) for other in own.values() if other is not one
            )
            marked[at] = replace(values[at], is_best=not is_beaten)
    return marked


def _beats(other: Measured, one: Measured, aim: str | float, level: float) -> bool:
    """Whether `other` is significantly better than `one`."""
    difference = against_value(one, other)
    if isinstance(aim, str):
        return (difference.above if aim == "lower" else difference.below) <= level
    if min(difference.above, difference.below) > level / 2:
        return False
    # With signed distances a and b from the nominal value, |a| > |b| just when a − b and a + b have
    # one sign. A test on the absolute values would often drop an unbiased method.
    gap = one_sided.gap_between(one.estimate.value + other.estimate.value, 2 * aim)
    total = one_sided.of_gap(gap, one.error() + other.error(), replicates_behind(one, other))
    return min(max(difference.above, total.above), max(difference.below, total.below)) <= level / 2
