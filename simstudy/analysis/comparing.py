"""Test one reported value against a number, or against another value, as suits its measure."""

import math

from simstudy.analysis.estimator import Measured
from simstudy.stats import one_sided
from simstudy.stats.estimate import Quantile, replicates_worth
from simstudy.stats.joint import JointError
from simstudy.stats.measures import MEASURES
from simstudy.stats.one_sided import Sides


def against_number(one: Measured, number: float) -> Sides:
    """Test whether an estimate is above, or below, a fixed number."""
    found = one.estimate
    if one.is_share:
        is_counted = (found.is_share and not found.tied) or not found.mcse > 0
        effective_size = (
            found.replicates if is_counted else replicates_worth(found.value, found.mcse)
        )
        return one_sided.of_share(found.value, effective_size, number)
    if isinstance(found, Quantile):  # by the replicates on each side, which suits discrete outputs
        sample, size = found.sample(), found.replicates
        above = one_sided.of_share(float((sample > number).mean()), size, 1 - found.probability)
        below = one_sided.of_share(float((sample < number).mean()), size, found.probability)
        return Sides(above.above, below.above, max(above.z, 0) - max(below.z, 0))
    if math.isnan(found.value + found.mcse):
        return one_sided.UNKNOWN
    value, error = _on_test_scale(one)
    if one.is_ratio and number > 0 and value > 0:
        return one_sided.of_gap(
            one_sided.gap_between(math.log(value), math.log(number)),
            error * (1 / value),
            found.replicates,
        )
    # Seeing no rare event is not certainty that there is none.
    least = math.sqrt(found.grid.least_variance(number) / found.replicates) if found.grid else 0
    bound = number * abs(number) if _is_a_root(one) else number
    return one_sided.of_gap(one_sided.gap_between(value, bound), error, found.replicates, least)


def against_value(one: Measured, other: Measured) -> Sides:
    """Test whether one estimate is above, or below, another, paired where they share data."""
    if math.isnan(one.estimate.mcse + other.estimate.mcse):
        return one_sided.UNKNOWN
    (first, own), (second, theirs) = _on_test_scale(one), _on_test_scale(other)
    test = one_sided.of_two_shares if one.is_share and other.is_share else one_sided.of_gap
    return test(one_sided.gap_between(first, second), own - theirs, replicates_behind(one, other))


def replicates_behind(*values: Measured) -> int:
    return min(one.estimate.replicates for one in values)


def _is_a_root(one: Measured) -> bool:
    return one.measure in MEASURES and MEASURES[one.measure].is_root


def _on_test_scale(one: Measured) -> tuple[float, JointError]:
    """Give the value and error to test. A root such as the RMSE is squared, to make it a mean."""
    value, error = one.estimate.value, one.error()
    return (value * value, error * (2 * value)) if _is_a_root(one) else (value, error)
