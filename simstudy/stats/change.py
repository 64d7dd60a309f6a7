"""This module gives the Monte Carlo error of the change in an estimate between two runs."""

import math

import numpy as np

from simstudy.stats.estimate import Z95, Quantile
from simstudy.stats.joint import JointError

ROUNDING = 1e-12  # a relative difference this small is an error of arithmetic
_PROBABILITIES = 41  # at which two samples are compared around a quantile


def change_mcse(old: JointError, new: JointError) -> float:
    """Give the MCSE of new − old, by subtracting the influence values of each replicate number.

    Two runs number their series of data sets in their own ways, so each run's are first added up.
    That is valid whichever series the runs share, since all that has one replicate number is
    independent of all that has another.
    """
    unpaired = math.hypot(old.mcse, new.mcse)
    if _hides_covariance(old) or _hides_covariance(new):
        return unpaired
    paired = (_by_replicate(new) - _by_replicate(old)).mcse
    return 0.0 if paired < ROUNDING * unpaired else paired


def least_quantile_mcse(old: Quantile, new: Quantile) -> float:
    """Give the SD of the gap between two samples' quantiles, within the 95% limits of this one.

    Influence values see only the rows that cross a quantile, and after a small edit none may.
    """
    probability, size = new.probability, min(old.replicates, new.replicates)
    reach = Z95 * math.sqrt(probability * (1 - probability) / size)
    near = np.linspace(probability - reach, probability + reach, _PROBABILITIES).clip(0, 1)
    spread = float(np.std(np.quantile(new.sample(), near) - np.quantile(old.sample(), near)))
    return 0.0 if spread < ROUNDING * max(abs(new.value), new.mcse) else spread


def share_mcse(paired: float, rows: int) -> float:
    """Widen the MCSE of a change in a share, as if one more row had switched each way.

    After a small edit no row may switch, which is not certainty that none can.
    """
    return math.hypot(paired, math.sqrt(2) / rows)


def _by_replicate(error: JointError) -> JointError:
    return sum((JointError({0: values}) for values in error.parts.values()), JointError({}))


def _hides_covariance(error: JointError) -> bool:
    """Whether an error only states its size, as that of a search's solution does."""
    return error.is_resampled and all(np.ptp(values) == 0 for values in error.parts.values())
