"""This module estimates a rate of convergence: the slope of log average on log level."""

import math

import numpy as np

from simstudy.stats.estimate import Estimate, Floats, estimate, undefined


def slope_terms(levels: Floats, values: Floats, *, rms: bool) -> Floats:
    """Compute each replicate's influence on the slope, at each level.

    The arguments are those of `slope`.
    """
    power = 2 if rms else 1
    terms, centred = values**power, np.log(levels) - np.log(levels).mean()
    present = np.isfinite(terms)
    totals = np.where(present, terms, 0).sum(axis=0)
    shares = np.where(present, terms / totals - 1 / present.sum(axis=0), 0)
    return shares * centred / (centred @ centred) / power


def slope(levels: Floats, values: Floats, *, rms: bool) -> Estimate:
    """Estimate the least-squares slope of the log mean, or log RMS, on the log level.

    `values` has a row for each replicate and a column for each level, with NaN in gaps. Levels may
    share draws, so the MCSE is a jackknife that leaves out whole replicates. The count of
    replicates is that of the level with fewest.
    """
    from scipy.special import stdtrit  # slow to import, and most reports do without it

    present = np.isfinite(values)
    used = present.any(axis=1)
    present, replicates, fewest = present[used], int(used.sum()), int(present.sum(axis=0).min())
    if levels.size < 2 or not fewest:
        return undefined(fewest)
    power = 2 if rms else 1
    terms = np.where(present, values[used], 0) ** power
    centred = np.log(levels) - np.log(levels).mean()
    contrast = centred / (centred @ centred) / power
    totals, counts = terms.sum(axis=0), present.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = np.log(totals / counts) @ contrast
        without = np.log((totals - terms) / (counts - present)) @ contrast
        mcse = math.sqrt((replicates - 1) * np.var(without - without[0]))
    return estimate(value, mcse, fewest, float(stdtrit(fewest - 1, 0.975)))
