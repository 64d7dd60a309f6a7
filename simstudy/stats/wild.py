"""Find the few wild rows that can make a mean or a spread all by themselves."""

import math

import numpy as np
from numpy.typing import NDArray

from simstudy.stats.estimate import Floats

_FEWEST = 20
_ROBUST_SDS = 10
_BEYOND_THE_TAIL = 5  # times the distance that the outer 2% of the rows exceed
_RAISES_SD = 1.2


def wild_rows(values: Floats) -> NDArray[np.intp]:
    """The positions of the wild values, the worst first. NaN stands for a missing one.

    Being far out in robust SDs is not enough, since discrete and skewed outputs often are. If most
    rows have one value, as when most are zero, the others are judged among themselves.
    """
    none = np.empty(0, np.intp)
    known = values if (is_known := np.isfinite(values)).all() else values[is_known]
    if known.size < _FEWEST or _has_light_tails(known):
        return none
    centre = np.median(known)
    distances = np.abs(known - centre)
    distances = distances if np.median(distances) else distances[distances > 0]
    if distances.size < _FEWEST:
        return none
    tail = np.sort(distances)[-1 - max(5, math.ceil(0.02 * distances.size))]
    far = np.where(is_known, np.abs(values - centre), 0)
    wild = far > max(_ROBUST_SDS * 1.4826 * np.median(distances), _BEYOND_THE_TAIL * tail)
    if not wild.any() or known.std() < _RAISES_SD * values[is_known & ~wild].std():
        return none
    return np.flatnonzero(wild)[np.argsort(-far[wild])]


def _has_light_tails(values: Floats) -> bool:
    """A quick look that spares the sorting: 2% of the rows cannot raise the SD so at this
    kurtosis.
    """
    squares = values - values.mean()
    squares *= squares
    return values.size > 250 and bool(values.size * (squares @ squares) <= 4 * squares.sum() ** 2)
