"""This module decides when a study has run enough, for a target MCSE or for its claims.

A rule that trusts the running MCSE stops early on luck, when a rare event has not yet happened. So
does one that tests a claim again and again at its usual level.
"""

import math

import numpy as np

from simstudy.stats.estimate import Estimate, Floats, finite

START = 100  # replicates
_MOST_GROWTH, _LEAST_GROWTH = 4, 1.05  # from one round to the next
_FEWEST_UNUSUAL = 10  # values other than the commonest, below which an output is nearly constant
# The levels of a claim's tests at each of up to four early looks, and at the last. They add to 1%.
EARLY_LEVEL, LAST_LEVEL = 0.0005, 0.008


def shortfall(found: Estimate, values: Floats, target: float) -> float:
    """Estimate the factor by which the replicates must grow to reach the target MCSE.

    `values` are those behind the estimate. A share gets two more successes and two more failures
    (Agresti and Coull, 1998), and a nearly constant output is allowed events not yet seen.
    """
    size = found.replicates
    if math.isnan(found.mcse):
        return _MOST_GROWTH if size else 0.0
    times = (found.mcse / target) ** 2
    if found.is_share and not found.tied:
        share = (found.value * size + 2) / (size + 4)  # so that no events is not certainty
        return max(times, share * (1 - share) / size / target**2)
    distinct, counts = np.unique(finite(values)[0], return_counts=True)
    unusual = int(counts.sum() - counts.max(initial=0))
    if counts.size and unusual < _FEWEST_UNUSUAL:
        unseen = 3 * (float(np.ptp(distinct)) or 1) / size / target  # by the rule of three
        times = max(times, min(unseen, _FEWEST_UNUSUAL / max(unusual, 1)))
    return times


def next_count(count: int, times: float, most: int) -> int:
    """Choose the total of replicates after the next round, or `count` if none is needed."""
    if times <= 1:
        return count
    growth = min(max(times, _LEAST_GROWTH), _MOST_GROWTH)
    return min(most, 10 * math.ceil(count * growth / 10))  # in whole tens


def looks(most: int) -> list[int]:
    """List the numbers of replicates at which claims are tested, of which `most` is the last."""
    early = (math.ceil(most / parts) for parts in (16, 8, 4, 2))
    return [*(count for count in early if count >= START), most]
