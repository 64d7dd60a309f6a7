"""`best` and `relative_to`."""

import numpy as np
import pytest
from scipy import stats

from tests.support.made import (
    NAN,
    Z,
    analysed,
    by_place,
    close,
    events,
    no_value,
    normal,
    numbers,
    rows,
    skewed,
    study,
    with_mean,
)

NOISE = 30 * normal(1, 100)


def _best(cells, measure="mean", kind="mean", **keys):
    return [one.is_best for one in analysed(cells, kind, best=measure, **keys).values[measure]]


@pytest.mark.parametrize(("p", "is_best"), [(0.049, False), (0.051, True)])
def test_a_method_is_beaten_by_a_paired_test_at_five_per_cent(p, is_best):
    cells = {"A": NOISE, "B": NOISE + with_mean(stats.t.isf(p, 99), 1)}
    assert _best(cells, better="lower") == [True, is_best]
    assert _best(cells, better="higher") == [is_best, True]


@pytest.mark.parametrize(("p", "is_best"), [(0.024, False), (0.026, True)])
def test_the_level_is_split_among_the_rivals_that_have_a_value(p, is_best):
    worse = NOISE + with_mean(stats.t.isf(p, 99), 1)
    cells = {"A": NOISE, "B": worse, "C": NOISE + 99, "D": rows(x=[0], failed=[1])}
    assert _best(cells, better="lower") == [True, is_best, False, None]


def test_each_condition_has_its_own_best():
    cells = {(0, "A"): NOISE, (0, "B"): NOISE + 1, (1, "B"): NOISE + 9}
    assert _best(cells, better="lower") == [True, False, True]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("p", "is_best"), [(0.024, False), (0.026, True)])
def test_a_bias_is_beaten_if_its_sum_and_difference_with_another_have_one_sign(p, is_best, sign):
    edge = with_mean(stats.t.isf(p, 99), 1)
    for other in (9.5, -9.5):  # so that first the difference is in doubt, and then the sum
        cells = {"A": np.full(100, sign * other), "B": sign * (9.5 + edge)}
        assert _best(cells, "bias", "performance", truth=0) == [True, is_best]


def test_opposite_biases_from_the_same_data_are_told_apart_only_by_their_sum():
    noise = with_mean(0, 1)
    assert _best({"A": noise - 5, "B": noise + 7}, "bias", "performance", truth=0) == [True, True]


def test_a_coverage_is_best_near_its_level():
    cells = {
        label: rows(x=9 * events(missed, 400), se=np.ones(400))
        for label, missed in {"A": 0, "B": 80, "C": 200}.items()
    }
    keys = {"truth": 0, "se": "se", "level": 0.8}
    assert _best(cells, "cover", "performance", **keys) == [False, True, False]


@pytest.mark.parametrize("measure", ["empse", "mse", "rmse", "var", "mae", "width", "relprec"])
def test_the_more_precise_method_is_best(measure):
    cells = {
        label: rows(x=NOISE * sd, se=np.full(100, 30 * sd))
        for label, sd in {"A": 3, "B": 1}.items()
    }
    keys = {"truth": 0, "se": "se", "baseline": "A", "measures": [measure]}
    assert _best(cells, measure, "performance", **keys) == [False, True]


X = 1 + skewed(2, 60)
Y = 2 * X + skewed(3, 60)


def _ratio(covariance):
    ratio, gradient = Y.mean() / X.mean(), np.array([1 / Y.mean(), -1 / X.mean()])
    error = np.sqrt(gradient @ covariance @ gradient / 60)
    return close((ratio, ratio * error, *ratio * np.exp([-Z * error, Z * error]), 60))


def test_a_ratio_of_paired_means_by_the_delta_method():
    same, other = analysed({"A": X, "B": Y}, relative_to={"method": "A"}).values["mean_ratio"]
    assert numbers(same.estimate) == (1, 0, 1, 1, 60)
    assert numbers(other.estimate) == _ratio(np.cov(Y, X))
    assert (other.measure, other.is_ratio, other.marked) == ("mean_ratio", True, False)


@pytest.mark.parametrize("shared", [False, True])
def test_a_ratio_to_a_level_that_is_not_shown(shared):
    simulation = study({(0, "B"): X, (1, "A"): X, (1, "B"): Y}, shared=shared)
    found = analysed(simulation, relative_to={"k": 0}, where={"k": 1})
    assert list(by_place(found.values["mean"])) == [(1, "A"), (1, "B")]
    (one,) = found.values["mean_ratio"]
    assert numbers(one.estimate) == _ratio(np.cov(Y, X) * (1 if shared else np.eye(2)))


def test_a_ratio_to_a_method_that_is_not_shown():
    keys = {"relative_to": {"method": "A"}, "where": {"method": "B"}, "measures": ["mean_ratio"]}
    found = analysed({"A": X / 9, "B": Y / 9}, **keys)
    assert (found.methods, by_place(found)) == (["B"], {(0, "B"): close(Y.mean() / X.mean())})


@pytest.mark.parametrize(("top", "bottom"), [(-X, Y), (X, -Y), (0 * X, Y), (X, 0 * Y)])
def test_a_ratio_needs_two_positive_values(top, bottom):
    found = analysed({"A": bottom[:50], "B": top}, relative_to={"method": "A"})
    assert numbers(found.values["mean_ratio"][1].estimate) == no_value(50)


def test_a_ratio_is_marked_if_its_reference_is_and_is_never_a_share():
    cells = {(k, "A"): [NAN, *events(5, 20)] for k in (0, 1)} | {
        (k, "B"): events(9, 21) for k in (0, 1)
    }
    _, one = analysed(cells, relative_to={"method": "A"}, average_over="k").values["mean_ratio"]
    assert (one.marked, one.is_share) == (True, False)


def test_a_method_needs_ten_replicates_to_be_best():
    cells = {"A": NOISE[:9], "B": NOISE[:10] + 999}
    assert _best(cells, better="lower") == [None, True]
