"""Test whether intervals miss, or a test rejects a true null, much more often than they should."""

from typing import NamedTuple

from simstudy.stats import one_sided
from simstudy.stats.agreement import ALPHA
from simstudy.stats.estimate import Floats
from simstudy.stats.estimator_measures import share_of

TOLERATED = 1.5  # times the nominal rate of errors, such as 7.5% for 5%


class ErrorRate(NamedTuple):
    """This is how often a method errs, with the exact p-value for a rate above the tolerated."""

    rate: float
    p: float

    @property
    def is_too_high(self) -> bool:
        return self.p <= ALPHA


def error_rate(errors: Floats, nominal: float) -> ErrorRate | None:
    """Estimate the rate from 1s for errors and 0s for the rest, or give None if all are NaN."""
    found = share_of(errors)
    if not found.replicates:
        return None
    test = one_sided.of_share(found.value, found.replicates, TOLERATED * nominal)
    return ErrorRate(found.value, test.above)
