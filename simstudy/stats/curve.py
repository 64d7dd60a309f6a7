"""This module estimates the level at which an output's mean meets a target, for `solve`.

The estimator is our own. It is a weighted local quadratic regression around the root, on the probit
scale for a 0/1 output and otherwise on the output's own. The quadratic term is shrunk towards 0.
Each level's variance is inflated by an allowance for a cubic term, so that distant levels count for
less. A roughness, chosen by penalised marginal likelihood, scales both. The MCSE of the root comes
from the delta method.

So at a distance u from the root, with slope b and roughness r, the prior SDs of the quadratic and
the cubic term are 0.4 b r u² and 0.12 b r² u³. The constants are our own too, and
`docs/background/calibration.md` measures the error and the coverage that they give.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from simstudy.stats.estimate import Z95, Estimate, Floats, finite, is_binary, undefined

# What the fit assumes before it sees the data.
_SQUARE_SD, _CUBIC_SD = 0.4, 0.12  # of those terms, relative to the slope
_SLOPE_SD = 30  # times the last slope: a weak ridge, to keep the fit's precision invertible
_ROUGHNESS = 2.0 ** np.arange(10)  # by which distances may be stretched
_PENALTY = 10.0  # for each step in roughness, as a deviance
# Where a probit regression is linearised, in probits.
_NEAR_THE_ROOT = 0.7  # within this of the target, it is at the last fit
_FARTHEST_PROBIT = 3  # elsewhere it is half way between that fit and the data, and within ± this

# How the root is moved from one fit to the next. Distances are on the search's scale.
_MOST_FITS = 8
_LEAST_SLOPE = 0.2  # of the last slope, whose sign is kept
_LONGEST_STEP = 0.5
_BEYOND_THE_LEVELS = 0.2  # how far the root may go outside the levels that were tried
_SETTLED_SLOPE = 0.1  # a relative change in the slope that is small enough to stop at
_SETTLED_STEP = 0.02  # the same for a step, in standard errors of the root

_LINEAR_UNITS = 5.0  # the length, on the search's scale, of a range that has no log scale
_CLEAR_P = 1e-4  # the p-value below which a curve is clearly not monotone
_CLEAR_Z = 4.0  # standard errors, beyond which a mean clearly misses the target


class Range(NamedTuple):
    """This holds a search's bounds, and converts between levels and the search's scale.

    That scale is logarithmic if the lower bound is positive, and otherwise linear.
    """

    low: float
    high: float

    def to_scale(self, level: Any) -> Any:
        if self.low > 0:
            return np.log(level)
        return np.multiply(level, _LINEAR_UNITS / (self.high - self.low))

    def to_level(self, x: Any) -> Any:
        return np.exp(x) if self.low > 0 else np.multiply(x, (self.high - self.low) / _LINEAR_UNITS)


class Root(NamedTuple):
    """This is where the fitted curve meets the target, on the search's scale."""

    x: float
    error: float
    coefficients: Floats  # of the fit in powers of the distance from x
    is_steep: bool  # clearly not flat
    roughness: float


class _Points(NamedTuple):
    """These are the data to which a curve is fitted, with an element for each level."""

    means: Floats
    variances: Floats  # of the means
    counts: Floats  # of replicates


class _Monotone(NamedTuple):
    """This is an isotonic fit to the levels' means."""

    sign: int  # 1 if it rises, and -1 if it falls
    means: Floats
    chi_square: float


class _Quadratic(NamedTuple):
    """This is a fit in powers of the distance from a guess at the root."""

    coefficients: Floats
    covariance: Floats
    influence: Floats  # the weight of each level's mean in the intercept
    roughness: float


@dataclass(frozen=True)
class Curve:
    """A curve fits one method's mean output against the argument that is solved for.

    `seen` has each level's values in order of replicate, with NaN for failures. With `shared`,
    replicates of the same number have the same data at different levels.
    """

    seen: Mapping[float, Floats]
    between: Range
    target: float
    shared: bool

    @cached_property
    def levels(self) -> Floats:
        """The levels that have at least two finite values, in rising order."""
        return np.array(
            sorted(level for level, values in self.seen.items() if np.isfinite(values).sum() > 1)
        )

    @cached_property
    def is_share(self) -> bool:
        return 0 < self.target < 1 and all(map(is_binary, self.seen.values()))

    @cached_property
    def points(self) -> _Points:
        """Each level's mean, with a variance that is never 0, since its inverse is a weight."""
        samples = [finite(self.seen[level])[0] for level in self.levels]
        means = np.array([sample.mean() for sample in samples])
        counts = np.array([sample.size for sample in samples])
        if self.is_share:
            shares = (means * counts + 2) / (counts + 4)  # as in Agresti and Coull (1998)
            return _Points(means, shares * (1 - shares) / counts, counts)
        variances = np.array([sample.var(ddof=1) for sample in samples])
        # A level may be constant by chance. The later terms serve if most levels, or all, are.
        floor = max(
            1e-3 * float(np.median(variances)), (1e-9 * float(np.abs(means).max())) ** 2, 1e-300
        )
        return _Points(means, np.maximum(variances, floor) / counts, counts)

    @cached_property
    def _monotone(self) -> _Monotone:
        """The better of the rising and the falling isotonic fits."""
        means, variances, _ = self.points
        fits = []
        for sign in (1, -1):
            fitted = sign * _rising(sign * means, 1 / variances)
            fits.append(_Monotone(sign, fitted, float(((means - fitted) ** 2 / variances).sum())))
        return min(fits, key=lambda fit: fit.chi_square)

    @cached_property
    def obstacle(self) -> str:
        """The reason why more data would give no solution, or "" if there is none.

        It is "failed", "not monotone", or that the curve stays "above" or "below" the target.
        """
        if self.levels.size < 3:
            return "failed"
        means, variances, _ = self.points
        if chdtrc(self.levels.size - 1, self._monotone.chi_square) < _CLEAR_P:
            return "not monotone"
        z = (means - self.target) / np.sqrt(variances)
        at_ends = z[[0, -1]]
        if at_ends.max() < -_CLEAR_Z and z.max() < Z95:
            return "below"
        return "above" if at_ends.min() > _CLEAR_Z and z.min() > -Z95 else ""

    @cached_property
    def root(self) -> Root:
        """The root, found by Newton's steps from that of the isotonic fit, with a refit at each."""
        x = self.between.to_scale(self.levels)
        sign, monotone, _ = self._monotone
        # A slight tilt gives a flat stretch a middle to interpolate to.
        tilt = 1e-9 * np.arange(x.size) * (np.ptp(monotone) or 1)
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
        lowest, highest = x[0] - _BEYOND_THE_LEVELS, x[-1] + _BEYOND_THE_LEVELS
        for _ in range(_MOST_FITS):
            coefficients, covariance, influence, roughness = self._fit(x - centre, coefficients)
            coefficients[1] = sign * max(sign * coefficients[1], _LEAST_SLOPE * abs(slope))
            is_settled = abs(coefficients[1] / slope - 1) < _SETTLED_SLOPE
            slope = coefficients[1]
            step = float(np.clip(-coefficients[0] / slope, -_LONGEST_STEP, _LONGEST_STEP))
            step = float(np.clip(centre + step, lowest, highest)) - centre
            centre += step
            coefficients[0] += slope * step
            error = math.sqrt(covariance[0, 0]) / abs(slope)
            if is_settled and abs(step) < _SETTLED_STEP * error:
                break
        if self.shared:
            error = math.sqrt(max(covariance[0, 0] + self._covariances(influence), 0)) / abs(slope)
        is_steep = slope**2 > 4 * covariance[1, 1]  # the slope is over two standard errors
        return Root(centre, error, coefficients, is_steep, roughness)

    def solution(self) -> tuple[Estimate, str]:
        """Estimate the level that meets the target, with "" or the reason why there is none.

        The reason is one that `obstacle` can give, or "flat".
        """
        used = int(sum(np.isfinite(values).sum() for values in self.seen.values()))
        if self.obstacle:
            return undefined(used), self.obstacle
        root = self.root
        lower, value, upper = self.between.to_level(
            root.x + Z95 * root.error * np.array([-1, 0, 1])
        )
        if not self.levels[0] <= value <= self.levels[-1]:
            is_high = self._monotone.sign * (self.levels[0] - value) > 0
            return undefined(used), "above" if is_high else "below"
        if not root.is_steep:
            return undefined(used), "flat"
        # The delta method needs the derivative of `to_level`.
        derivative = value if self.between.low > 0 else float(self.between.to_level(1))
        mcse = root.error * derivative
        return Estimate(float(value), float(mcse), float(lower), float(upper), used), ""

    def fitted(self, levels: Floats) -> Floats:
        """Evaluate the fitted curve at some levels. It is reliable only near the root."""
        linked = np.polyval(
            self.root.coefficients[::-1], self.between.to_scale(levels) - self.root.x
        )
        return ndtr(linked + ndtri(self.target)) if self.is_share else linked + self.target

    def _link(self, means: Floats) -> Floats:
        """Transform means to the scale of the fit, on which the target is 0."""
        if not self.is_share:
            return means - self.target
        counts = self.points.counts
        return ndtri((means * counts + 0.5) / (counts + 1)) - ndtri(self.target)

    def _fit(self, u: Floats, start: Floats) -> _Quadratic:
        """Fit a quadratic in the distance `u` from the root at each roughness, and keep the best.

        `start` has the coefficients of the fit before.
        """
        means, variances, counts = self.points
        response, steepness = self._link(means), np.ones(u.size)
        if self.is_share:
            # One step of a probit regression, by weighted least squares on a working response.
            line, target = start[0] + start[1] * u, ndtri(self.target)
            half_way = np.clip((line + response) / 2 + target, -_FARTHEST_PROBIT, _FARTHEST_PROBIT)
            guess = np.where(np.abs(start[1] * u) < _NEAR_THE_ROOT, line + target, half_way)
            share, steepness = ndtr(guess), np.exp(-(guess**2) / 2) / math.sqrt(2 * math.pi)
            response = guess - target + (means - share) / steepness
            variances = share * (1 - share) / counts
        slope, design = abs(start[1]), np.vander(u, 3, increasing=True)
        # From here on, the first axis of each array is the roughness.
        rough = _ROUGHNESS[:, None]
        noise = variances / steepness**2 + (slope * _CUBIC_SD * rough**2 * np.abs(u) ** 3) ** 2
        precision = np.einsum("ia,ri,ib->rab", design, 1 / noise, design)
        bend = (slope * _SQUARE_SD * _ROUGHNESS) ** 2  # the prior variance of the quadratic term
        precision[:, 2, 2] += 1 / bend
        precision[:, 1, 1] += 1 / (_SLOPE_SD * slope) ** 2
        covariance = np.linalg.inv(precision)
        weights = covariance @ (design.T / noise[:, None, :])
        coefficients = weights @ response
        residuals = response - coefficients @ design.T
        misfit = (residuals**2 / noise).sum(axis=1) + coefficients[:, 2] ** 2 / bend
        deviance = (  # −2 log marginal likelihood, up to a constant
            misfit + np.log(noise).sum(axis=1) + np.log(bend) + np.linalg.slogdet(precision)[1]
        )
        best = int(np.argmin(deviance + _PENALTY * np.arange(_ROUGHNESS.size)))
        influence = weights[best, 0] / steepness
        return _Quadratic(coefficients[best], covariance[best], influence, float(_ROUGHNESS[best]))

    def _covariances(self, influence: Floats) -> float:
        """Estimate what the levels' sharing of data adds to the variance of the intercept."""
        terms = np.zeros((self.levels.size, max(map(len, self.seen.values()))))
        means, _, counts = self.points
        for row, level in enumerate(self.levels):
            values = self.seen[level]
            deviations = np.where(np.isfinite(values), values - means[row], 0)
            terms[row, : values.size] = deviations * influence[row] / counts[row]
        return float((terms.sum(axis=0) ** 2).sum() - (terms**2).sum())


def _rising(values: Floats, weights: Floats) -> Floats:
    """Fit an isotonic regression by pooling adjacent violators.

    SciPy has one, but it takes half a second to import.
    """
    pools: list[tuple[float, float, int]] = []  # the mean, weight and size of each
    for value, weight in zip(values.tolist(), weights.tolist(), strict=True):
        size = 1
        while pools and pools[-1][0] > value:
            before, its_weight, its_size = pools.pop()
            value = (value * weight + before * its_weight) / (weight + its_weight)
            weight, size = weight + its_weight, size + its_size
        pools.append((value, weight, size))
    return np.repeat([value for value, _, _ in pools], [size for _, _, size in pools])
