"""This module finds the few outliers that dominate a mean or a spread, by a rule of our own."""

import math

import numpy as np
from numpy.typing import NDArray

from simstudy.stats.estimate import Floats

_FEWEST = 20  # values, below which none is called wild
_SD_PER_MAD = 1.4826  # a normal distribution's SD, over its median absolute deviation
_TAIL_SHARE, _TAIL_ROWS = 0.02, 5  # the tail is the outer 2% of the rows, and at least five
# Wild values meet all three of these.
_ROBUST_SDS = 10  # from the median
_BEYOND_THE_TAIL = 5  # times the distance at which the tail starts
_RAISES_SD = 1.2  # the factor by which they raise the SD, together

_LIGHT_KURTOSIS = 4  # a normal distribution's is 3


def wild_rows(values: Floats) -> NDArray[np.intp]:
    """Find the positions of the wild values, the worst first. NaN stands for a missing value.

    Being far out in robust SDs is not enough, since discrete and skewed outputs often are. If most
    rows have one value, as when most are zero, the others are judged among themselves.
    """
    none = np.empty(0, np.intp)
    is_known = np.isfinite(values)
    known = values if is_known.all() else values[is_known]
    if known.size < _FEWEST or _has_light_tails(known):
        return none
    centre = _middle(np.sort(known))
    distances = np.sort(np.abs(known - centre))
    distances = distances if _middle(distances) else distances[distances > 0]
    if distances.size < _FEWEST:
        return none
    tail = distances[-1 - max(_TAIL_ROWS, math.ceil(_TAIL_SHARE * distances.size))]
    far = np.where(is_known, np.abs(values - centre), 0)
    wild = far > max(_ROBUST_SDS * _SD_PER_MAD * _middle(distances), _BEYOND_THE_TAIL * tail)
    if not wild.any() or known.std() < _RAISES_SD * values[is_known & ~wild].std():
        return none
    return np.flatnonzero(wild)[np.argsort(-far[wild])]


def _middle(ordered: Floats) -> float:
    """The median of sorted values. In a small cell, `np.median` takes longer than the estimate."""
    below, above = ordered[(ordered.size - 1) // 2], ordered[ordered.size // 2]
    return float(above if ordered.size % 2 else (below + above) / 2)


def _has_light_tails(values: Floats) -> bool:
    """Whether the kurtosis is too low for 2% of the rows to raise the SD by `_RAISES_SD`.

    This quick check spares most large cells the sorting.
    """
    squares = values - values.mean()
    squares *= squares
    is_large = values.size > _TAIL_ROWS / _TAIL_SHARE  # so that the tail is no more than that share
    return is_large and bool(
        values.size * (squares @ squares) <= _LIGHT_KURTOSIS * squares.sum() ** 2
    )
