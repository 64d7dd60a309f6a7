"""Where a noisy curve meets a target, from the values seen at some levels.

The curve is fitted near its root, as a line on the probit scale for a 0/1 output and else on the
output's own. It may bend, and levels count for less the further they are from the root, by as much
as the levels themselves show to be needed.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from simstudy.stats.estimate import Z95, Estimate, Floats, is_binary, undefined

_BEND, _MISFIT = 0.4, 0.12  # SDs of the square and cubic terms, relative to the slope
_ROUGHNESS = 2.0 ** np.arange(10)  # by which distances may be stretched
_DOUBT = 10.0  # of each step in roughness, as a deviance
_LINEAR_UNITS = 5.0  # in a range that has no log scale
_CLEARLY = 1e-4  # a p-value
_CLEAR_Z = 4.0


class Range(NamedTuple):
    """The search runs on the log of a positive argument."""

    low: float
    high: float

    def to_scale(self, level: Any) -> Any:
        return (
            np.log(level)
            if self.low > 0
            else np.multiply(level, _LINEAR_UNITS / (self.high - self.low))
        )

    def to_level(self, x: Any) -> Any:
        return np.exp(x) if self.low > 0 else np.multiply(x, (self.high - self.low) / _LINEAR_UNITS)


class Root(NamedTuple):
    """On the search's scale."""

    x: float
    error: float
    coefficients: Floats  # of the fit in powers of the distance from x
    is_steep: bool  # clearly not flat
    roughness: float


@dataclass(frozen=True)
class Curve:
    """`seen` has each level's values in order of replicate, with NaN for failures.

    With `shared`, the levels' replicates of one number have the same data.
    """

    seen: Mapping[float, Floats]
    between: Range
    target: float
    shared: bool

    @cached_property
    def levels(self) -> Floats:
        return np.array(
            sorted(level for level, own in self.seen.items() if np.isfinite(own).sum() > 1)
        )

    @cached_property
    def is_share(self) -> bool:
        return 0 < self.target < 1 and all(map(is_binary, self.seen.values()))

    @cached_property
    def points(self) -> tuple[Floats, Floats, Floats]:
        """Each level's mean, its variance, and its count."""
        values = [own[np.isfinite(own)] for own in map(self.seen.__getitem__, self.levels)]
        means, counts = (
            np.array([own.mean() for own in values]),
            np.array([own.size for own in values]),
        )
        if self.is_share:
            shares = (means * counts + 2) / (counts + 4)
            return means, shares * (1 - shares) / counts, counts
        variances = np.array([own.var(ddof=1) for own in values])
        floor = max(
            1e-3 * float(np.median(variances)), (1e-9 * float(np.abs(means).max())) ** 2, 1e-300
        )
        return means, np.maximum(variances, floor) / counts, counts

    @cached_property
    def _monotone(self) -> tuple[int, Floats, float]:
        """The direction, the nearest monotone means, and their χ²."""
        means, variances, _ = self.points
        fits = [(sign, sign * _rising(sign * means, 1 / variances)) for sign in (1, -1)]
        return min(
            ((sign, fit, float(((means - fit) ** 2 / variances).sum())) for sign, fit in fits),
            key=lambda one: one[2],
        )

    @cached_property
    def obstacle(self) -> str:
        """Why more data would give no solution: "failed", "not monotone", "above", "below" or
        "".
        """
        if self.levels.size < 3:
            return "failed"
        means, variances, _ = self.points
        if chdtrc(self.levels.size - 1, self._monotone[2]) < _CLEARLY:
            return "not monotone"
        z = (means - self.target) / np.sqrt(variances)
        if z[[0, -1]].max() < -_CLEAR_Z and z.max() < Z95:
            return "below"
        return "above" if z[[0, -1]].min() > _CLEAR_Z and z.min() > -Z95 else ""

    @cached_property
    def root(self) -> Root:
        x, (sign, monotone, _) = self.between.to_scale(self.levels), self._monotone
        tilt = (
            1e-9 * np.arange(x.size) * (np.ptp(monotone) or 1)
        )  # so that a flat stretch has a middle
        centre = float(np.interp(sign * self.target, sign * monotone + tilt - tilt.mean(), x))
        # Neighbouring levels may be too close for a slope, so the start reaches past them.
        at, linked = int(np.searchsorted(x, centre)), self._link(monotone)
        left, right = max(at - 3, 0), min(at + 2, x.size - 1)
        slope = sign * max(
            abs(linked[right] - linked[left]) / (x[right] - x[left]),
            np.ptp(linked) / np.ptp(x),
            1e-300,
        )
        coefficients = np.array([0.0, slope, 0.0])
        for _ in range(8):
            coefficients, covariance, influence, roughness = self._fit(x - centre, coefficients)
            coefficients[1] = sign * max(sign * coefficients[1], 0.2 * abs(slope))
            is_settled, slope = abs(coefficients[1] / slope - 1) < 0.1, coefficients[1]
            step = float(np.clip(-coefficients[0] / slope, -0.5, 0.5))
            step = float(np.clip(centre + step, x[0] - 0.2, x[-1] + 0.2)) - centre
            centre += step
            coefficients[0] += slope * step
            error = math.sqrt(covariance[0, 0]) / abs(slope)
            if is_settled and abs(step) < 0.02 * error:
                break
        if self.shared:
            error = math.sqrt(max(covariance[0, 0] + self._covariances(influence), 0)) / abs(slope)
        return Root(centre, error, coefficients, slope**2 > 4 * covariance[1, 1], roughness)

    def solution(self) -> tuple[Estimate, str]:
        """The level, or else why there is none: an `obstacle`, or "flat"."""
        used = int(sum(np.isfinite(own).sum() for own in self.seen.values()))
        if self.obstacle:
            return undefined(used), self.obstacle
        root = self.root
        lower, value, upper = self.between.to_level(
            root.x + Z95 * root.error * np.array([-1, 0, 1])
        )
        if not self.levels[0] <= value <= self.levels[-1]:
            is_high = self._monotone[0] * (self.levels[0] - value) > 0
            return undefined(used), "above" if is_high else "below"
        if not root.is_steep:
            return undefined(used), "flat"
        mcse = root.error * (value if self.between.low > 0 else float(self.between.to_level(1)))
        return Estimate(float(value), float(mcse), float(lower), float(upper), used), ""

    def fitted(self, levels: Floats) -> Floats:
        """The fit, which holds near the root."""
        linked = np.polyval(
            self.root.coefficients[::-1], self.between.to_scale(levels) - self.root.x
        )
        return ndtr(linked + ndtri(self.target)) if self.is_share else linked + self.target

    def _link(self, means: Floats) -> Floats:
        """With the target at 0."""
        if not self.is_share:
            return means - self.target
        counts = self.points[2]
        return ndtri((means * counts + 0.5) / (counts + 1)) - ndtri(self.target)

    def _fit(self, u: Floats, start: Floats) -> tuple[Floats, Floats, Floats, float]:
        """Coefficients, their covariance, each mean's weight in the first, and the roughness."""
        means, variances, counts = self.points
        response, steepness = self._link(means), np.ones(u.size)
        if self.is_share:
            # Linearised half way between the fit and the data, which suits near and far levels.
            guess = np.clip((start[0] + start[1] * u + response) / 2 + ndtri(self.target), -3, 3)
            near = np.abs(start[1] * u) < 0.7
            guess = np.where(near, start[0] + start[1] * u + ndtri(self.target), guess)
            share, steepness = ndtr(guess), np.exp(-(guess**2) / 2) / math.sqrt(2 * math.pi)
            response = guess - ndtri(self.target) + (means - share) / steepness
            variances = share * (1 - share) / counts
        slope, design = abs(start[1]), np.vander(u, 3, increasing=True)
        rough = _ROUGHNESS[:, None]
        noise = variances / steepness**2 + (slope * _MISFIT * rough**2 * np.abs(u) ** 3) ** 2
        precision = np.einsum("ia,ri,ib->rab", design, 1 / noise, design)
        bend = (slope * _BEND * _ROUGHNESS) ** 2
        precision[:, 2, 2] += 1 / bend
        precision[:, 1, 1] += 1 / (30 * slope) ** 2  # which only keeps it solvable
        covariance = np.linalg.inv(precision)
        weights = covariance @ (design.T / noise[:, None, :])
        coefficients = weights @ response
        misfit = ((response - coefficients @ design.T) ** 2 / noise).sum(axis=1) + coefficients[
            :, 2
        ] ** 2 / bend
        deviance = (
            misfit + np.log(noise).sum(axis=1) + np.log(bend) + np.linalg.slogdet(precision)[1]
        )
        best = int(np.argmin(deviance + _DOUBT * np.arange(_ROUGHNESS.size)))
        return (
            coefficients[best],
            covariance[best],
            weights[best, 0] / steepness,
            float(_ROUGHNESS[best]),
        )

    def _covariances(self, influence: Floats) -> float:
        """What the levels' sharing of data adds to the variance, from whole replicates."""
        terms = np.zeros((self.levels.size, max(map(len, self.seen.values()))))
        for row, (level, mean, count) in enumerate(
            zip(self.levels, *self.points[::2], strict=True)
        ):
            own = self.seen[level]
            terms[row, : own.size] = (
                np.where(np.isfinite(own), own - mean, 0) * influence[row] / count
            )
        return float((terms.sum(axis=0) ** 2).sum() - (terms**2).sum())


def _rising(values: Floats, weights: Floats) -> Floats:
    """Isotonic regression, by pooling neighbours. SciPy's is behind an import of half a second."""
    pools: list[tuple[float, float, int]] = []
    for value, weight in zip(values.tolist(), weights.tolist(), strict=True):
        size = 1
        while pools and pools[-1][0] > value:
            before, its_weight, its_size = pools.pop()
            value = (value * weight + before * its_weight) / (weight + its_weight)
            weight, size = weight + its_weight, size + its_size
        pools.append((value, weight, size))
    return np.repeat([value for value, _, _ in pools], [size for _, _, size in pools])
