"""An estimate with its Monte Carlo uncertainty, and the simple averages."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Z95 = 1.959963984540054
_PIECE = 2**18  # values at a time, to spare a copy of a large cell


@dataclass(frozen=True)
class Grid:
    """The evenly spaced values that a discrete output is taken to have."""

    origin: float
    step: float

    def least_variance(self, mean: float) -> float:
        """That of an output with this mean that takes only the two values next to it."""
        above = (mean - self.origin) % self.step
        return above * (self.step - above)


@dataclass(frozen=True)
class Estimate:
    """NaN stands for what is undefined. `lower` and `upper` are 95% Monte Carlo limits."""

    value: float
    mcse: float
    lower: float
    upper: float
    replicates: int
    is_share: bool = False
    tied: float = 0.0  # of a win rate: the share of pairs that tie
    grid: Grid | None = None  # of a mean


@dataclass(frozen=True, kw_only=True)
class Quantile(Estimate):
    """Can give its sample, since a discrete output's quantile can be judged only by ranks."""

    probability: float
    sample: Callable[[], Floats] = field(compare=False, repr=False)


def estimate(value: float, mcse: float, replicates: int, quantile: float = Z95) -> Estimate:
    value, mcse = (float(x) if math.isfinite(x) else math.nan for x in (value, mcse))
    mcse = math.nan if math.isnan(value) else mcse
    return Estimate(value, mcse, value - quantile * mcse, value + quantile * mcse, replicates)


def undefined(replicates: int = 0) -> Estimate:
    return estimate(math.nan, math.nan, replicates)


def finite(*columns: Floats) -> list[Floats]:
    """The columns, kept to the rows in which all are finite. They may not be copies."""
    keep = np.logical_and.reduce([np.isfinite(column) for column in columns])
    return [np.ascontiguousarray(column) if keep.all() else column[keep] for column in columns]


def standard_error(values: Floats) -> float:
    """Of the mean. Shifting first makes it exactly 0 for a constant."""
    if values.size < 2:
        return math.nan
    squares = values - values[0]
    squares -= squares.mean()  # in place, where `np.std` would take a second copy
    squares *= squares
    return math.sqrt(squares.sum() / (values.size - 1)) / math.sqrt(values.size)


def plain_mean(values: Floats) -> Estimate:
    (values,) = finite(values)
    if not values.size:
        return undefined()
    least, gap = _least_and_gap(values)
    if gap is None:  # a constant whole number may be a count of events that did not happen
        value, grid = values[0], Grid(least, 1.0) if least.is_integer() else None
    else:
        value, grid = values.mean(), Grid(least, gap)
    return replace(estimate(value, standard_error(values), values.size), grid=grid)


def _least_and_gap(values: Floats) -> tuple[float, float | None]:
    """The least value, and the least step between two that differ, if any do."""
    ordered, gaps = np.sort(values), []
    for start in range(0, values.size, _PIECE):
        steps = np.diff(ordered[start : start + _PIECE + 1])
        gaps += [float(steps[steps > 0].min())] if steps.any() else []
    return float(ordered[0]), min(gaps, default=None)


def share(value: float, mcse: float, replicates: int) -> Estimate:
    """With Wilson's interval, which does not shrink to a point at 0 or 1."""
    if not replicates:
        return undefined()
    pull = Z95**2 / replicates
    centre = (value + pull / 2) / (1 + pull)
    half = math.sqrt(pull * (value * (1 - value) + pull / 4)) / (1 + pull)
    lower, upper = 0.0 if value == 0 else centre - half, 1.0 if value == 1 else centre + half
    return Estimate(value, mcse, lower, upper, replicates, is_share=True)


def proportion(events: NDArray[np.bool_]) -> Estimate:
    """p, with the binomial MCSE √(p(1 − p)/R)."""
    value = float(events.mean()) if events.size else math.nan
    mcse = math.sqrt(value * (1 - value) / events.size) if events.size > 1 else math.nan
    return share(value, mcse, events.size)


def is_binary(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1) | ~np.isfinite(values)).all())


def mean(values: Floats, *, binary: bool = False) -> Estimate:
    plain = plain_mean(values)
    if not binary:
        return plain
    return replace(share(plain.value, plain.mcse, plain.replicates), grid=plain.grid)


def not_a_proportion(found: Estimate) -> Estimate:
    """The same mean with the usual limits, for an output that is only by chance all 0s and 1s."""
    return replace(estimate(found.value, found.mcse, found.replicates), grid=found.grid)


def root(square: Estimate) -> Estimate:
    """By the delta method."""
    value = math.sqrt(square.value)
    return estimate(value, square.mcse / (2 * value) if value else square.mcse, square.replicates)


def mean_square(values: Floats) -> Estimate:
    """Undefined if a square overflows, since leaving that replicate out would hide it."""
    (values,) = finite(values)
    return plain_mean(values**2) if np.isfinite(values**2).all() else undefined(values.size)


def rms(values: Floats) -> Estimate:
    return root(mean_square(values))


def quantile(values: Floats, probability: float) -> Estimate:
    """The limits are the order statistics at ranks Rp ± 1.96 √(Rp(1 − p)), and give the MCSE."""
    (values,) = finite(values)
    if values.size < 2:
        return estimate(values[0], math.nan, 1) if values.size else undefined()
    spread = math.sqrt(probability * (1 - probability) / values.size)
    low, high = max(0, probability - Z95 * spread), min(1, probability + Z95 * spread)
    lower, value, upper = np.quantile(values, [low, probability, high]).tolist()
    mcse = spread * (upper - lower) / (high - low)
    return Quantile(
        value, mcse, lower, upper, values.size, probability=probability, sample=lambda: values
    )


def above_quantile(values: Floats, probability: float) -> Floats:
    """1 for each value above the sample's quantile, 0 for the others, and NaN for a missing one."""
    (known,) = finite(values)
    above = values > np.quantile(known, probability) if known.size else values
    return np.where(np.isfinite(values), above, np.nan)
