"""This module chooses the levels that `solve` tries next, by a rule of our own."""

import math

import numpy as np

from simstudy.stats.curve import Curve, Range

_FIRST_LEVELS, _FIRST_EACH = 8, 40  # levels in the first round, and the most replicates at each
_FEWEST_TO_STOP = 3 * _FIRST_LEVELS * _FIRST_EACH  # data sets, before a target MCSE counts as met
_GROWTH, _LEAST_GROWTH = 1.7, 1.1  # of the data sets, from one round to the next
_LAST_STRETCH = 1.15  # a round takes all that is left, if it need grow by no more than this
_SPREAD = 3.0  # how far new levels are from the root, in its standard errors
_WIDEST = 0.6  # the most that this may be, on the search's scale


def first_round(between: Range, whole: bool, most: int) -> dict[float, int]:
    """Plan the first round: equal replicates at levels spread evenly on the search's scale."""
    x = np.linspace(between.to_scale(between.low), between.to_scale(between.high), _FIRST_LEVELS)
    inner = [
        max(_tidy(level, level - before, whole), between.low)  # a tiny level is rounded to 0
        for before, level in zip(between.to_level(x), between.to_level(x[1:-1]), strict=False)
    ]
    # Together the levels take about a third of the `most` data sets, but each gets 10 at least.
    replicates = min(_FIRST_EACH, max(10, most // 25))
    return dict.fromkeys([between.low, *inner, between.high], replicates)


def next_round(
    curve: Curve, whole: bool, most: int, target_mcse: float | None
) -> dict[float, int] | None:
    """Plan the next round, which adds replicates at a level on each side of the estimated root.

    The result is the total that each level should have, or None when the search is over.
    """
    counts = {level: values.size for level, values in curve.seen.items()}
    spent = sum(counts.values())
    if spent >= most or curve.obstacle:
        return None
    total, root = math.ceil(spent * _GROWTH), curve.root
    if target_mcse:
        mcse = curve.solution()[0].mcse
        if mcse <= target_mcse and spent >= _FEWEST_TO_STOP:
            return None
        if mcse > 0:
            total = min(total, math.ceil(spent * max(_LEAST_GROWTH, (mcse / target_mcse) ** 2)))
    if total * _LAST_STRETCH > most:
        total = most
    reach = min(_SPREAD * root.error, _WIDEST / root.roughness)
    low, high = curve.between.to_level(root.x + np.array([-reach, reach])).tolist()
    sides = [_tidy(level, high - low, whole) for level in (low, high)]
    if whole and sides[0] == sides[1]:
        below = math.floor(float(curve.between.to_level(root.x)))
        sides = [below, below + 1]
    added = total - spent
    for level, more in zip(sides, (added // 2, added - added // 2), strict=True):
        level = min(max(level, curve.between.low), curve.between.high)
        counts[level] = counts.get(level, 0) + more
    return counts


def _tidy(level: float, spacing: float, whole: bool) -> float:
    """Round a level to no more digits than its distance from its neighbour calls for."""
    if whole:
        return round(level)
    return round(float(level), min(15, 1 - math.floor(math.log10(max(abs(spacing), 1e-300)))))
