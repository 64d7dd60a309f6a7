"""An estimator's measures, against Morris, White and Crowther's formulas and the jackknife."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from simstudy.stats.estimator_measures import Sample, empirical_se, wald_limits
from simstudy.stats.measures import MEASURES, family
from tests.support.made import (
    NAN,
    close,
    entry,
    floats,
    mean_of,
    near,
    no_value,
    normal,
    numbers,
    share_of,
    skewed,
    wald,
)

R = 60
E, S, BASE = 1.5 + skewed(1, R), 0.3 + skewed(2, R) / 3, 1.5 * skewed(1, R) + normal(3, R)
P = np.random.default_rng(4).uniform(0, 0.3, R)
SAMPLE = Sample(E, np.full(R, 2.0), S, E - 2 * S, E + 2 * S, P, pair=(E, BASE))


def _computed(name, **changes):
    return numbers(MEASURES[name].compute(replace(SAMPLE, **changes)))


def _root_of_mean(squares):
    value = np.sqrt(squares.mean())
    return wald(value, stats.sem(squares) / (2 * value), R)


def _squares(values):
    return (values - values.mean()) ** 2


def _log_ratio_error(top, bottom):
    """The delta method, from the covariance matrix."""
    gradient = floats(1 / top.mean(), -1 / bottom.mean())
    return np.sqrt(gradient @ np.cov(top, bottom) @ gradient / top.size)


SD, MODEL = E.std(ddof=1), np.sqrt(np.mean(S**2))
GAIN, RATIO = BASE.var() / E.var(), MODEL / SD
ANSWERS = {
    "bias": mean_of(E - 2),
    "rbias": mean_of(E / 2 - 1),
    "mse": mean_of((E - 2) ** 2),
    "mae": mean_of(abs(E - 2)),
    "width": mean_of(4 * S),
    "rmse": _root_of_mean((E - 2) ** 2),
    "modelse": _root_of_mean(S**2),
    "empse": wald(SD, stats.sem(_squares(E)) / (2 * SD), R),
    "var": wald(SD**2, stats.sem(_squares(E)), R),
    "cover": share_of(abs(E - 2) <= 2 * S),
    "becover": share_of(abs(E - E.mean()) <= 2 * S),
    "power": share_of(P <= 0.05),
    "relerror": wald(100 * (RATIO - 1), 50 * RATIO * _log_ratio_error(S**2, _squares(E)), R),
    "relprec": wald(
        100 * (GAIN - 1), 100 * GAIN * _log_ratio_error(_squares(BASE), _squares(E)), R
    ),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_measure_follows_its_formula(name):
    assert _computed(name) == ANSWERS[name]


@pytest.mark.parametrize("name", ANSWERS)
def test_a_failed_replicate_is_left_out(name):
    e, s, p = (floats(NAN, *own) for own in (E, S, P))
    sample = Sample(e, np.full(R + 1, 2.0), s, e - 2 * s, e + 2 * s, p, pair=(e, floats(9, *BASE)))
    assert numbers(MEASURES[name].compute(sample)) == ANSWERS[name]
    assert np.isnan(MEASURES[name].terms(sample)).tolist() == [True] + [False] * R


@pytest.mark.parametrize("name", [name for name in ANSWERS if name != "becover"])
def test_a_measure_rises_with_its_terms_as_the_jackknife_says(name):
    def without(row):
        e, s, p, base = (np.delete(own, row) for own in (E, S, P, BASE))
        sample = Sample(e, np.full(R - 1, 2.0), s, e - 2 * s, e + 2 * s, p, pair=(e, base))
        return MEASURES[name].compute(sample).value

    some = range(0, R, 3)
    falls = [-without(row) for row in some]
    assert np.corrcoef(falls, MEASURES[name].terms(SAMPLE)[some])[0, 1] > 0.995


def test_the_median_bias():
    assert _computed("median_bias")[0] == close(np.median(E) - 2)
    assert MEASURES["median_bias"].terms(SAMPLE).tolist() == (np.median(E) < E).tolist()


def test_the_mcses_that_assume_normal_estimates():
    assert _computed("empse", robust=False) == wald(SD, SD / np.sqrt(2 * (R - 1)), R)
    error = np.sqrt(np.var(S**2, ddof=1) / (4 * R * MODEL**4) + 1 / (2 * (R - 1)))
    assert _computed("relerror", robust=False) == wald(100 * (RATIO - 1), 100 * RATIO * error, R)
    error = np.sqrt((1 - stats.pearsonr(E, BASE).statistic ** 2) / (R - 1))
    assert _computed("relprec", robust=False) == wald(100 * (GAIN - 1), 200 * GAIN * error, R)


def test_a_truth_that_varies_is_taken_off_first():
    truth = 2 + normal(5, R) / 2
    error = E - truth
    assert _computed("empse", truth=truth)[0] == close(error.std(ddof=1))
    assert _computed("becover", truth=truth) == share_of(abs(error - error.mean()) <= 2 * S)


def test_a_spread_needs_no_truth_but_coverage_does():
    assert _computed("empse", truth=np.full(R, NAN)) == ANSWERS["empse"]
    assert _computed("cover", truth=np.full(R, NAN)) == no_value(0)


def test_an_interval_is_closed_and_may_be_one_sided():
    lower, upper = floats(2, 0, -np.inf, 3, NAN, 0), floats(3, 2, 5, np.inf, 5, NAN)
    found = _computed("cover", truth=np.full(6, 2.0), lower=lower, upper=upper)
    assert found == share_of([1, 1, 1, 0])


def test_a_p_value_at_the_level_rejects():
    assert _computed("power", p=floats(0.1, 0.1001, 0.01, NAN), level=0.9) == share_of([1, 0, 1])


def test_with_no_p_value_an_interval_rejects_by_excluding_the_null():
    assert _computed("power", p=None, null=3) == share_of(abs(E - 3) > 2 * S)
    assert _computed("power", p=None) == share_of(abs(E) > 2 * S)


def test_wald_limits_use_each_rows_degrees_of_freedom():
    e, s, df = floats(1, 2, 3), floats(0.5, 2, 3), floats(9, 3, 9)
    assert np.array(wald_limits(e, s, df, 0.9)) == near(np.array(stats.t.interval(0.9, df, e, s)))
    assert np.array(wald_limits(e, s, None, 0.8)) == near(np.array(stats.norm.interval(0.8, e, s)))


def test_the_spread_of_very_few_or_equal_values():
    assert numbers(empirical_se(floats(1), robust=True)) == no_value(1)
    assert numbers(empirical_se(floats(1, 3), robust=True)) == wald(2**0.5, NAN, 2)
    assert numbers(empirical_se(floats(1, 3), robust=False)) == wald(2**0.5, 1, 2)
    assert numbers(empirical_se(np.full(7, 0.1), robust=True)) == (0, 0, 0, 0, 7)


def test_a_ratio_to_no_spread_is_undefined():
    same = np.ones(R)
    assert _computed("relerror", estimate=same) == no_value(R)
    assert _computed("relerror", se=0 * same) == no_value(R)
    assert _computed("relprec", pair=(E, same)) == no_value(R)
    assert _computed("relprec", pair=(same, E)) == no_value(R)
    assert _computed("relprec", pair=(E[:1], BASE[:1])) == no_value(1)
    assert _computed("relprec", pair=(floats(0, 1), floats(0, 2)))[0] == close(300)


def test_the_baseline_gains_nothing_on_itself():
    assert _computed("relprec", pair=(E, E), robust=False) == (0, 0, 0, 0, R)


def test_a_missing_se_does_not_drop_its_estimate():
    value, *_, size = _computed("relerror", se=floats(NAN, *S[1:]))
    assert (value, size) == close((100 * (np.sqrt(np.mean(S[1:] ** 2)) / SD - 1), R - 1))


def test_the_measures_of_one_output():
    values = floats(4, 0, 1, 2, 3)
    found = {name: MEASURES[name].compute(values).value for name in ("q1", "median", "q3", "rms")}
    assert found == close({"q1": 1, "median": 2, "q3": 3, "rms": 6**0.5})
    assert MEASURES["q3"].terms(values).tolist() == [1, 0, 0, 0, 0]
    assert MEASURES["rms"].terms(values).tolist() == [16, 0, 1, 4, 9]
    assert [MEASURES["mean"].compute(own).is_share for own in (values, values % 2)] == [False, True]


@pytest.mark.parametrize(
    ("trait", "names"),
    [
        ("is_root", "rms empse rmse modelse"),
        ("is_spread", "rms empse mse rmse modelse var mae"),
        ("is_size", "mean rms median q1 q3 empse mse rmse modelse width var mae"),
        ("is_share", "win_rate p_value cover becover power adjusted_power cover_all"),
        ("is_percentage", "relprec relerror"),
        ("on_request", "cover_all var median_bias mae"),
    ],
)
def test_each_measure_is_of_the_sort_that_its_definition_makes_it(trait, names):
    assert {name for name, one in MEASURES.items() if getattr(one, trait)} == set(names.split())


def test_counts_and_p_values_have_no_mcse():
    lacking = {name for name, one in MEASURES.items() if not one.has_mcse}
    assert lacking == {"ties", "p_value", "smallest"}
    assert set(family("distribution")) == {"median", "q1", "q3"}
    assert set(family("average")) == {"mean", "rms"}
    assert set(family("trend")) == {"slope", "solution", "smallest"}
    assert set(family("pairs")) == {"win_rate", "ties", "p_value", "difference"}


def test_the_error_of_the_se_allows_for_the_rows_that_lack_one():
    def log_ratio(weights):
        variance = np.cov(E, aweights=weights, ddof=0)
        return np.log(np.average(S[20:] ** 2, weights=weights[20:]) / variance) / 2

    influence = optimize.approx_fprime(np.ones(R), log_ratio, 1e-6)
    value, mcse, *_ = _computed("relerror", se=floats(*[NAN] * 20, *S[20:]))
    assert mcse == close((value + 100) * R * stats.sem(influence), 1e-4)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_the_relative_measures_have_no_unit(scale):
    scaled = {"estimate": scale * E, "se": scale * S, "pair": (scale * E, scale * BASE)}
    for name in ("relerror", "relprec"):
        assert _computed(name, **scaled) == ANSWERS[name]


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ({}, ""),
        ({"truth": 0}, "bias mse rmse median_bias mae"),
        ({"truth": 1}, "bias rbias mse rmse median_bias mae"),
        ({"se": "s"}, "modelse relerror becover width power"),
        (
            {"truth": 0, "lower": "l", "upper": "u"},
            "bias mse rmse median_bias mae cover cover_all becover width power",
        ),
        ({"p": "p"}, "power"),
        ({"null_at": {"k": 0}}, ""),
        ({"p": "p", "null_at": {"k": 0}}, "power adjusted_power"),
        ({"baseline": "A"}, "relprec"),
    ],
)
def test_a_measure_is_offered_if_its_formula_has_what_it_needs(keys, names):
    assert set(entry("performance", **keys).offered) == {"mean", "empse", "var", *names.split()}


@pytest.mark.parametrize(
    ("aim", "names"),
    [
        (0, "bias rbias median_bias relerror"),
        (0.9, "cover becover cover_all"),
        ("lower", "empse var mse rmse mae width"),
        ("higher", "relprec adjusted_power win_rate"),
        (None, "power modelse"),
    ],
)
def test_what_is_best_of_each_measure(aim, names):
    own = entry("performance", measures=names.split(), level=0.9)
    assert {own.aim_of(name) for name in names.split()} == {aim}


def test_a_constant_truth_that_some_rows_lack_does_not_drop_them_from_the_spread():
    assert _computed("empse", truth=floats(NAN, *[2] * (R - 1))) == ANSWERS["empse"]
