"""Joint errors, and the one-sided tests that use them."""

import numpy as np
import pytest
from scipy import stats

from simstudy.stats import one_sided
from simstudy.stats.joint import JointError, bootstrapped
from tests.support.made import NAN, close, events, floats, near, normal, skewed, with_mean

X = skewed(1, 50)
Y = X + normal(2, 50)
UNKNOWN = close((1, 1, NAN))


def _error(values, series=0):
    mcse = stats.sem(values[np.isfinite(values)])
    return JointError.of_terms(series, np.arange(1, values.size + 1), values, mcse)


def test_errors_combine_as_the_samples_do():
    assert (_error(X) - _error(Y)).mcse == close(stats.sem(X - Y))
    assert (_error(X) * 3 + _error(Y)).mcse == close(stats.sem(3 * X + Y))
    assert (_error(X) - _error(Y, 1)).mcse == close(np.hypot(stats.sem(X), stats.sem(Y)))


def test_errors_covary_only_through_the_replicates_that_both_have():
    first, second = floats(*X[:25], *[NAN] * 25), floats(*[NAN] * 25, *Y[25:])
    apart = np.hypot(stats.sem(X[:25]), stats.sem(Y[25:]))
    assert (_error(first) + _error(second)).mcse == close(apart)
    assert (_error(X[:25]) + _error(Y)).mcse == close((_error(Y) + _error(first)).mcse)


def test_the_skewness_of_a_mean():
    assert _error(X).skewness == close(stats.skew(X) / np.sqrt(50))
    assert (_error(X) - _error(Y)).skewness == close(stats.skew(X - Y) / np.sqrt(50))
    assert _error(np.ones(5)).skewness == 0


def test_equal_or_tiny_terms_keep_the_mcse_that_they_are_given():
    assert JointError.of_terms(0, np.arange(4), np.ones(4), 0.3).mcse == close(0.3)
    assert JointError.of_terms(0, np.arange(50), X * 1e-200, 0.3).mcse == close(0.3)
    assert JointError.of_terms(0, np.arange(0), np.ones(0), 0.3).mcse == 0


def test_resamples_combine_but_show_no_skewness():
    first, second = (JointError.of_resamples(0, floats(NAN, *own), own.std()) for own in (X, Y))
    assert (first - second).mcse == close((X - Y).std())
    assert (first * 2).skewness == (first + _error(X)).skewness == 0


def test_the_bootstrap_of_a_mean_is_near_its_standard_error():
    found = bootstrapped(lambda at: X[at].mean(), np.arange(1, 51), 50)
    assert (found.value, found.replicates, len(found.draws)) == close((X.mean(), 50, 200))
    assert found.mcse == close(np.std(found.draws, ddof=1))
    assert found.mcse == close(stats.sem(X), 0.15)


def test_cells_get_the_same_resamples_whichever_rows_they_lack():
    whole, numbers = np.arange(1, 5), np.array([1, 3])
    lacking = bootstrapped(lambda at: numbers[at].sum(), numbers, 4).draws
    odd = bootstrapped(lambda at: (whole * (whole % 2))[at].sum() or NAN, whole, 4)
    assert lacking == close(odd.draws)
    assert odd.mcse == close(np.nanstd(lacking, ddof=1))
    assert set(bootstrapped(len, whole, 4).draws) == {4}


def test_the_bootstrap_of_too_few_rows():
    empty = bootstrapped(len, np.arange(0), 5)
    assert (*empty[:3], *empty.draws) == close((NAN, NAN, 0, *[NAN] * 200))
    assert bootstrapped(len, np.array([2]), 5)[:3] == close((1, NAN, 1))
    assert bootstrapped(len, np.array([1, 2]), 2)[:3] == (2, 0, 2)


@pytest.mark.parametrize("mean", [0.3, -0.2])
def test_a_symmetric_gap_takes_the_t_test(mean):
    values = with_mean(mean, 0.1, 10)
    above, below = (stats.ttest_1samp(values, 0, alternative=way) for way in ("greater", "less"))
    found = one_sided.of_gap(mean, _error(values), 10)
    assert found == close((above.pvalue, below.pvalue, above.statistic))
    assert found.reversed() == close((below.pvalue, above.pvalue, -above.statistic))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_gap_needs_halls_correction_too(sign):
    s, gamma = -0.3, stats.skew(X)  # Hall (1992), with S the gap in standard deviations
    hall = np.sqrt(50) * (s + gamma * s**2 / 3 + gamma**2 * s**3 / 27 + gamma / (6 * 50))
    t = np.sqrt(50) * s
    found = one_sided.of_gap(sign * s * X.std(ddof=1), _error(sign * X), 50)
    expected = (stats.t.sf(t, 49), stats.t.cdf(hall, 49), t)
    assert (found if sign > 0 else found.reversed()) == close(expected)


def test_gaps_with_no_error_or_too_little_to_go_on():
    exact = _error(np.ones(20))
    assert one_sided.of_gap(0.5, exact, 20) == (0, 1, np.inf)
    assert one_sided.of_gap(-0.5, exact, 20) == (1, 0, -np.inf)
    assert one_sided.of_gap(0, _error(X), 20) == (1, 1, 0)
    assert one_sided.of_gap(1, exact, 20, 0.5).z == 2
    assert one_sided.of_gap(1e300, _error(X), 50)[:2] == near((0, 1))
    assert one_sided.of_gap(-1e300, _error(X), 50)[:2] == near((1, 0))
    for test in (one_sided.of_gap, one_sided.of_two_shares):
        assert test(1, _error(X), 9) == UNKNOWN
        assert test(NAN, _error(X), 50) == UNKNOWN


def test_rounding_is_no_gap():
    assert one_sided.gap_between(0.1 + 0.2, 0.3) == 0
    assert one_sided.gap_between(1, 1 + 1e-8) == close(-1e-8, 1e-6)


@pytest.mark.parametrize("count", [0, 3, 14, 20])
def test_a_share_takes_the_exact_binomial_test(count):
    sides = [stats.binomtest(count, 20, 0.3, alternative=way).pvalue for way in ("greater", "less")]
    z = (count - 6) / stats.binom.std(20, 0.3)
    assert one_sided.of_share(count / 20, 20, 0.3) == close((*sides, z))


def test_a_share_against_a_bound():
    assert one_sided.of_share(0.1, 20, 0) == (0, 1, np.inf)
    assert one_sided.of_share(0.9, 20, 1) == (1, 0, -np.inf)
    assert one_sided.of_share(1, 20, 1) == (1, 1, 0)
    assert one_sided.of_share(0.5, 0, 0.3) == UNKNOWN
    assert one_sided.of_share(NAN, 20, 0.3) == UNKNOWN


@pytest.mark.parametrize(("wins", "losses", "size"), [(12, 3, 100), (5, 1, 10)])
def test_two_shares_take_mcnemars_test_with_its_correction(wins, losses, size):
    differences = events(wins, size) - events(losses, size)[::-1]
    error = JointError.of_terms(0, np.arange(size), differences, stats.sem(differences, ddof=0))
    lead, sd = wins - losses, np.sqrt(wins + losses)
    expected = stats.norm.sf((lead - 1) / sd), stats.norm.cdf((lead + 1) / sd), lead / sd
    assert one_sided.of_two_shares(lead / size, error, size) == close(expected)
    assert one_sided.of_two_shares(0, error, size) == (1, 1, 0)


def test_estimates_with_under_five_resamples_move_as_one():
    first, second = (JointError.of_resamples(0, floats(*own[:4], NAN), 3) for own in (X, Y))
    assert ((first + second).mcse, first.skewness) == close((6, 0))
    first, second = (JointError.of_resamples(0, own[:5], own[:5].std()) for own in (X, Y))
    assert (first + second).mcse == close((X + Y)[:5].std())
