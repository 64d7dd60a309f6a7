"""This module estimates a test's power at the critical value that gives it the nominal size."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.stats.estimate import Estimate, Floats, finite, replicates_worth, share, undefined


class Adjusted(NamedTuple):
    """This is a size-adjusted power, with the critical value behind it."""

    power: Estimate
    critical: float = math.nan  # the test rejects where p is strictly below it
    at_critical: float = 0.0  # the chance that it rejects where p equals it
    critical_error: float = math.nan  # the part of the MCSE that comes from the critical value

    def rejections(self, p: Floats) -> Floats:
        """Give the chance that the test rejects at each p-value, or NaN for a missing one."""
        chances = np.where(p == self.critical, self.at_critical, p < self.critical)
        return np.where(np.isfinite(p), chances, np.nan)


def adjusted_power(p: Floats, null_p: Floats, alpha: float) -> Adjusted:
    """Estimate the power of the test that rejects k = ⌊α(R₀ + 1)⌋ of the R₀ null p-values.

    Where null p-values tie at the critical value, it rejects there with the chance that makes up
    k, as a randomised test does. The MCSE averages over the order statistics that the critical
    value could have been, with the weights that a bootstrap would give them.
    """
    from scipy.special import betainc  # slow to import, and most reports do without it

    p, null_p = np.sort(finite(p)[0]), np.sort(finite(null_p)[0])
    size, k = null_p.size, math.floor(round(alpha * (null_p.size + 1), 9))
    if p.size < 2 or not 0 < k < size:
        return Adjusted(undefined(p.size))
    # Each array has an element for every k that there might have been.
    null_below, null_tied = _below_and_tied(null_p, null_p)
    below, tied = _below_and_tied(p, null_p)
    chances = (np.arange(size) - null_below) / null_tied
    powers = (below + chances * tied) / p.size
    value = float(powers[k])
    test = Adjusted(undefined(), float(null_p[k]), float(chances[k]))
    # The chance that each null p-value is the (k + 1)th smallest of a bootstrap resample.
    weights = np.diff(betainc(k + 1, size - k, np.arange(size + 1) / size))
    # Rejecting a part of each tied value varies less than rejecting all or none of it.
    steadiness = test.rejections(null_p).var() / (k / size * (1 - k / size))
    critical_error = math.sqrt(steadiness * weights @ (powers - weights @ powers) ** 2)
    if not 0 < value < 1 and critical_error < 0.5 / p.size:  # the critical value hardly matters
        return test._replace(power=share(value, 0, p.size), critical_error=0)
    mcse = math.hypot(critical_error, math.sqrt(test.rejections(p).var() / p.size))
    # Wilson's limits, at the number of replicates that would give a plain share this MCSE.
    limits = share(value, mcse, max(1, round(replicates_worth(value, mcse))) if mcse else p.size)
    found = Estimate(value, mcse, limits.lower, limits.upper, p.size)
    return test._replace(power=found, critical_error=critical_error)


def _below_and_tied(ordered: Floats, cuts: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Count the ordered values that are below each cut, and those that equal it."""
    below = np.searchsorted(ordered, cuts)
    return below, np.searchsorted(ordered, cuts, side="right") - below
