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

_LARGEST_EXPONENT = 700  # beyond about this, `math.exp` overflows


def ratios(values: list[Measured], reference: Mapping[str, object]) -> Iterator[Measured]:
    """Divide each estimate by its reference, where there is one."""
    cells = {describe(measured.place): measured for measured in values if measured.applies}
    for measured in cells.values():
        place = measured.place | {name: level_text(level) for name, level in reference.items()}
        if base := cells.get(describe(place)):
            yield ratio_of(measured, base)


def ratio_of(measured: Measured, base: Measured) -> Measured:
    """Divide two estimates, with limits that are symmetric on the log scale.

    A ratio is undefined unless both values are positive, and one of them is finite.
    """
    top, bottom, error = measured.estimate, base.estimate, partial(_error, measured, base)
    replicates = min(top.replicates, bottom.replicates)
    if not (top.value > 0 and bottom.value > 0) or (top.unbounded and bottom.unbounded):
        found = undefined(replicates)
    elif top.unbounded:
        found = infinite(top.unbounded, replicates)
    else:
        ratio = top.value / bottom.value
        mcse = 0.0 if measured is base else error().mcse
        reach = math.exp(min(Z95 * mcse / ratio, _LARGEST_EXPONENT)) if ratio else 1
        found = Estimate(ratio, mcse, ratio / reach, ratio * reach, replicates)
    return replace(
        measured,
        measure=measured.measure + RATIO,
        estimate=found,
        error=error,
        marked=measured.marked or base.marked,
        of_shares=False,
        parts=(measured, base),
        is_ratio=True,
    )


def _error(measured: Measured, base: Measured) -> JointError:
    """Give the error of a ratio, by the delta method."""
    top, bottom = measured.estimate.value, base.estimate.value
    return (measured.error() - base.error() * (top / bottom)) * (1 / bottom)
