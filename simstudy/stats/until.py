"""When a study has run enough for a target MCSE.

A rule that trusts the running MCSE stops early on luck, when a rare event has not yet happened.
"""

import math

import numpy as np

from simstudy.stats.estimate import Estimate, Floats, finite

START = 100  # replicates
_MOST_GROWTH, _LEAST_GROWTH = 4, 1.05  # from one round to the next
_FEWEST_UNUSUAL = 10


def shortfall(found: Estimate, values: Floats, target: float) -> float:
    """How many times its replicates the estimate seems to need. `values` are those behind it."""
    size = found.replicates
    if math.isnan(found.mcse):
        return _MOST_GROWTH if size else 0.0
    times = (found.mcse / target) ** 2
    if found.is_share and not found.tied:
        share = (found.value * size + 2) / (size + 4)
        return max(times, share * (1 - share) / size / target**2)
    distinct, counts = np.unique(finite(values)[0], return_counts=True)
    if counts.size and (unusual := int(counts.sum() - counts.max())) < _FEWEST_UNUSUAL:
        unseen = 3 * (float(np.ptp(distinct)) or 1) / size / target  # by the rule of three
        times = max(times, min(unseen, _FEWEST_UNUSUAL / max(unusual, 1)))
    return times


def next_count(count: int, times: float, most: int) -> int:
    """The replicates to have after the next round, which is `count` if there is to be none."""
    if times <= 1:
        return count
    return min(most, 10 * math.ceil(count * min(max(times, _LEAST_GROWTH), _MOST_GROWTH) / 10))
