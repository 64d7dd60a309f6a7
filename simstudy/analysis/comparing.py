"""Test one reported value against a number, or against another value, as suits its measure."""

import math

from simstudy.analysis.estimator import Measured
from simstudy.stats import one_sided
from simstudy.stats.estimate import Quantile, replicates_worth, rescaled
from simstudy.stats.joint import JointError
from simstudy.stats.measures import MEASURES
from simstudy.stats.one_sided import Sides


def against_number(measured: Measured, number: float) -> Sides:
    """Test whether an estimate is above, or below, a fixed number."""
    found = measured.estimate
    if any(value.estimate.unbounded for value in (measured, *measured.parts)):
        return one_sided.of_certain_gap(found.value - number, found.replicates)
    is_quotient = measured.is_ratio and measured.parts[0] is not measured.parts[1]
    if is_quotient and number > 0 and (tied := _tied_quantiles(*measured.parts)):
        return one_sided.of_tied_quantiles(tied[0], rescaled(tied[1], number))
    if measured.is_share:
        # An average of shares, or a win rate with ties, is no count of events. It is tested as the
        # count that would have its MCSE.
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
    value, error = _on_test_scale(measured)
    if measured.is_ratio and number > 0 and value > 0:  # on the log scale
        return one_sided.of_gap(
            one_sided.gap_between(math.log(value), math.log(number)),
            error * (1 / value),
            found.replicates,
        )
    # Seeing no rare event is not certainty that there is none.
    least = math.sqrt(found.grid.least_variance(number) / found.replicates) if found.grid else 0
    bound = number * abs(number) if _is_a_root(measured) else number  # squared, with its sign
    return one_sided.of_gap(one_sided.gap_between(value, bound), error, found.replicates, least)


def against_value(measured: Measured, other: Measured) -> Sides:
    """Test whether one estimate is above, or below, another, paired where they share data."""
    if measured.estimate.unbounded or other.estimate.unbounded:
        gap = measured.estimate.value - other.estimate.value
        return one_sided.of_certain_gap(gap, replicates_behind(measured, other))
    if tied := _tied_quantiles(measured, other):
        return one_sided.of_tied_quantiles(*tied)
    if math.isnan(measured.estimate.mcse + other.estimate.mcse):
        return one_sided.UNKNOWN
    first, error = _on_test_scale(measured)
    second, other_error = _on_test_scale(other)
    test = one_sided.of_two_shares if measured.is_share and other.is_share else one_sided.of_gap
    gap = one_sided.gap_between(first, second)
    return test(gap, error - other_error, replicates_behind(measured, other))


def nearer_to(nominal: float, measured: Measured, other: Measured) -> Sides:
    """Test whether one estimate is nearer than another to a nominal value ("above"), or farther.

    With signed distances a and b from it, |a| < |b| just when b − a and b + a have one sign. A test
    on the absolute values would often drop an unbiased method.
    """
    difference = against_value(other, measured)
    if tied := _tied_quantiles(other, measured):
        total = one_sided.of_tied_quantiles(tied[0], rescaled(tied[1], -1, 2 * nominal))
    else:
        gap = one_sided.gap_between(measured.estimate.value + other.estimate.value, 2 * nominal)
        total = one_sided.of_gap(
            gap, measured.error() + other.error(), replicates_behind(measured, other)
        )
    # Both of two tests must pass, so each pair has the larger p. Either pair will do, which the
    # factor of 2 pays for.
    same_sign = min(max(difference.above, total.above), max(difference.below, total.below))
    opposite = min(max(difference.above, total.below), max(difference.below, total.above))
    z = math.copysign(min(abs(difference.z), abs(total.z)), difference.z * total.z)
    return Sides(min(1.0, 2 * same_sign), min(1.0, 2 * opposite), z)


def _tied_quantiles(measured: Measured, other: Measured) -> tuple[Quantile, Quantile] | None:
    """Give the two estimates if they are quantiles, and ties make either's MCSE unfit to test."""
    first, second = measured.estimate, other.estimate
    if not (isinstance(first, Quantile) and isinstance(second, Quantile)):
        return None
    return (first, second) if first.has_ties or second.has_ties else None


def replicates_behind(*values: Measured) -> int:
    return min(measured.estimate.replicates for measured in values)


def _is_a_root(measured: Measured) -> bool:
    return measured.measure in MEASURES and MEASURES[measured.measure].is_root


def _on_test_scale(measured: Measured) -> tuple[float, JointError]:
    """Give the value and error to test. A root such as the RMSE is squared, to make it a mean."""
    value, error = measured.estimate.value, measured.error()
    return (value * value, error * (2 * value)) if _is_a_root(measured) else (value, error)
