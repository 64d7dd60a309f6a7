"""Estimates and their MCSEs, against SciPy and against their spread over repeated studies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from simstudy.core.digits import with_errors
from simstudy.report.content import Value
from simstudy.stats import estimate
from simstudy.stats.agreement import Stated, compare, holm_rejects
from simstudy.stats.estimator_measures import Sample, wald_limits
from simstudy.stats.measures import MEASURES, family
from simstudy.stats.pairs import Pairs
from simstudy.stats.slope import slope


def paired(values, baseline, lower_is_better, exact):
    pairs = Pairs.of(values, baseline, lower_is_better, exact)
    return {name: MEASURES[name].compute(pairs) for name in family("pairs")}


def one_study(rng, skewed, robust, replicates=1000):
    data = rng.exponential(1, (replicates, 6)) if skewed else rng.normal(1, 1, (replicates, 6))
    mean, se, other = data.mean(axis=1), data.std(axis=1, ddof=1) / 6**0.5, data[:, :3].mean(axis=1)
    limits = wald_limits(mean, se, None, 0.95)
    sample = Sample(mean, np.ones(replicates), se, *limits, None, 0.95, robust, (mean, other))
    computes = {name: MEASURES[name].compute for name in family("performance")}
    found = {name: compute(sample) for name, compute in computes.items() if compute}
    pairs = paired(mean, other, lower_is_better=True, exact=False)
    return found | {
        "mean": estimate.mean(mean),
        "rms": estimate.rms(mean),
        "win_rate": pairs["win_rate"],
        "difference": pairs["difference"],
        **{f"quartile {p}": estimate.quantile(mean, p) for p in (0.25, 0.5, 0.75)},
    }


def mcse_over_spread(skewed, robust):
    rng = np.random.default_rng(0)
    studies = [one_study(rng, skewed, robust) for _ in range(1000)]
    return {
        measure: np.mean([one[measure].mcse for one in studies])
        / np.std([one[measure].value for one in studies], ddof=1)
        for measure in studies[0]
    }


@pytest.mark.parametrize("skewed", [False, True])
def test_each_default_mcse_is_near_the_true_spread(skewed):
    ratios = mcse_over_spread(skewed, robust=True)
    assert len(ratios) == 22
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), abs=0.15)


def test_the_normal_theory_mcse_is_too_small_for_skewed_estimates():
    assert mcse_over_spread(skewed=True, robust=False)["empse"] < 0.85


@pytest.mark.parametrize(("replicates", "rms"), [(10, True), (100, False)])
def test_the_slopes_interval_covers_when_levels_share_draws(replicates, rms):
    """Each level's error is the norm of a mean over the first n of the same vectors."""
    rng, levels, covered = np.random.default_rng(0), 2.0 ** np.arange(3, 9), []
    for _ in range(4000):
        steps = rng.normal(size=(replicates, 5, levels.size)) * np.sqrt(np.diff(levels, prepend=0))
        errors = np.linalg.norm(steps.cumsum(axis=2) / levels, axis=1)
        found = slope(levels, errors, rms=rms)
        covered.append(found.lower <= -0.5 <= found.upper)
    assert 0.93 <= np.mean(covered) <= 0.97


@given(st.integers(0, 60), st.integers(1, 60), st.integers(0, 5))
def test_the_exact_test_is_scipys_on_the_untied_pairs(wins, losses, ties):
    values = np.repeat([0.5, 2, 1 + 1e-12], [wins, losses, ties])
    found = paired(values, np.ones(values.size), lower_is_better=True, exact=True)
    assert found["p_value"].value == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)
    assert found["ties"].value == ties
    assert found["win_rate"].value == pytest.approx((wins + ties / 2) / values.size)


@given(st.integers(0, 200))
def test_a_shares_interval_is_wilsons(events):
    found = estimate.proportion(np.arange(200) < events)
    wilson = stats.binomtest(events, 200).proportion_ci(method="wilson")
    assert (found.lower, found.upper) == pytest.approx(tuple(wilson))


def test_a_share_of_zero_is_not_judged_by_its_mcse_of_zero():
    none = estimate.proportion(np.zeros(200, bool))
    assert compare(none, Stated(0.01)).z == pytest.approx(-0.01 / np.sqrt(0.01 * 0.99 / 200))
    table = [[0, 200], [10, 90]]
    pooled = stats.chi2_contingency(table, correction=False).statistic
    assert compare(none, Stated(0.1, 100)).z ** 2 == pytest.approx(pooled)


def test_holm_steps_down():
    assert holm_rejects([0.009, 0.003, 0.0049]) == [True, True, True]
    assert holm_rejects([0.009, 0.003, 0.0049, 1]) == [False] * 4


@pytest.mark.parametrize(
    ("measure", "truth", "is_spread"),
    [
        (lambda rng: estimate.mean(rng.normal(1, 1, 10)), 1, False),
        (lambda rng: estimate.mean_square(rng.normal(size=100)), 1, True),
        (lambda rng: estimate.proportion(rng.random(100) < 0.001), 0.001, False),
    ],
)
def test_a_small_correct_study_seldom_disagrees_and_a_wrong_one_does(measure, truth, is_spread):
    rng = np.random.default_rng(0)
    found = [measure(rng) for _ in range(4000)]
    right, wrong = (
        np.mean([compare(one, Stated(expected), is_spread=is_spread).p <= 0.01 for one in found])
        for expected in (truth, 0.2 if found[0].is_share else 3)
    )
    assert right < 0.02
    assert wrong > 0.95


def test_a_constant_is_compared_to_the_digits_of_an_exact_value():
    third = estimate.mean(np.full(20, 1 / 3))
    assert [compare(third, Stated(value)).z for value in (0.3333, 0.3334, 0.3)] == [
        0,
        -np.inf,
        np.inf,
    ]


def test_a_slope_counts_the_replicates_of_its_thinnest_level():
    values = np.random.default_rng(0).random((30, 3))
    values[3:, 2] = np.nan
    assert slope(np.array([1, 2, 4]), values, rms=False).replicates == 3


@pytest.mark.parametrize(
    ("value", "mcse", "shown"),
    [
        (0.50512, 0.0354, "0.505 (0.035)"),
        (12345.6, 234, "12350 (230)"),
        (-0.00001, 0.0099999, "0.000 (0.010)"),
        (2.712e-7, 3.1e-9, "2.712e-7 (3.1e-9)"),
        (1 / 3, 0, "0.33333 (0)"),
        (2.5, np.nan, "2.5 (n/a)"),
    ],
)
def test_digits_follow_the_mcse(value, mcse, shown):
    assert str(Value(*with_errors([estimate.estimate(value, mcse, 100)])[0])) == shown
