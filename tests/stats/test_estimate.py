"""The simple averages, and the slope."""

import numpy as np
import pytest
from scipy import stats

from simstudy.stats import estimate
from simstudy.stats.estimate import Grid
from simstudy.stats.slope import slope, slope_terms
from tests.support.made import (
    NAN,
    Z,
    close,
    events,
    floats,
    mean_of,
    near,
    no_value,
    numbers,
    share_of,
    skewed,
    wald,
    wilson,
)

X = skewed(1, 40)
GAPPY = floats(NAN, *X, np.inf)


@pytest.mark.parametrize("size", [2, 3, 40])
def test_a_mean_leaves_out_what_is_not_finite(size):
    found = estimate.mean(floats(NAN, *X[:size], np.inf))
    assert numbers(found) == mean_of(X[:size])
    assert not found.is_share
    assert found.tied == 0


def test_too_few_values_give_no_mcse():
    assert numbers(estimate.mean(floats(NAN))) == no_value(0)
    assert numbers(estimate.mean(floats(3))) == wald(3, NAN, 1)
    assert numbers(estimate.quantile(floats(NAN), 0.5)) == no_value(0)
    assert numbers(estimate.quantile(floats(3, NAN), 0.5)) == wald(3, NAN, 1)
    assert numbers(estimate.proportion(np.array([], bool))) == no_value(0)
    assert np.isnan(estimate.proportion(np.array([True])).mcse)


def test_what_is_infinite_is_undefined():
    assert numbers(estimate.estimate(np.inf, 1, 5)) == no_value(5)
    assert numbers(estimate.estimate(2, np.inf, 5)) == wald(2, NAN, 5)
    with np.errstate(over="ignore"):
        assert numbers(estimate.rms(floats(1, 2, 1e200))) == no_value(3)


def test_a_constant_has_its_own_value_and_no_error():
    assert numbers(estimate.mean(np.full(7, 0.1))) == (0.1, 0, 0.1, 0.1, 7)
    assert numbers(estimate.rms(np.zeros(7))) == (0, 0, 0, 0, 7)


@pytest.mark.parametrize(
    ("values", "grid"),
    [
        ((7, 2, 2.5, 2, 4), Grid(2, 0.5)),
        ((1, 9, 4, 9.25), Grid(1, 0.25)),
        ((3, 3), Grid(3, 1)),
        ((0.5, 0.5), None),
    ],
)
def test_a_mean_knows_the_least_step_between_its_values(values, grid):
    assert estimate.mean(floats(*values)).grid == grid


def test_the_least_step_is_found_where_two_pieces_of_a_large_cell_meet():
    assert estimate.mean(np.repeat([0, 3.0], [2**18, 2])).grid == Grid(0, 3)


def test_the_least_variance_on_a_grid_is_that_of_two_points():
    assert Grid(1, 3).least_variance(7.75) == close(np.var([7, 7, 7, 10]))


@pytest.mark.parametrize(("count", "size"), [(0, 200), (1, 2), (7, 30), (30, 30)])
def test_a_proportion_has_wilsons_limits(count, size):
    found = estimate.proportion(events(count, size) == 1)
    assert numbers(found) == share_of(events(count, size))
    assert found.is_share


def test_the_limits_of_all_or_none_touch_the_bound_exactly():
    for size in range(2, 40):
        assert (estimate.share(0, 0, size).lower, estimate.share(1, 0, size).upper) == (0, 1)


def test_a_binary_mean_is_a_share_until_it_is_told_otherwise():
    values = events(7, 30)
    found = estimate.mean(values, binary=True)
    assert numbers(found) == close((7 / 30, stats.sem(values), *wilson(7, 30), 30))
    plain = estimate.not_a_proportion(found)
    assert numbers(plain) == mean_of(values)
    assert (found.is_share, plain.is_share, plain.grid) == (True, False, Grid(0, 1))


def test_only_zeros_and_ones_are_binary():
    assert estimate.is_binary(floats(0, 1, NAN))
    assert not any(estimate.is_binary(floats(0, 1, other)) for other in (2, 0.5, -1))


def test_a_root_mean_square_by_the_delta_method():
    value = np.sqrt(np.mean(X**2))
    assert numbers(estimate.rms(GAPPY)) == wald(value, stats.sem(X**2) / (2 * value), 40)


@pytest.mark.parametrize("p", [0.25, 0.5, 0.75])
def test_a_quantile_of_an_even_sample_has_the_uniforms_standard_error(p):
    found = estimate.quantile(floats(NAN, *np.linspace(0, 3, 101)), p)
    assert numbers(found) == wald(3 * p, 3 * np.sqrt(p * (1 - p) / 101), 101)
    assert (found.probability, found.sample().size) == (p, 101)


def test_the_limits_of_a_quantile_stop_at_the_sample():
    assert Z * np.sqrt(1 / 8) > 0.5
    found = estimate.quantile(floats(2, 6), 0.5)
    assert numbers(found) == close((4, 4 * np.sqrt(1 / 8), 2, 6, 2))


def test_above_a_quantile_is_strict():
    assert estimate.above_quantile(floats(3, NAN, 1, 2), 0.5) == near([1, NAN, 0, 0])
    assert estimate.above_quantile(floats(NAN), 0.5) == near([NAN])


LEVELS = floats(10, 30, 200)


def _errors():
    values = (skewed(2, 25, 3) + skewed(3, 25, 1)) / LEVELS**0.5
    values[3, 0] = values[4, 0] = values[5, 2] = NAN
    return values


def _fitted_slope(values, power, weights=1):
    means = np.nansum(weights * values**power, 0) / (weights * np.isfinite(values)).sum(0)
    return np.polyfit(np.log(LEVELS), np.log(means) / power, 1)[0]


@pytest.mark.parametrize("power", [1, 2])
def test_a_slope_is_least_squares_with_a_jackknife(power):
    values = _errors()
    without = [_fitted_slope(np.delete(values, row, 0), power) for row in range(25)]
    value, mcse = _fitted_slope(values, power), np.sqrt(24 * np.var(without))
    found = slope(LEVELS, np.vstack([values, [NAN] * 3]), rms=power == 2)
    assert numbers(found) == close((value, mcse, *stats.t.interval(0.95, 22, value, mcse), 23))


@pytest.mark.parametrize("power", [1, 2])
def test_a_slopes_terms_are_its_derivatives_in_the_weights(power):
    values = _errors()
    terms = slope_terms(LEVELS, values, rms=power == 2)
    for place in [(0, 0), (3, 0), (7, 1), (9, 2)]:
        weights = np.ones(values.shape)
        weights[place] += 1e-6
        change = _fitted_slope(values, power, weights) - _fitted_slope(values, power)
        assert terms[place] == near(change / 1e-6, 1e-7)


def test_a_slope_needs_two_levels_with_values():
    assert numbers(slope(floats(10), np.ones((5, 1)), rms=False)) == no_value(5)
    assert numbers(slope(floats(1, 2), floats([1, NAN], [2, NAN]), rms=False)) == no_value(0)
    assert slope(floats(1, 2), floats([1, 8], [2, 16]), rms=False).value == close(3)


def test_a_quantile_that_is_the_largest_value_counts_the_rows_at_it():
    assert estimate.above_quantile(floats(1, 5, 5, 5), 0.5).tolist() == [0, 1, 1, 1]
