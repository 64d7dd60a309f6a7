"""One measured value against a published or exact one, and Holm's procedure."""

from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats

from simstudy.stats.agreement import Stated, compare, holm_rejects
from simstudy.stats.estimate import estimate, mean, proportion, quantile
from simstudy.stats.pairs import Pairs, win_rate
from tests.support.made import NAN, close, events, floats


def _compared(measured, *claim, **more):
    return astuple(compare(measured, Stated(*claim), **more))


def _normal(z):
    return close((z, 2 * stats.norm.sf(abs(z))))


def _student(z, df):
    return close((z, 2 * stats.t.sf(abs(z), df)))


def _share(count, size):
    return proportion(events(count, size) == 1)


def test_holms_procedure_is_statsmodels():
    from statsmodels.stats.multitest import multipletests

    p = [0.004, 0.0019, 0.0024, 0.5, 0.0045]
    assert holm_rejects(p) == multipletests(p, 0.01, "holm")[0].tolist()


@pytest.mark.parametrize(
    ("p", "rejected"),
    [
        ([], []),
        ([0.01], [True]),
        ([0.0101], [False]),
        ([0.009, 0.004], [True, True]),  # which Bonferroni's would not both reject
        ([0.006, 0.007], [False, False]),  # which Hochberg's would
        ([0.5, 0.003, 0.006], [False, True, False]),
    ],
)
def test_holms_procedure_steps_down(p, rejected):
    assert holm_rejects(p) == rejected


def test_a_published_value_has_an_error_of_its_own():
    assert _compared(estimate(5.4, 0.2, 100), 5) == _normal(2)
    assert _compared(estimate(4.6, 0.2, 100), 5, 50) == _normal(-2 / np.sqrt(1 + 100 / 50))


def test_rounding_comes_off_the_gap():
    assert _compared(estimate(5.4, 0.2, 100), 5, None, 0.1) == _normal(1.5)
    assert _compared(estimate(4.6, 0.2, 100), 5, None, 0.1) == _normal(-1.5)
    assert _compared(estimate(5.05, 0.001, 100), 5, None, 0.1) == (0, 1)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_a_large_gap_gets_t_tails_at_any_scale(scale):
    assert _compared(estimate(5.8 * scale, 0.2 * scale, 10), 5 * scale) == _student(4, 9)


def test_under_ten_replicates_only_chebyshevs_bound_is_trusted():
    assert _compared(estimate(5.8, 0.2, 9), 5) == close((4, 1 / 16))
    assert _compared(estimate(0.01, 0.2, 9), 1, is_spread=True)[1] == 1


def test_only_a_spread_that_falls_short_is_judged_on_the_log_scale():
    t = np.log(1 / 0.5) / (0.1 / 0.5)
    assert _compared(estimate(0.5, 0.1, 30), 1, is_spread=True) == close(
        (-5, 2 * stats.t.sf(t, 29))
    )
    assert _compared(estimate(0.5, 0.1, 30), 1) == _student(-5, 29)
    assert _compared(estimate(1.5, 0.1, 30), 1, is_spread=True) == _student(5, 29)
    assert _compared(estimate(0, 0.2, 30), 1, is_spread=True) == _student(-5, 29)


@pytest.mark.parametrize("measured", [(NAN, 1, 50), (1, NAN, 50), (2, NAN, 50), (1, 0, 9)])
def test_nothing_to_judge_by(measured):
    assert _compared(estimate(*measured), 2) == close((NAN, NAN))


@pytest.mark.parametrize(
    ("constant", "typed", "agrees"),
    [
        (1 / 3, 0.333, True),
        (1 / 3, 0.33, False),
        (-1 / 3, -0.3333, True),
        (0.33345, 0.3333, False),
        (100.4, 100, True),
        (101, 100, False),
    ],
)
def test_a_constant_need_match_only_the_digits_typed(constant, typed, agrees):
    expected = (0, 1) if agrees else (np.copysign(np.inf, constant - typed), 0)
    assert _compared(estimate(constant, 0, 10), typed) == expected


def test_only_a_constant_against_an_exact_value_is_excused_its_digits():
    assert _compared(estimate(0.3334, 0.0002, 50), 0.333) == _normal(2)
    assert _compared(estimate(0.3334, 0, 50), 0.333, 50) == (np.inf, 0)
    assert _compared(estimate(0.1 + 0.2, 0, 50), 0.3, 50) == (0, 1)


def test_seeing_no_rare_event_is_not_certainty():
    none = mean(np.zeros(100))
    assert _compared(none, 0.02) == _normal(-0.02 / np.sqrt(0.02 * 0.98 / 100))
    pooled = 6 / 400
    error = np.sqrt(pooled * (1 - pooled) * (1 / 100 + 1 / 300))
    assert _compared(none, 0.02, 300) == _normal(-0.02 / error)


def test_a_share_takes_the_score_test():
    assert _compared(_share(45, 100), 0.5) == _normal(-1)
    chi2 = stats.chi2_contingency([[45, 55], [110, 90]], correction=False).statistic
    assert _compared(_share(45, 100), 0.55, 200) == _normal(-np.sqrt(chi2))
    assert _compared(_share(1, 1), 0.5) == _normal(1)


@pytest.mark.parametrize(("count", "chance", "side"), [(4, 0.01, "greater"), (46, 0.99, "less")])
def test_a_rare_share_takes_the_exact_test(count, chance, side):
    exact = stats.binomtest(count, 50, chance, alternative=side).pvalue
    z = (count - 50 * chance) / stats.binom.std(50, chance)
    assert _compared(_share(count, 50), chance) == close((z, 2 * exact))
    other = round(chance * 200)
    table = [[count, 50 - count], [other, 200 - other]]
    z = np.copysign(np.sqrt(stats.chi2_contingency(table, correction=False).statistic), z)
    fisher = stats.fisher_exact(table, side).pvalue
    assert _compared(_share(count, 50), chance, 200) == close((z, 2 * fisher))


def test_a_share_against_its_bounds_and_beyond():
    assert _compared(_share(1, 50), 0) == (np.inf, 0)
    assert _compared(_share(49, 50), 1) == (-np.inf, 0)
    assert _compared(_share(25, 100), 1.5)[0] == close(-1.25 / np.sqrt(0.25 * 0.75 / 100))


def test_a_win_rate_against_a_half_is_mcnemars_test():
    found = win_rate(Pairs.of(np.repeat([1.0, 0, -1], [18, 80, 2]), np.zeros(100), False, True))
    assert _compared(found, 0.5) == _normal((18 - 2) / np.sqrt(18 + 2))


def test_a_quantile_is_judged_by_ranks():
    found, error = quantile(np.arange(1.0, 101), 0.25), np.sqrt(0.25 * 0.75 / 100)
    assert _compared(found, 20) == _normal(0.05 / error)
    assert _compared(found, 31) == _normal(-0.05 / error)
    assert _compared(found, 18, None, 2) == _normal(0.05 / error)
    assert _compared(found, 33, None, 2) == _normal(-0.05 / error)
    assert _compared(found, 5, 100) == _normal(0.2 / error / np.sqrt(2))
    assert _compared(found, 45.5) == close((-0.2 / error, 2 * stats.binom.sf(44, 100, 0.25)))


def test_a_discrete_median_agrees_with_any_value_that_splits_the_sample():
    assert _compared(quantile(floats(*[0] * 50, *[1] * 50), 0.5), 1) == (0, 1)
    assert _compared(quantile(floats(*[0.1 + 0.2] * 50, *[1] * 50), 0.5), 0.3) == (0, 1)


def test_rows_at_a_claimed_quantile_of_zero_count_on_both_sides():
    assert _compared(quantile(events(50, 100), 0.5), 0) == (0, 1)
