"""This module applies `relative_to`, which divides estimates by those of a method or level."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from simstudy.analysis.estimator import Measured
from simstudy.core.design import describe, level_text
from simstudy.stats.estimate import Z95, Estimate, infinite, undefined
from simstudy.stats.joint import JointError
from simstudy.stats.measures import RATIO


def ratios(values: list[Measured], reference: Mapping[str, object]) -> Iterator[Measured]:
    """Divide each estimate by its reference, where there is one."""
    cells = {describe(one.place): one for one in values if one.applies}
    for one in cells.values():
        place = one.place | {name: level_text(level) for name, level in reference.items()}
        if base := cells.get(describe(place)):
            yield ratio_of(one, base)


def ratio_of(one: Measured, base: Measured) -> Measured:
    """Divide two estimates, with limits that are symmetric on the log scale.

    A ratio is undefined unless both values are positive, and one of them is finite.
    """
    top, bottom, error = one.estimate, base.estimate, partial(_error, one, base)
    replicates = min(top.replicates, bottom.replicates)
    if not (top.value > 0 and bottom.value > 0) or (top.unbounded and bottom.unbounded):
        found = undefined(replicates)
    elif top.unbounded:
        found = infinite(top.unbounded, replicates)
    else:
        ratio, mcse = top.value / bottom.value, 0.0 if one is base else error().mcse
        reach = math.exp(min(Z95 * mcse / ratio, 700)) if ratio else 1
        found = Estimate(ratio, mcse, ratio / reach, ratio * reach, replicates)
    return replace(
        one,
        measure=one.measure + RATIO,
        estimate=found,
        error=error,
        marked=one.marked or base.marked,
        of_shares=False,
        parts=(one, base),
        is_ratio=True,
    )


def _error(one: Measured, base: Measured) -> JointError:
    """Give the error of a ratio, by the delta method."""
    top, bottom = one.estimate.value, base.estimate.value
    return (one.error() - base.error() * (top / bottom)) * (1 / bottom)
