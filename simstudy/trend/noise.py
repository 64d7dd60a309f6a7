"""Estimate the noise from each point's neighbours, and find the outliers.

A point's residual is its distance from the median of its ten neighbours, so no trend is needed yet.
It is an outlier if that lies beyond a fence, of 4.5 local SDs. But the long tail of counts or of
rainfall is part of their mean, so on that side the fence moves far out. `left_behind` later adds
the points that only a fitted trend shows. The rule and its numbers are our own, and
`docs/background/calibration.md` measures how they do.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from simstudy.networks.checks import Floats
from simstudy.trend.spread import robust_sd, spread
from simstudy.trend.surges import Mask, Surges, find_surges

_SIDE = 5  # neighbours on each side
_FENCE = 4.5  # local SDs, beyond which a point is an outlier
_LONG_FENCE = 10.0  # on the side of a long tail, as a multiple of its 95% point
_LONG_SURGE_FENCE = 25.0  # SDs, for a surge on that side
_RUN_FENCE = 2.5  # local SDs, for the other points of a run
_MOST_SD = 3.0  # in the weights, as a multiple of the median SD
_LEAST_SKEW, _CLEAR_SKEW = 0.3, 2.3  # for a long tail: a skewness, and that in standard errors
_BURST_PERCENTILE = 70  # of the nearby |residuals|, which counts as the SD if it is larger
_LEAST_FENCE = 1.5  # rounding units, so that a rounded value is no outlier by one unit
_ONE_SIDED = 1.5  # a point need be only 1/1.5 of a fence beyond the level on each side of it
_FAR_STEPS, _LONE_STEPS = 2, 3  # usual steps from the trend, for a point of a run and a lone one


class Noise(NamedTuple):
    """Describes a series' noise, for weighting its points and marking outliers.

    A residual is wild outside `low` to `high`, and `sds` are the points' relative SDs.

    `short_tails` has the sign of each side on which large residuals are no part of the mean.
    """

    outliers: Mask
    low: Floats
    high: Floats
    sds: Floats
    short_tails: tuple[int, ...]
    surges: list[Surges]

    @property
    def sqrt_weights(self) -> Floats:
        """The inverse SDs, by which residuals are multiplied.

        The SDs are capped, or the fit could ignore a surge, which passes for a stretch of large
        SDs.
        """
        return 1 / np.minimum(self.sds, _MOST_SD * np.median(self.sds))

    def is_wild(self, residual: Floats) -> Mask:
        return (residual < self.low) | (residual > self.high)

    def left_behind(self, y: Floats, trend: Floats, outliers: Mask) -> Mask:
        """Add to `outliers` the points that are far from a fitted `trend`, with their runs.

        Neighbours alone miss some: the points of a run hide each other, and an end has neighbours
        on one side only.
        """
        standard = (y - trend) / self.sds
        sd = robust_sd(standard)
        # Where there is little noise, a good fit may still miss by as much as a usual step.
        steps = ndimage.median_filter(np.abs(np.diff(y, prepend=y[1])), 2 * _SIDE + 1)
        steps, distance = np.maximum(steps, _resolution(y)), np.abs(y - trend)
        is_far = distance > np.maximum(_FENCE * sd * self.sds, _FAR_STEPS * steps)
        marked = outliers.copy()
        if self.short_tails:
            marked[[0, -1]] |= is_far[[0, -1]]
        for side in self.short_tails:
            off = side * standard > _RUN_FENCE * sd
            # A lone point must be further off, since it may belong to a burst of variance.
            in_a_run = ndimage.binary_opening(off, np.ones(2))
            is_clear = outliers | (is_far & (in_a_run | (distance > _LONE_STEPS * steps)))
            marked |= ndimage.binary_propagation(off & is_clear, mask=off)  # with their whole runs
        for surges in self.surges:
            marked |= surges.left_behind(y - trend)
        return marked


def read_noise(y: Floats) -> Noise:
    """Estimate the local SDs and the outliers of `y`, which is in order of time."""
    earlier, later = _neighbours(y)
    residual = y - np.median(np.hstack([earlier, later]), axis=1)

    # The SDs come from second differences, which a trend hardly touches. The two ends are left out,
    # or a wild end would raise its own SD.
    bends = np.pad(np.diff(y[1:-1], 2), 2, mode="reflect")
    # Rounding hides the noise in a stretch of tied values. It adds unit²/2 to a bend's variance.
    unit = _resolution(y)
    sds = spread(np.hypot(bends, unit / np.sqrt(2)))
    standard, sizes = residual / sds, np.abs(residual)
    sd = robust_sd(standard)

    # Surges are found here too, since a long tail changes which of them count.
    least_sd = max(unit / 2, robust_sd(residual) / 1.5)
    falls, rises = (find_surges(y, side, least_sd) for side in (-1, 1))
    heights = falls.heights + rises.heights
    near_tallest = heights.any() & (np.abs(np.arange(y.size) - heights.argmax()) <= _SIDE)
    # A run is rarer than a lone point, so one that dwarfs all else is no part of any tail.
    dwarfing = 2 * sizes[~near_tallest].max(initial=0)
    if sd <= 1e-14 * robust_sd(y):
        # Nearly all values are tied, so the rest are the series' events, unless there is but one.
        alone = np.count_nonzero(residual) == 1
        fence = np.full(y.size, sizes.max() / 2 if alone else np.inf)
        surges = [falls.above(dwarfing), rises.above(dwarfing)]
        return Noise(sizes > fence, -fence, fence, np.ones(y.size), (), surges)

    # The fences widen in a burst of variance.
    burst = ndimage.percentile_filter(sizes, _BURST_PERCENTILE, size=4 * _SIDE + 1, mode="mirror")
    low = high = np.maximum(_FENCE * np.maximum(sd * sds, burst), _LEAST_FENCE * unit)

    # The trend is the mean, to which a long tail belongs. Such a tail skews the other points too.
    # Those beside a wild point are left out, since they may be the rest of a surge.
    near_wild = ndimage.binary_dilation(np.abs(standard) > _FENCE * sd, iterations=2)
    skew = _skewness(standard[~near_wild & ~near_tallest])
    short_tails: tuple[int, ...] = (-1, 1)
    if abs(skew) > max(_LEAST_SKEW, _CLEAR_SKEW * np.sqrt(6 / y.size)):
        far = np.maximum(high, _LONG_FENCE * np.quantile(np.sign(skew) * standard, 0.95) * sds)
        beyond_tail = np.minimum(_LONG_SURGE_FENCE * rises.sds, dwarfing)
        if skew > 0:
            high, rises, short_tails = far, rises.above(beyond_tail), (-1,)
        else:
            low, falls, short_tails = far, falls.above(beyond_tail), (1,)
    noise = Noise(np.ones(y.size, bool), -low, high, sds, short_tails, [falls, rises])

    # A point beside a jump is no outlier, since it agrees with its neighbours on one side.
    before, after = np.median(earlier, axis=1), np.median(later, axis=1)
    beyond = y - np.clip(y, np.minimum(before, after), np.maximum(before, after))
    return noise._replace(outliers=noise.is_wild(residual) & noise.is_wild(_ONE_SIDED * beyond))


def _neighbours(y: Floats) -> tuple[Floats, Floats]:
    """Return the values before each point and those after it, with a row for each point.

    Beyond an end, the series is taken to stay at the median of that end's neighbours.
    """
    first, last = np.median(y[1 : _SIDE + 1]), np.median(y[-_SIDE - 1 : -1])
    padded = np.pad(y, _SIDE, constant_values=(first, last))
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _SIDE + 1)
    return windows[:, :_SIDE], windows[:, -_SIDE:]


def _resolution(y: Floats) -> float:
    """Return the unit to which the values are rounded, which is nearly 0 if they are not."""
    gaps = np.diff(np.unique(y))
    return float(gaps.min()) if gaps.size > 1 else 0.0


def _skewness(values: Floats) -> float:
    if not values.size:
        return 0.0
    centred = values - values.mean()
    return float(np.mean(centred**3) / (np.mean(centred**2) ** 1.5 + 1e-300))
