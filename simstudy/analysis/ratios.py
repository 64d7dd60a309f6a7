"""This module applies `relative_to`, which divides estimates by those of a method or level."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from simstudy.analysis.estimator import Measured
from simstudy.design import describe, level_text
from simstudy.stats.estimate import Z95, Estimate, undefined
from simstudy.stats.joint import JointError
from simstudy.stats.measures import RATIO


def ratios(values: list[Measured], reference: Mapping[str, object]) -> Iterator[Measured]:
    """Divide each estimate by its reference, with limits that are symmetric on the log scale.

    A ratio is undefined unless both values are positive.
    """
    cells = {describe(one.place): one for one in values if one.applies}
    for one in cells.values():
        place = one.place | {name: level_text(level) for name, level in reference.items()}
        if not (base := cells.get(describe(place))):
            continue
        replicates, error = (
            min(one.estimate.replicates, base.estimate.replicates),
            partial(_error, one, base),
        )
        found = undefined(replicates)
        if one.estimate.value > 0 and base.estimate.value > 0:
            ratio, mcse = (
                one.estimate.value / base.estimate.value,
                0.0 if one is base else error().mcse,
            )
            reach = math.exp(min(Z95 * mcse / ratio, 700))
            found = Estimate(ratio, mcse, ratio / reach, ratio * reach, replicates)
        yield replace(
            one,
            measure=one.measure + RATIO,
            estimate=found,
            error=error,
            marked=one.marked or base.marked,
            of_shares=False,
            is_ratio=True,
        )


def _error(one: Measured, base: Measured) -> JointError:
    """Give the error of a ratio, by the delta method."""
    top, bottom = one.estimate.value, base.estimate.value
    return (one.error() - base.error() * (top / bottom)) * (1 / bottom)
