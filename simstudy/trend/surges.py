"""Find surges from the data alone, and the points of them that a trend leaves behind.

A fitted trend would not show them. It takes a surge for a stretch of large SDs, a long tail or one
shock of correlated noise, and what it misses then inflates the SD of its own residuals.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from simstudy.networks.checks import Floats

Mask = NDArray[np.bool_]

_SIDE = 5  # neighbours, whose median is the level on one side of a point
_AROUND = 51  # points, which show what is usual in that part of the series
_FENCE, _RUN_FENCE = 4.0, 2.5  # in SDs of a point's distance from such a level
_MOST_MISSED = 0.4  # the share of a surge's height that a trend may miss
_MAD_PER_SD = 0.6745  # a normal distribution's median absolute deviation, over its SD


class Surges(NamedTuple):
    """Holds a series' surges upwards, if `side` is 1, or downwards, if it is −1.

    `heights` are 0 where there is no surge, and `sds` show how large they would be by chance.
    """

    side: int
    heights: Floats
    sds: Floats

    def above(self, least: Floats | float) -> "Surges":
        return self._replace(heights=np.where(self.heights > least, self.heights, 0))

    def left_behind(self, residual: Floats) -> Mask:
        """Return the points of surges that a trend falls well short of, with their runs."""
        short = self.side * residual
        is_off = short > _RUN_FENCE * self.sds
        missed = is_off & (self.heights > 0) & (short > _MOST_MISSED * self.heights)
        return ndimage.binary_propagation(missed, mask=is_off)


def find_surges(y: Floats, side: int, least_sd: float) -> Surges:
    """Find the runs of points that stand far out from the level just before or after them."""
    y = side * y
    usual = _usual(y)
    levels = np.array([_level_before(y, usual[0]), _level_before(y[::-1], usual[-1])[::-1]])
    sds = np.maximum(_usual(np.abs(y - levels).mean(axis=0)) / _MAD_PER_SD, least_sd)
    level, beside = levels.min(axis=0), np.pad(y, 1, mode="reflect")
    has_company = np.maximum(beside[:-2], beside[2:]) > level + _RUN_FENCE * sds
    # The points beside a surge or a jump are far from its level too, but they are the usual ones.
    is_unusual = y > usual + _RUN_FENCE * sds
    heights = np.where(has_company & is_unusual, y - level, 0)
    return Surges(side, heights, sds).above(_FENCE * sds)


def _level_before(y: Floats, at_first: float) -> Floats:
    earlier = np.append(np.full(_SIDE, at_first), y[:-1])
    return np.median(np.lib.stride_tricks.sliding_window_view(earlier, _SIDE), axis=1)


def _usual(values: Floats) -> Floats:
    """Return running medians. An end has the nearest whole window's, or a surge could fill it."""
    half = (min(_AROUND, values.size) - 1) // 2
    return np.pad(ndimage.median_filter(values, 2 * half + 1)[half:-half], half, mode="edge")
