"""A fitted trend, with its season and its band."""

from dataclasses import dataclass, field
from datetime import tzinfo

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from simstudy.networks.checks import Floats
from simstudy.trend.candidates import Candidate
from simstudy.trend.seasons import Season
from simstudy.trend.times import EvenMonths, read_times

_BAND_KNOTS = 10_000  # times at which the band is computed, and between which it is interpolated
_BLOCK = 4096  # times, as each takes memory for every neuron


@dataclass(frozen=True)
class Scale:
    """Standardises values by a centre and a unit."""

    centre: float
    unit: float

    def standard(self, values: Floats) -> Floats:
        return (values - self.centre) / self.unit


@dataclass(frozen=True)
class Trend:
    """A fitted trend. Call it with times to get its values there.

    `members` are the networks with their shares, and `outliers` marks the points as given.
    """

    members: list[tuple[float, Candidate]]
    time_scale: Scale
    value_scale: Scale
    zone: tzinfo | None
    seasons: Season
    outliers: NDArray[np.bool_]
    widening: float = 1.0  # of the posterior SDs, for what Laplace's approximation takes as known
    even_months: EvenMonths = field(default_factory=EvenMonths)

    @property
    def weights(self) -> dict[int, float]:
        """The total share of each m, where 0 is a constant or a line."""
        totals: dict[int, float] = {}
        for share, network in self.members:
            totals[network.m] = totals.get(network.m, 0) + share
        return totals

    def __call__(self, time: ArrayLike) -> Floats:
        t = self._standard(time)
        curve = average(self.members, t.ravel()).reshape(t.shape)
        return self.value_scale.centre + self.value_scale.unit * curve

    def season(self, time: ArrayLike) -> Floats:
        """What the seasons add to the trend: 0 if there are none."""
        t = self._standard(time)
        times = read_times(time, self.zone).part(np.full(t.shape, True))
        return self.value_scale.unit * self.seasons(times, t.ravel()).reshape(t.shape)

    def band(self, time: ArrayLike) -> tuple[Floats, Floats]:
        """The lower and upper 95% limits of the trend at each time."""
        t = self._standard(time)
        knots = np.unique(t[np.isfinite(t)])
        knots = np.append(knots[:: 1 + knots.size // _BAND_KNOTS], knots[-1:])
        offsets = np.sort(self.value_scale.unit * _offsets(self.members, knots, self.widening), 0)
        centre = self(time)
        return centre + np.interp(t, knots, offsets[0]), centre + np.interp(t, knots, offsets[1])

    def _standard(self, time: ArrayLike) -> Floats:
        return self.time_scale.standard(self.even_months(read_times(time, self.zone).numbers))


def average(members: list[tuple[float, Candidate]], t: Floats) -> Floats:
    """Evaluate the weighted average of the networks at `t`."""
    total = np.zeros(t.size)
    for first in range(0, t.size, _BLOCK):
        block = slice(first, first + _BLOCK)
        total[block] = sum(share * network(t[block]) for share, network in members)
    return total


def _offsets(members: list[tuple[float, Candidate]], t: Floats, widening: float) -> Floats:
    """Find how far the 2.5% and 97.5% points of the posterior mixture lie from the average."""
    if not members:
        return np.zeros((2, t.size))
    weights = np.array([share for share, _ in members])
    means = np.array([network(t) for _, network in members]) - average(members, t)
    sds = widening * np.sqrt([network.variance(t) for _, network in members])
    step = (np.abs(means) + 2 * sds).max(axis=0) / 2
    offsets = np.array([-step, step])
    for _ in range(20):  # bisection, on each side of the average
        step = step / 2
        below = weights @ ndtr((offsets[:, None] - means) / sds)
        offsets += step * np.sign([[0.025], [0.975]] - below)
    return offsets
