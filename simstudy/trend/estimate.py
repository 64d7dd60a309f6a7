"""Fit a trend: take out seasons and outliers, then average sigmoid networks by their evidence."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri, stdtrit

from simstudy.networks import checks
from simstudy.networks.checks import Floats
from simstudy.networks.train import OPTIMISERS
from simstudy.trend.candidates import Candidate, Points, shares
from simstudy.trend.correlation import allow_for_correlation
from simstudy.trend.noise import read_noise
from simstudy.trend.search import Search
from simstudy.trend.season_search import find_season
from simstudy.trend.seasons import Season
from simstudy.trend.times import read_times

FEWEST_POINTS = 8
MAX_POINTS = 2_000_000
_MOST_FITTED = 2000  # points; a longer series is averaged in bins first
_LEAST_SHARE = 1e-4
_BAND_KNOTS = 10_000
# An optimiser can magnify a rounding error into another local minimum. On this grid, a change of
# units gives it the very same input.
_GRID = 2.0**-20


@dataclass(frozen=True)
class Scale:
    centre: float
    unit: float

    def standard(self, values: Floats) -> Floats:
        return (values - self.centre) / self.unit


@dataclass(frozen=True)
class Trend:
    """Call it with times to get the trend there.

    `members` are the networks with their shares, `outliers` marks the points as they were given,
    and `correlation` is the noise's, between neighbours.
    """

    members: list[tuple[float, Candidate]]
    time_scale: Scale
    value_scale: Scale
    zone: tzinfo | None
    seasons: Season
    outliers: NDArray[np.bool_]
    correlation: float = 0.0
    widening: float = 1.0  # of the posterior SDs, for what Laplace's approximation takes as known

    @property
    def weights(self) -> dict[int, float]:
        """The total share of each m, where 0 is a constant or a line."""
        totals: dict[int, float] = {}
        for share, network in self.members:
            totals[network.m] = totals.get(network.m, 0) + share
        return totals

    def __call__(self, time: ArrayLike) -> Floats:
        t = self._standard(time)
        curve = _average(self.members, t.ravel()).reshape(t.shape)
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
        return self.time_scale.standard(read_times(time, self.zone).numbers)


def _average(members: list[tuple[float, Candidate]], t: Floats) -> Floats:
    return sum((share * network(t) for share, network in members), np.zeros(t.shape))


def _offsets(members: list[tuple[float, Candidate]], t: Floats, widening: float) -> Floats:
    """From the average to the 2.5% and 97.5% points of the mixture of the members' posteriors."""
    if not members:
        return np.zeros((2, t.size))
    weights = np.array([share for share, _ in members])
    means = np.array([network(t) for _, network in members]) - _average(members, t)
    sds = widening * np.sqrt([network.variance(t) for _, network in members])
    step = (np.abs(means) + 2 * sds).max(axis=0) / 2
    offsets = np.array([-step, step])
    for _ in range(20):  # bisection, on each side of the average
        step = step / 2
        below = weights @ ndtr((offsets[:, None] - means) / sds)
        offsets += step * np.sign([[0.025], [0.975]] - below)
    return offsets


def fit_trend(
    time: ArrayLike,
    value: ArrayLike,
    *,
    period: float | None = None,
    m: int | None = None,
    max_m: int = 10,
    starts: int = 4,
    biases: bool = True,
    optimiser: str = "lm",
    seed: int | Generator = 0,
) -> Trend:
    """`time` is numbers, dates or periods, in any order. A point with a NaN is left out.

    `period` is a season's length: in the units of `time` or, for dates, in their usual step.
    Without it the calendar's seasons are looked for, and with 0 none are.
    """
    times, values = read_times(time), np.asarray(value, np.float64)
    rows, marked = _usable(times.numbers, values), np.zeros(values.size, bool)
    checks.one_of("optimiser", optimiser, OPTIMISERS)
    sizes, rng = _sizes(times.numbers[rows], m, max_m, biases), np.random.default_rng(seed)
    search = Search(sizes, checks.count("starts", starts), biases, optimiser, rng)
    if np.ptp(values[rows] / 2) == 0:
        level = Scale(float(values[rows[0]]), 1)
        return Trend([], Scale(0, 1), level, times.zone, Season([], [], np.empty(0)), marked)
    time_scale, scale = _scales(times.numbers[rows], values[rows], biases)
    rows = rows[_in_order(time_scale.standard(times.numbers[rows]), scale.standard(values[rows]))]
    times, values = times.part(rows), values[rows]
    t, y = time_scale.standard(times.numbers), scale.standard(values)

    season = find_season(times, t, y, period)
    y = y - (seasonal := season(times, t))
    noise = read_noise(y)
    kept = ~noise.outliers
    # The priors suit values of unit variance, without the season and the outliers.
    inner = Scale(float(y[kept].mean()), float(y[kept].std()) or 1.0)
    scale = Scale(scale.centre + scale.unit * inner.centre, scale.unit * inner.unit)
    y, seasonal = scale.standard(values), seasonal / inner.unit
    points = _points(t[kept], (y - seasonal)[kept], noise.roots[kept])
    candidates = search(points)

    first = _average(_members(candidates), t)
    kept |= ~noise.is_wild(inner.unit * (y - seasonal - first))  # on a steep stretch, say
    season = season.refitted(times.part(kept), t[kept], y[kept], first[kept], noise.roots[kept])
    points = _points(t[kept], (y - season(times, t))[kept], noise.roots[kept])
    spare = points.t.size * (1 - season.coefficients.size / kept.sum())
    candidates, points, lag = allow_for_correlation(
        search, candidates, points._replace(counted=spare)
    )
    members = _members(candidates)

    trend = _average(members, t[kept])
    season = season.refitted(times.part(kept), t[kept], y[kept], trend, noise.roots[kept])
    marked[rows] = ~kept
    freedom = sum(share * network.freedom for share, network in members)
    left = max(spare - freedom, spare / 2)
    shortfall = (1 - points.lag) / (1 - lag)
    student = stdtrit(max(3, left * (1 - lag) / (1 + lag)), 0.975) / ndtri(0.975)
    widening = student * shortfall * np.sqrt(points.counted / left)
    return Trend(members, time_scale, scale, times.zone, season, marked, lag, float(widening))


def _members(candidates: list[Candidate]) -> list[tuple[float, Candidate]]:
    pairs = zip(shares(candidates), candidates, strict=True)
    likely = [one for share, one in pairs if share > _LEAST_SHARE]
    return list(zip(shares(likely).tolist(), likely, strict=True))


def _in_order(t: Floats, y: Floats) -> NDArray[np.intp]:
    """By time. Ties are shuffled in a fixed way: in order of value they would seem correlated."""
    order = np.lexsort([y, t])
    return order[np.lexsort([np.random.default_rng(0).random(t.size), t[order]])]


def _points(t: Floats, y: Floats, roots: Floats) -> Points:
    bins = min(t.size, _MOST_FITTED)
    edges, weights = np.arange(bins) * t.size // bins, roots**2
    total = np.add.reduceat(weights, edges)
    t, y = (np.add.reduceat(weights * one, edges) / total for one in (t, y))
    t, y, roots = (np.round(one / _GRID) * _GRID for one in (t, y, np.sqrt(total / total.mean())))
    return Points(t, y, roots, float(bins))


def _usable(times: Floats, values: Floats) -> NDArray[np.intp]:
    if times.ndim != 1 or times.shape != values.shape:
        raise ValueError(f"time and value must be equally long, not {times.shape}, {values.shape}")
    keep = np.isfinite(times) & np.isfinite(values)
    if keep.sum() < FEWEST_POINTS:
        raise ValueError(f"too few points: a trend needs {FEWEST_POINTS}, not {keep.sum()}")
    if keep.sum() > MAX_POINTS:
        raise ValueError(f"a series may have at most {MAX_POINTS:,} points, not {keep.sum():,}")
    return np.flatnonzero(keep)


def _sizes(times: Floats, m: int | None, max_m: int, biases: bool) -> list[int]:
    """At most two weights for every three points, and one neuron for every two distinct times."""
    if (distinct := np.unique(times).size) < 4:
        raise ValueError(f"too few distinct times: a trend needs 4, not {distinct}")
    room = 2 * times.size // 3
    most = min((room - 1) // 3 if biases else room // 2, distinct // 2)
    if m is not None and checks.count("m", m) > most:
        raise ValueError(f"too few points for m = {m}: these allow at most {most}")
    return (
        [m] if m else list(range(0 if biases else 1, min(most, checks.count("max_m", max_m)) + 1))
    )


def _scales(times: Floats, values: Floats, biases: bool) -> tuple[Scale, Scale]:
    """Time in [−1, 1] and values of unit variance, turned to face a way that the data fix."""
    low, high = float(times.min()), float(times.max())
    size = float(np.abs(values).max())  # dividing by it first keeps the squares finite
    time = Scale(low / 2 + high / 2, high / 2 - low / 2)
    value = Scale(size * float(np.mean(values / size)), size * float(np.std(values / size)))
    t, y = time.standard(times), value.standard(values)
    up = _sign(y**3, t**2 * y, t**4 * y)
    forward = _sign(t * y * up, t * y**2, t**3 * y * up)
    # Without biases every neuron turns at 0, which the paper puts at the start.
    time = Scale(time.centre, forward * time.unit) if biases else Scale(low, 2 * time.unit)
    return time, Scale(value.centre, up * value.unit)


def _sign(*terms: Floats) -> float:
    return next((float(np.sign(one.mean())) for one in terms if abs(one.mean()) > 1e-7), 1.0)
