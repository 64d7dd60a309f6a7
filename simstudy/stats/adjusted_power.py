"""This module estimates a test's power at the critical value that gives it the nominal size."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.stats.estimate import Estimate, Floats, finite, replicates_worth, share, undefined


class Adjusted(NamedTuple):
    """This is a size-adjusted power, with the critical value behind it."""

    power: Estimate
    critical: float = math.nan  # the test rejects where p is strictly below it
    critical_error: float = math.nan  # the part of the MCSE that comes from the critical value


def adjusted_power(p: Floats, null_p: Floats, alpha: float) -> Adjusted:
    """Estimate the power at a critical value taken from the p-values under the null.

    Rejecting strictly below an order statistic keeps a discrete test within its size. The MCSE
    averages over the order statistics that the critical value could have been, with the weights
    that a bootstrap would give them.
    """
    from scipy.special import betainc  # slow to import, and most reports do without it

    p, null_p = np.sort(finite(p)[0]), np.sort(finite(null_p)[0])
    size, rank = null_p.size, math.floor(round(alpha * (null_p.size + 1), 9)) + 1
    if p.size < 2 or not 1 < rank <= size:
        return Adjusted(undefined(p.size))
    powers = np.searchsorted(p, null_p) / p.size
    weights = np.diff(betainc(rank, size + 1 - rank, np.arange(size + 1) / size))
    critical_error = math.sqrt(weights @ (powers - weights @ powers) ** 2)
    value = float(powers[rank - 1])
    if not 0 < value < 1 and critical_error < 0.5 / p.size:  # the critical value hardly matters
        return Adjusted(share(value, 0, p.size), float(null_p[rank - 1]), 0)
    mcse = math.hypot(critical_error, math.sqrt(value * (1 - value) / p.size))
    # Wilson's limits, at the number of replicates that would give a plain share this MCSE.
    limits = share(value, mcse, max(1, round(replicates_worth(value, mcse))))
    found = Estimate(value, mcse, limits.lower, limits.upper, p.size)
    return Adjusted(found, float(null_p[rank - 1]), critical_error)
