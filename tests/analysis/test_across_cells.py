"""Values that take several cells: averages, adjusted power and simultaneous coverage."""

import numpy as np
import pytest
from scipy import stats

from tests.support.made import (
    analysed,
    by_place,
    close,
    events,
    mean_of,
    normal,
    numbers,
    rows,
    share_of,
    study,
    wald,
)

X = normal(1, 3, 40) + normal(2, 40) + np.array([[0], [10], [50]])


def test_an_average_over_independent_levels():
    cells = {(0, "A"): X[0], (1, "A"): X[1, :30]}
    found = analysed(cells, average_over="k")
    (one,), mcse = found, np.hypot(stats.sem(X[0]), stats.sem(X[1, :30])) / 2
    assert numbers(one.estimate) == wald((X[0].mean() + X[1, :30].mean()) / 2, mcse, 30)
    assert one.error().mcse == close(mcse)
    assert (one.levels, one.averaged, one.marked, one.applies, one.is_share) == (
        {},
        2,
        False,
        True,
        False,
    )
    assert (found.design.conditions, found.averaged_levels.words(lambda text, *_: text)) == (
        [{}],
        "k = 0, 1",
    )


def test_an_average_over_levels_that_share_their_data():
    (one,) = analysed(study({(k, "A"): X[k] for k in range(3)}, shared=True), average_over="k")
    assert numbers(one.estimate) == mean_of(X.mean(axis=0))


def test_an_average_is_over_the_levels_that_every_method_has():
    cells = {(k, "A"): X[k] for k in range(3)} | {(k, "B"): X[k] + 1 for k in (0, 1)}
    found = analysed(cells, average_over="k")
    assert by_place(found) == close({("A",): X[:2].mean(), ("B",): X[:2].mean() + 1})
    assert found.averaged_levels == ({"k": ["0", "1"]}, False)
    assert by_place(analysed(cells, average_over="k", where={"method": "A"})) == close(
        {("A",): X.mean()}
    )


def test_methods_with_no_level_in_common_have_no_average():
    assert list(analysed({(0, "A"): X[0], (1, "B"): X[1]}, average_over="k")) == []


def test_each_remaining_condition_has_its_own_average():
    conditions = [{"n": n, "k": k} for n in (5, 9) for k in (0, 1)]
    cells = {(0, "A"): X[0], (1, "A"): rows(x=X[1], warned=[1]), (2, "A"): X[2]}
    found = analysed(study(cells, conditions), average_over="k")
    assert by_place(found) == close({(5, "A"): X[:2].mean(), (9, "A"): X[2].mean()})
    assert [(one.condition, one.marked) for one in found] == [(0, True), (1, False)]
    assert found.averaged_levels.words(lambda text, *_: text.upper()) == (
        "K = 0, 1, as far as a row has them for every method"
    )


def test_win_rates_are_averaged_but_p_values_are_not():
    cells = {(k, "A"): np.full(20, 0.5) for k in (0, 1)}
    cells |= {(0, "B"): events(4, 20), (1, "B"): events(10, 20)}
    found = analysed(cells, "paired", baseline="A", better="higher", average_over="k")
    (one,) = found.values["win_rate"]
    assert (one.estimate.value, one.is_share, found.values["p_value"]) == (close(0.35), True, [])


NULL, P = stats.norm.sf(normal(3, 199)), stats.norm.sf(normal(3, 199) + 1)


def _adjusted(shared=False, **keys):
    cells = {(0, "A"): NULL, (1, "A"): P, (0, "B"): NULL**2, (1, "B"): P**2, (1, "C"): P}
    keys |= {"p": "x", "null_at": {"k": 0}, "level": 0.9, "measures": ["adjusted_power"]}
    return list(analysed(study(cells, shared=shared), "performance", **keys))


def test_adjusted_power_is_the_same_for_a_test_that_only_rescales_its_p_values():
    power = np.mean(np.sort(NULL)[20] > P)
    assert by_place(_adjusted()) == {(1, "A"): power, (1, "B"): power}
    (one,) = _adjusted(where={"k": 1, "method": "B"})
    assert (one.method, one.estimate.value, one.is_share) == ("B", power, True)
    assert one.error().mcse == close(one.estimate.mcse)


def test_a_null_with_the_same_data_takes_noise_out_of_adjusted_power():
    one, critical = _adjusted(shared=True)[0], np.sort(NULL)[20]
    own = stats.sem(critical > P, ddof=0)
    noise = np.sqrt(one.estimate.mcse**2 - own**2)
    r = np.corrcoef(critical > P, critical > NULL)[0, 1]
    assert one.error().mcse == close(np.sqrt(own**2 + noise**2 - 2 * r * own * noise))


@pytest.mark.parametrize("failed", [[], [3, 40]])
def test_simultaneous_coverage_needs_every_interval_to_hold(failed):
    x = 1.5 * normal(4, 2, 2, 40)
    cells = {
        (k, label): rows(x={"a": x[k, 0], "b": x[k, 1]}, se=np.ones(40), failed=failed)
        for k in (0, 1)
        for label in "AB"
    }
    keys = {"truth": 0, "se": "se", "measures": ["cover_all"], "where": {"method": "A"}}
    found = list(analysed(cells, "performance", baseline="B", **keys))
    held = np.delete((abs(x) < stats.norm.isf(0.025)).all(axis=1), np.array(failed, int) - 1, 1)
    assert by_place(found, lambda one: numbers(one.estimate)) == {
        (k, "A"): share_of(held[k]) for k in (0, 1)
    }
    assert [(one.condition, one.marked) for one in found] == [(0, bool(failed)), (2, bool(failed))]
    apart = np.hypot(*stats.sem(held, axis=1, ddof=0))
    assert (found[0].error() - found[1].error()).mcse == close(apart)


def test_simultaneous_coverage_leaves_out_a_replicate_that_one_estimand_lacks():
    x, done = {"a": [0, 0, 9, 0], "b": [0, 9, 0, 0]}, {"a": [1, 1, 1, 0], "b": [1, 1, 1, 1]}
    keys = {"truth": 0, "se": "se", "converged": "done", "measures": ["cover_all"]}
    (one,) = analysed({"A": rows(x=x, se=np.ones(4), done=done)}, "performance", **keys)
    assert numbers(one.estimate) == share_of([1, 0, 0])


@pytest.mark.parametrize("count", [0, 20])
def test_an_average_of_shares_that_are_all_0_or_all_1_is_not_certain(count):
    (one,) = analysed({(k, "A"): events(count, 20) for k in (0, 1)}, average_over="k")
    assert numbers(one.estimate) == share_of(events(count, 20))
    (one,) = analysed({(0, "A"): [-1, -1], (1, "A"): [1, 1]}, average_over="k")
    assert numbers(one.estimate) == (0, 0, 0, 0, 2)


def test_an_average_over_two_factors():
    conditions = [{"n": n, "k": k} for n in (5, 9) for k in (0, 1)]
    cells = {(at, "A"): [at, at] for at in range(4)}
    found = analysed(study(cells, conditions), average_over=["n", "k"])
    assert by_place(found) == {("A",): 1.5}
    assert found.averaged_levels.words(lambda text, *_: text) == "n = 5, 9; k = 0, 1"


def test_the_null_condition_is_shown_only_if_it_is_chosen_but_can_be_the_reference():
    cells = {(0, "A"): NULL, (1, "A"): P}
    keys = {"p": "x", "null_at": {"k": 0}, "where": {"k": 1}}
    found = analysed(cells, "performance", measures=["power"], **keys)
    assert by_place(found) == {(1, "A"): np.mean(P <= 0.05)}
    found = analysed(cells, "performance", measures=["empse_ratio"], relative_to={"k": 0}, **keys)
    assert by_place(found) == {(1, "A"): close(P.std() / NULL.std())}


def test_an_average_has_no_value_if_one_of_its_cells_has_none():
    cells = {(0, "A"): rows(x=X[0], se=X[1]), (1, "A"): X[0]}
    (one,) = analysed(cells, "performance", se="se", measures=["modelse"], average_over="k")
    assert one.applies and one.marked and np.isnan(one.estimate.value)
