"""Fit a trend: take out seasons and outliers, then average sigmoid networks by their evidence."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from simstudy.networks import checks
from simstudy.networks.checks import Floats
from simstudy.networks.train import OPTIMISERS
from simstudy.trend.correlation import widening
from simstudy.trend.model_search import Search
from simstudy.trend.result import Scale, Trend
from simstudy.trend.seasons import Season
from simstudy.trend.split import split
from simstudy.trend.times import EvenMonths, read_times

FEWEST_POINTS = 8
MAX_POINTS = 2_000_000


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
    """Estimate a series' trend, with its seasons, its outliers and a 95% band.

    The estimator is our own: an average of sigmoid networks, trained from Giordano's starts and
    weighted by their Bayesian evidence.

    `time` is numbers, dates or periods, in any order. A point with a NaN is left out.

    `period` is a season's length: in the units of `time` or, for dates, in their usual step.
    Without it the calendar's seasons are looked for, and with 0 none are.
    """
    times, values = read_times(time), np.asarray(value, np.float64)
    rows = _usable(times.numbers, values)
    marked = np.zeros(values.size, bool)  # as outliers
    checks.one_of("optimiser", optimiser, OPTIMISERS)
    sizes, rng = _sizes(times.numbers[rows], m, max_m, biases), np.random.default_rng(seed)
    search = Search(sizes, checks.count("starts", starts), biases, optimiser, rng)
    if np.ptp(values[rows] / 2) == 0:  # a constant series. Halving keeps the range finite
        level = Scale(float(values[rows[0]]), 1)
        return Trend([], Scale(0, 1), level, times.zone, Season([], [], np.empty(0)), marked)
    even = EvenMonths.of(times.part(rows))
    numbers, values = even(times.numbers[rows]), values[rows]
    time_scale, scale = _scales(numbers, values, biases)
    t, y = time_scale.standard(numbers), scale.standard(values)
    order = _in_order(t, y)
    rows = rows[order]
    found = split(search, times.part(rows), t[order], y[order], period)
    marked[rows] = ~found.kept
    scale = Scale(scale.centre + scale.unit * found.scale.centre, scale.unit * found.scale.unit)
    members = found.members
    freedom = sum(share * network.freedom for share, network in members)
    wider = widening(found.points, freedom, found.correlation)
    return Trend(members, time_scale, scale, times.zone, found.season, marked, wider, even)


def _in_order(t: Floats, y: Floats) -> NDArray[np.intp]:
    """Order the points by time, with ties shuffled in a fixed way.

    Ties in order of value would seem correlated.
    """
    order = np.lexsort([y, t])
    return order[np.lexsort([np.random.default_rng(0).random(t.size), t[order]])]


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
    """List the numbers of neurons to try.

    At most two weights for every three points, and one neuron for every two distinct times.
    """
    if (distinct := np.unique(times).size) < 4:
        raise ValueError(f"too few distinct times: a trend needs 4, not {distinct}")
    room = 2 * times.size // 3
    most = min((room - 1) // 3 if biases else room // 2, distinct // 2)
    if m is not None and checks.count("m", m) > most:
        raise ValueError(f"too few points for m = {m}: these allow at most {most}")
    if m:
        return [m]
    least = 0 if biases else 1
    return list(range(least, min(most, checks.count("max_m", max_m)) + 1))


def _scales(times: Floats, values: Floats, biases: bool) -> tuple[Scale, Scale]:
    """Scale time to [−1, 1], or [0, 1] without biases, and the values to unit variance.

    The data fix the signs, so that a mirrored series gives the mirrored fit.
    """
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
    """Return the sign of the first of the terms whose mean is not 0 but for rounding, or 1."""
    return next((float(np.sign(term.mean())) for term in terms if abs(term.mean()) > 1e-7), 1.0)
