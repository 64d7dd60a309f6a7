"""This module computes the performance measures of Morris, White and Crowther (2019).

They have the names that rsimsum uses. Each uses the replicates that have what it needs, so a
missing SE does not drop its estimate.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simstudy.stats.estimate import (
    Estimate,
    Floats,
    estimate,
    finite,
    infinite,
    mean_square,
    plain_mean,
    proportion,
    quantile,
    rms,
    root,
    standard_error,
    undefined,
)


@dataclass(frozen=True)
class PointEstimates:
    """This holds one cell's estimates and their true values, with NaN for missing values."""

    estimate: Floats
    truth: Floats

    @cached_property
    def error(self) -> Floats:
        return self.estimate - self.truth

    @cached_property
    def truth_varies(self) -> bool:
        (known,) = finite(self.truth)
        return bool(known.size and known.min() < known.max())

    @property
    def centred(self) -> Floats:
        """The values whose SD is the empirical SE: estimates, or errors if the truth varies."""
        return self.error if self.truth_varies else self.estimate


@dataclass(frozen=True)
class Sample(PointEstimates):
    """A sample adds the other columns that the cell's measures need."""

    se: Floats
    lower: Floats
    upper: Floats
    p: Floats | None
    level: float = 0.95
    robust: bool = True
    pair: tuple[Floats, Floats] | None = None  # `centred`, and the baseline's, where both have rows
    null: float = 0.0  # what `power` tests

    @cached_property
    def has_interval(self) -> NDArray[np.bool_]:
        """Whether each replicate has an interval. A limit may be infinite, as if one-sided."""
        return ~np.isnan(self.lower) & ~np.isnan(self.upper)


def wald_limits(
    estimates: Floats, se: Floats, df: Floats | None, level: float
) -> tuple[Floats, Floats]:
    """Compute Wald intervals, with t quantiles if `df` is given and otherwise normal ones."""
    from scipy.special import ndtri, stdtrit  # slow to import, and most reports do without it

    if df is None:
        critical = ndtri((1 + level) / 2)
    else:
        distinct, which = np.unique(df, return_inverse=True)
        critical = stdtrit(distinct, (1 + level) / 2)[which]
    return estimates - critical * se, estimates + critical * se


def bias(sample: Sample) -> Estimate:
    return plain_mean(sample.error)


def rbias(sample: Sample) -> Estimate:
    """Estimate the relative bias: the mean of each error over its true value."""
    return plain_mean(sample.error / sample.truth)


def empse(sample: Sample) -> Estimate:
    return empirical_se(sample.centred, robust=sample.robust)


def var(sample: Sample) -> Estimate:
    spread = empse(sample)
    return estimate(spread.value**2, 2 * spread.value * spread.mcse, spread.replicates)


def median_bias(sample: Sample) -> Estimate:
    return quantile(sample.error, 0.5)


def mae(sample: Sample) -> Estimate:
    return plain_mean(np.abs(sample.error))


def mse(sample: Sample) -> Estimate:
    return mean_square(sample.error)


def rmse(sample: Sample) -> Estimate:
    return root(mse(sample))


def modelse(sample: Sample) -> Estimate:
    """Estimate the model SE: the root mean square of the SEs that the method reports."""
    return rms(sample.se)


def _holds(sample: Sample, target: Floats | float) -> Floats:
    """For each replicate, 1 if its interval holds the target, 0 if not, and NaN if it has none."""
    holds = (sample.lower <= target) & (target <= sample.upper)
    return np.where(sample.has_interval & np.isfinite(target), holds, np.nan)


def covered(sample: Sample) -> Floats:
    return _holds(sample, sample.truth)


def covered_without_bias(sample: Sample) -> Floats:
    """Mark the intervals that cover the truth plus the bias, for bias-eliminated coverage."""
    if sample.truth_varies:
        return _holds(sample, sample.truth + bias(sample).value)
    return _holds(sample, plain_mean(sample.estimate).value)


def rejected(sample: Sample) -> Floats:
    """Mark the replicates that reject: by the p-value, or else if the interval excludes `null`."""
    if sample.p is None:
        return 1 - _holds(sample, sample.null)
    return np.where(np.isfinite(sample.p), sample.p <= round(1 - sample.level, 12), np.nan)


def share_of(events: Floats) -> Estimate:
    """Estimate the proportion of 1s among the values that are not missing."""
    return proportion(finite(events)[0] == 1)


def cover(sample: Sample) -> Estimate:
    return share_of(covered(sample))


def becover(sample: Sample) -> Estimate:
    return share_of(covered_without_bias(sample))


def power(sample: Sample) -> Estimate:
    return share_of(rejected(sample))


def widths(sample: Sample) -> Floats:
    """Give each interval's length. Limits of ∞ to −∞ stand for an empty set, of length 0."""
    lengths = sample.upper - sample.lower
    return np.where(np.isneginf(lengths), 0, lengths)


def width(sample: Sample) -> Estimate:
    """Estimate the mean width, which one unbounded interval makes infinite."""
    lengths = widths(sample)
    if unbounded := int(np.isinf(lengths).sum()):
        intervals = int((~np.isnan(lengths)).sum())
        return infinite(unbounded / intervals, intervals)
    return plain_mean(lengths)


def _squared_deviations(values: Floats) -> Floats:
    shifted = values - values[0]  # so that a constant gives exactly 0
    return (shifted - shifted.mean()) ** 2


def empirical_se(values: Floats, *, robust: bool) -> Estimate:
    """Estimate the SD of the values. Its MCSE assumes that they are normal, unless `robust`."""
    (values,) = finite(values)
    if values.size < 2:
        return undefined(values.size)
    squares = _squared_deviations(values)
    spread = math.sqrt(squares.sum() / (values.size - 1))
    if robust and values.size == 2:  # two deviations are always equal, which shows no certainty
        return estimate(spread, math.nan, 2)
    if robust and spread:
        return estimate(spread, standard_error(squares) / (2 * spread), values.size)
    return estimate(spread, spread / math.sqrt(2 * (values.size - 1)), values.size)


def _log_ratio_terms(top: Floats, bottom: Floats) -> Floats:
    """Compute each row's influence on log(mean(top) / mean(bottom)). Either may have NaNs."""
    influence = np.where(np.isfinite(top) | np.isfinite(bottom), 0, np.nan)
    for sign, terms in ((1, top), (-1, bottom)):
        if (present := np.isfinite(terms)).any():
            influence[present] += (
                sign * (terms[present] / terms[present].mean() - 1) / present.sum()
            )
    return influence


def _log_ratio_error(top: Floats, bottom: Floats) -> float:
    """Compute the MCSE of log(mean(top) / mean(bottom)) by the delta method."""
    (influence,) = finite(_log_ratio_terms(top, bottom))
    return math.sqrt(influence @ influence * influence.size / (influence.size - 1))


def _variance_terms(values: Floats) -> Floats:
    terms = np.full(values.size, np.nan)
    if (present := np.isfinite(values)).any():
        terms[present] = _squared_deviations(values[present])
    return terms


def deviations(sample: Sample) -> Floats:
    """Each replicate's squared deviation from the mean."""
    return _variance_terms(sample.centred)


def relerror_terms(sample: Sample) -> Floats:
    return _log_ratio_terms(sample.se**2, deviations(sample))


def relprec_terms(sample: Sample) -> Floats:
    assert sample.pair
    both = np.isfinite(sample.pair[0]) & np.isfinite(sample.pair[1])
    of_method, of_baseline = (_variance_terms(np.where(both, side, np.nan)) for side in sample.pair)
    return _log_ratio_terms(of_baseline, of_method)


def relerror(sample: Sample) -> Estimate:
    """Estimate the relative error of the model SE: 100 (model SE / empirical SE − 1)."""
    model, empirical = modelse(sample), empse(sample)
    replicates = min(model.replicates, empirical.replicates)
    if not (empirical.value > 0 and model.value > 0):
        return undefined(replicates)
    ratio = model.value / empirical.value
    if sample.robust:
        relative = _log_ratio_error(sample.se**2, _variance_terms(sample.centred)) / 2
    else:
        relative = math.hypot(model.mcse / model.value, empirical.mcse / empirical.value)
    return estimate(100 * (ratio - 1), 100 * ratio * relative, replicates)


def relprec(sample: Sample) -> Estimate:
    """Estimate the gain in precision over the baseline, from the replicates that both have.

    It is 100 ((E_baseline / E)² − 1), where E is the empirical SE.
    """
    assert sample.pair
    values, baseline = finite(*sample.pair)
    if values.size < 2:
        return undefined(values.size)
    of_method, of_baseline = _squared_deviations(values), _squared_deviations(baseline)
    if not (of_method.any() and of_baseline.any()):
        return undefined(values.size)
    ratio = of_baseline.sum() / of_method.sum()
    if np.array_equal(values, baseline):
        relative = 0.0
    elif sample.robust:
        relative = _log_ratio_error(of_baseline, of_method)
    else:
        correlation = np.corrcoef(values, baseline)[0, 1]
        relative = 2 * math.sqrt((1 - correlation**2) / (values.size - 1))
    return estimate(100 * (ratio - 1), 100 * ratio * relative, values.size)
