"""Fit sigmoid networks of several sizes from IG starts, and average them with BIC weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from simstudy.networks import checks
from simstudy.networks.checks import Floats
from simstudy.networks.initialise import giordano
from simstudy.networks.sigmoid import Network
from simstudy.networks.train import train

FEWEST_POINTS = 8
MAX_POINTS = 2_000_000
_MOST_FITTED = 5000  # points; a longer series is averaged in bins first
_MOST_CORRELATED = 0.8  # beyond it, smooth residuals more likely show misfit than noise
# An optimiser can magnify a rounding error into another local minimum. On this grid, a change of
# units gives it the very same input.
_GRID = 2.0**-20


@dataclass(frozen=True)
class Scale:
    centre: float
    unit: float

    def standard(self, values: Floats) -> Floats:
        return (values - self.centre) / self.unit


Members = list[tuple[float, Network]]


@dataclass(frozen=True)
class Trend:
    """Call it with times to get the trend there. `members` are networks with their BIC weights."""

    members: Members
    time_scale: Scale
    value_scale: Scale

    @property
    def weights(self) -> dict[int, float]:
        """The total weight of each m."""
        totals: dict[int, float] = {}
        for weight, network in self.members:
            totals[network.m] = totals.get(network.m, 0) + weight
        return totals

    def __call__(self, time: ArrayLike) -> Floats:
        t = self.time_scale.standard(_as_numbers(time))
        return self.value_scale.centre + self.value_scale.unit * _average(self.members, t)


def _average(members: Members, t: Floats) -> Floats:
    parts = (weight * network(t) for weight, network in members if weight > 1e-16)
    return sum(parts, np.zeros(t.shape))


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
    """`time` is numbers or `datetime64`, in any order. A point with a NaN is left out."""
    times, values = _usable(_as_numbers(time), np.asarray(value, np.float64))
    sizes = _sizes(times, m, max_m, biases)
    if values.min() == values.max():
        return Trend([], Scale(0, 1), Scale(float(values[0]), 1))
    time_scale, value_scale = _scales(times, values, biases)
    t, y = time_scale.standard(times), value_scale.standard(values)
    order = np.lexsort([y, t])
    t, y = t[order], y[order]
    bin_t, bin_y = (np.round(_binned(one) / _GRID) * _GRID for one in (t, y))
    # Without biases, least squares on a redrawn candidate would give weights near 1e14.
    fallback = "hidden" if biases else "all"
    rng, networks = np.random.default_rng(seed), []
    for size in sizes * checks.count("starts", starts):
        first = giordano(rng, bin_t, bin_y, size, biases=biases, replace=True, fallback=fallback)
        networks.append(train(first.network, bin_t, bin_y, optimiser).network)
    losses = np.array([np.mean((network(t) - y) ** 2) for network in networks])
    # Correlated noise holds less information. Taking it for white would fit it, or a season.
    residual = y - _average(_by_bic(networks, losses, y.size), t)
    lag = float(np.clip(lag_correlation(t, residual), 0, _MOST_CORRELATED))
    points = max(FEWEST_POINTS, y.size * (1 - lag) / (1 + lag))
    return Trend(_by_bic(networks, losses, points), time_scale, value_scale)


def lag_correlation(time: NDArray[Any], residual: Floats) -> float:
    """Between neighbouring times. Tied times count as one, since their rows have no order."""
    sums = np.bincount(np.unique(time, return_inverse=True)[1], residual)
    return float(sums[1:] @ sums[:-1] / (sums @ sums)) if sums @ sums else 0.0


def _by_bic(networks: list[Network], losses: Floats, points: float) -> Members:
    sizes = np.array([network.weights.size for network in networks])
    bic = points * np.log(np.maximum(losses, _GRID**2)) + sizes * np.log(points)
    weights = np.exp((bic.min() - bic) / 2)
    return list(zip((weights / weights.sum()).tolist(), networks, strict=True))


def _as_numbers(time: ArrayLike) -> Floats:
    times: NDArray[Any] = np.asarray(time)
    if times.dtype.kind == "M":
        return (times.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return times.astype(np.float64)


def _usable(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    if times.ndim != 1 or times.shape != values.shape:
        raise ValueError(f"time and value must be equally long, not {times.shape}, {values.shape}")
    keep = np.isfinite(times) & np.isfinite(values)
    if keep.sum() < FEWEST_POINTS:
        raise ValueError(f"too few points: a trend needs {FEWEST_POINTS}, not {keep.sum()}")
    if keep.sum() > MAX_POINTS:
        raise ValueError(f"a series may have at most {MAX_POINTS:,} points, not {keep.sum():,}")
    return times[keep], values[keep]


def _sizes(times: Floats, m: int | None, max_m: int, biases: bool) -> list[int]:
    """At most two weights for every three points, and one neuron for every two distinct times."""
    if (distinct := np.unique(times).size) < 4:
        raise ValueError(f"too few distinct times: a trend needs 4, not {distinct}")
    room = 2 * times.size // 3
    most = min((room - 1) // 3 if biases else room // 2, distinct // 2)
    if m is not None and checks.count("m", m) > most:
        raise ValueError(f"too few points for m = {m}: these allow at most {most}")
    return [m] if m else list(range(1, min(most, checks.count("max_m", max_m)) + 1))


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


def _binned(values: Floats) -> Floats:
    bins = min(values.size, _MOST_FITTED)
    edges = np.arange(bins + 1) * values.size // bins
    return np.add.reduceat(values, edges[:-1]) / np.diff(edges)
