"""This module defines an estimate with its MCSE, and computes means, shares and quantiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Z95 = 1.959963984540054
_PIECE = 2**18  # values at a time, to spare a copy of a large cell


@dataclass(frozen=True)
class Grid:
    """A grid is the evenly spaced values that a discrete output is taken to have."""

    origin: float
    step: float

    def least_variance(self, mean: float) -> float:
        """Give the smallest variance that an output on the grid can have with this mean.

        It is that of an output that takes only the two values next to the mean.
        """
        above = (mean - self.origin) % self.step
        return above * (self.step - above)


@dataclass(frozen=True)
class Estimate:
    """An estimate is a value with its MCSE and its 95% Monte Carlo limits.

    NaN stands for what is undefined.
    """

    value: float
    mcse: float
    lower: float
    upper: float
    replicates: int
    is_share: bool = False
    tied: float = 0.0  # of a win rate: the share of pairs that tie
    grid: Grid | None = None  # of a mean
    unbounded: float = 0.0  # of a mean width: the share of intervals that make it infinite


@dataclass(frozen=True, kw_only=True)
class Quantile(Estimate):
    """This is a sample quantile that can also give its sample.

    A discrete output's quantile can be judged only by ranks, and not by its MCSE.
    """

    probability: float
    has_ties: bool  # among the values within its limits
    sample: Callable[[], Floats] = field(compare=False, repr=False)


def estimate(value: float, mcse: float, replicates: int, quantile: float = Z95) -> Estimate:
    """Make an estimate whose limits are `quantile` MCSEs either side. Infinities become NaN."""
    value, mcse = (float(x) if math.isfinite(x) else math.nan for x in (value, mcse))
    mcse = math.nan if math.isnan(value) else mcse
    return Estimate(value, mcse, value - quantile * mcse, value + quantile * mcse, replicates)


def undefined(replicates: int = 0) -> Estimate:
    return estimate(math.nan, math.nan, replicates)


def infinite(unbounded: float, replicates: int) -> Estimate:
    """Make the mean width of intervals of which the share `unbounded` has an infinite limit."""
    return Estimate(math.inf, math.nan, math.inf, math.inf, replicates, unbounded=unbounded)


def finite(*columns: Floats) -> list[Floats]:
    """Keep the rows in which all the columns are finite. The results need not be copies."""
    keep = reduce(np.logical_and, map(np.isfinite, columns))
    return [np.ascontiguousarray(column) if keep.all() else column[keep] for column in columns]


def standard_error(values: Floats) -> float:
    """Compute the standard error of the mean. Shifting first makes it exactly 0 for a constant."""
    if values.size < 2:
        return math.nan
    squares = values - values[0]
    squares -= squares.mean()  # in place, where `np.std` would take a second copy
    squares *= squares
    return math.sqrt(squares.sum() / (values.size - 1)) / math.sqrt(values.size)


def plain_mean(values: Floats) -> Estimate:
    """Estimate the mean of the finite values, with normal limits and the grid that they lie on."""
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
        if steps.any():
            gaps.append(float(steps[steps > 0].min()))
    return float(ordered[0]), min(gaps, default=None)


def share(value: float, mcse: float, replicates: int) -> Estimate:
    """Make the estimate of a proportion, with the score limits of Wilson (1927).

    Unlike normal limits, they do not shrink to a point at 0 or 1.
    """
    if not replicates:
        return undefined()
    pull = Z95**2 / replicates
    centre = (value + pull / 2) / (1 + pull)
    half = math.sqrt(pull * (value * (1 - value) + pull / 4)) / (1 + pull)
    lower = 0.0 if value == 0 else centre - half
    upper = 1.0 if value == 1 else centre + half
    return Estimate(value, mcse, lower, upper, replicates, is_share=True)


def replicates_worth(value: float, mcse: float) -> float:
    """Return the number of replicates that would give a plain share this MCSE.

    A share within one MCSE of 0 or 1 is taken to be that far from it.
    """
    nearer_end = min(max(min(value, 1 - value), mcse), 0.5)
    return nearer_end * (1 - nearer_end) / mcse**2


def proportion(events: NDArray[np.bool_]) -> Estimate:
    """Estimate the probability p of an event, with the binomial MCSE √(p(1 − p)/R)."""
    value = float(events.mean()) if events.size else math.nan
    mcse = math.sqrt(value * (1 - value) / events.size) if events.size > 1 else math.nan
    return share(value, mcse, events.size)


def is_binary(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1) | ~np.isfinite(values)).all())


def mean(values: Floats, *, binary: bool = False) -> Estimate:
    """Estimate the mean, with Wilson's limits if the output is `binary`."""
    plain = plain_mean(values)
    if not binary:
        return plain
    return replace(share(plain.value, plain.mcse, plain.replicates), grid=plain.grid)


def not_a_proportion(found: Estimate) -> Estimate:
    """Give a mean normal limits again, for an output that is all 0s and 1s only by chance."""
    return replace(estimate(found.value, found.mcse, found.replicates), grid=found.grid)


def root(square: Estimate) -> Estimate:
    """Take the square root of an estimate, with an MCSE by the delta method."""
    value = math.sqrt(square.value)
    return estimate(value, square.mcse / (2 * value) if value else square.mcse, square.replicates)


def mean_square(values: Floats) -> Estimate:
    """Estimate the mean of the squares.

    It is undefined if a square overflows, since leaving that replicate out would hide it.
    """
    (values,) = finite(values)
    return plain_mean(values**2) if np.isfinite(values**2).all() else undefined(values.size)


def rms(values: Floats) -> Estimate:
    return root(mean_square(values))


def quantile(values: Floats, probability: float) -> Estimate:
    """Estimate a quantile, with distribution-free limits from which its MCSE is derived.

    The limits are the order statistics at ranks Rp ± 1.96 √(Rp(1 − p)).
    """
    (values,) = finite(values)
    if values.size < 2:
        return estimate(values[0], math.nan, 1) if values.size else undefined()
    spread = math.sqrt(probability * (1 - probability) / values.size)
    low, high = max(0, probability - Z95 * spread), min(1, probability + Z95 * spread)
    lower, value, upper = np.quantile(values, [low, probability, high]).tolist()
    mcse = spread * (upper - lower) / (high - low)
    within = values[(lower <= values) & (values <= upper)]
    return Quantile(
        value,
        mcse,
        lower,
        upper,
        values.size,
        probability=probability,
        has_ties=np.unique(within).size < within.size,
        sample=lambda: values,
    )


def rescaled(found: Quantile, factor: float, shift: float = 0.0) -> Quantile:
    """Give the same quantile of the values times `factor` plus `shift`, for a test by ranks."""
    return replace(
        found,
        value=found.value * factor + shift,
        probability=found.probability if factor > 0 else 1 - found.probability,
        sample=lambda: found.sample() * factor + shift,
    )


def above_quantile(values: Floats, probability: float) -> Floats:
    """Mark each value with 1 if it is above the sample quantile, 0 if not, and NaN if missing."""
    (known,) = finite(values)
    cut = np.quantile(known, probability) if known.size else np.nan
    # If the quantile is the largest value then none is above it, so those at it are marked.
    above = values > cut if (known > cut).any() else values == cut
    return np.where(np.isfinite(values), above, np.nan)
