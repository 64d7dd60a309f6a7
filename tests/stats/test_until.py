"""How many more replicates a target MCSE needs."""

import numpy as np
import pytest

from simstudy.analysis.estimator import Measured
from simstudy.analysis.needed import replicates_needed
from simstudy.analysis.shortfalls import shortfalls
from simstudy.stats.estimate import Estimate, estimate, proportion, undefined
from simstudy.stats.until import START, next_count, shortfall
from tests.support.made import NAN, close, entry, events, floats, study, wilson, with_mean


def test_replicates_go_with_the_inverse_square_of_the_mcse():
    assert shortfall(estimate(1, 0.3, 100), with_mean(1, 0.3), 0.1) == close(9)
    assert shortfall(estimate(1, 0.3, 100), floats(), 0.1) == close(9)


def test_an_unknown_mcse_asks_for_more_unless_nothing_was_measured():
    assert [shortfall(undefined(size), floats(), 0.1) for size in (1, 0)] == [4, 0]


def test_a_share_gets_two_more_of_each_outcome():
    none, half = (proportion(events(count, 96) == 1) for count in (0, 48))
    assert shortfall(none, floats(), 0.01) == close(0.02 * 0.98 / 96 / 0.01**2)
    assert shortfall(half, floats(), 0.01) == close(0.25 / 96 / 0.01**2)
    tied = Estimate(0.5, 0.02, 0.4, 0.6, 96, is_share=True, tied=0.5)
    assert shortfall(tied, floats(), 0.01) == close(4)


@pytest.mark.parametrize(
    ("unusual", "target", "times"),
    [
        (0, 0.01, 3),
        (0, 1e-4, 10),
        (1, 0.05, 3),
        (1, 1e-3, 10),
        (4, 0.01, 2.5),
        (9, 0.01, 10 / 9),
        (10, 0.01, 0),
    ],
)
def test_rare_values_need_ten_sightings_or_the_rule_of_three(unusual, target, times):
    values = floats(NAN, *2 + 5 * events(unusual, 100))
    assert shortfall(estimate(2, 0, 100), values, target) == close(times)


@pytest.mark.parametrize(
    ("count", "times", "following"),
    [(103, 1, 103), (1000, 1.001, 1050), (100, 2.51, 260), (100, 50, 400), (3000, 3, 5000)],
)
def test_a_round_grows_by_tens_within_bounds(count, times, following):
    assert next_count(count, times, 5000) == following


def test_a_study_starts_at_a_hundred_replicates():
    assert START == 100


def _needed(*found, target=0.125, measure="bias"):
    return replicates_needed([Measured(measure, 0, {}, "A", one) for one in found], target)


def test_a_pilot_gives_the_replicates_of_its_neediest_cell():
    assert _needed(estimate(0, 0.25, 30), undefined(5), estimate(0, 0.5, 10)) == 160
    assert _needed(estimate(0, 0.5, 10), measure="relerror") == 160
    assert _needed(estimate(0, 0.5, 10), measure="my own") == 160
    assert _needed(estimate(0, 0, 10)) == 2
    assert _needed(estimate(0, 1e200, 10)) == 10**18
    assert _needed(undefined(5)) is None


def test_a_pilot_with_no_event_goes_by_wilsons_limits():
    none, half = (proportion(events(count, 64) == 1) for count in (0, 32))
    assert _needed(none, target=0.001) == np.ceil(64 * (wilson(0, 64)[1] / 4 / 0.001) ** 2)
    assert _needed(proportion(np.ones(64, bool)), target=0.001) == _needed(none, target=0.001)
    assert _needed(half) == 16


def _short(simulation, *entries, **targets):
    found = shortfalls(entries, simulation, targets)
    return [(one.measured.method, one.conditions, one.times) for one in found]


def test_only_the_cells_that_miss_their_target_fall_short():
    errors = {(0, "A"): 0.05, (0, "B"): 0.12, (1, "A"): 0.3, (1, "B"): 0.09}
    simulation = study({key: with_mean(5, error) for key, error in errors.items()})
    shaped = entry(best="mean", better="lower", relative_to={"method": "A"})
    entries = entry(of="seconds"), entry(average="rms"), shaped
    assert _short(simulation, *entries, mean=0.1) == [("B", [0], close(1.44)), ("A", [1], close(9))]
    assert _short(simulation, entry(where={"k": 1}), mean=0.1) == [("A", [1], close(9))]
    other = entry("performance", truth=0)
    assert _short(simulation, other, bias=0.2) == [("A", [1], close(2.25))]


def test_an_average_falls_short_in_all_of_its_conditions():
    conditions = [{"n": n, "k": k} for n in (1, 2) for k in (0, 1)]
    cells = {(at, "A"): with_mean(0, error) for at, error in enumerate([0.01, 0.01, 0.3, 0.4])}
    found = _short(study(cells, conditions), entry(average_over="k"), mean=0.1)
    assert found == [("A", [2, 3], close(6.25))]


def test_a_constant_output_falls_short_by_the_rule_of_three():
    simulation = study({"A": np.full(100, 7)})
    assert _short(simulation, entry(), mean=0.01) == [("A", [0], close(3))]
