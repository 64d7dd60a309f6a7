"""This module estimates from a pilot how many replicates a target MCSE needs."""

import math
from collections.abc import Iterable

from simstudy.analysis.estimator import Measured

_MOST = 1e18  # replicates, since a tiny target could ask for infinitely many


def replicates_needed(values: Iterable[Measured], target: float) -> int | None:
    """Estimate the replicates with which every value would reach the target MCSE.

    The target is in the measure's own unit, as for `until`. The result is None if no MCSE is known.
    """
    needs = []
    for measured in values:
        found = measured.estimate
        if found.mcse >= 0:
            # A pilot that saw no event does not show that a share has no spread. Its 95% interval
            # is then taken to be four MCSEs wide.
            no_events = found.is_share and not found.mcse
            error = (found.upper - found.lower) / 4 if no_events else found.mcse
            ratio = error / target
            needs.append(found.replicates * ratio * ratio)
    return max(2, math.ceil(min(max(needs), _MOST))) if needs else None
