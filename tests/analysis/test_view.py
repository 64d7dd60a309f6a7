"""Which rows an entry uses, and which of its values are marked."""

import numpy as np
import pytest
from scipy import stats

from simstudy.analysis.view import view_of
from tests.support.made import (
    NAN,
    analysed,
    by_place,
    close,
    entry,
    mean_of,
    normal,
    numbers,
    rows,
    study,
)

TROUBLED = rows(
    x=[1, 2, 4, np.inf, 16, 32, 64], done=[1, 1, 0, 1, 1, NAN, 1], failed=[1], warned=[2, 5]
)


@pytest.mark.parametrize(
    ("keys", "used", "counts"),
    [
        ({}, [2, 4, 16, 32, 64], (7, 1, 2, 0, 1, 5)),
        ({"drop_warned": True}, [4, 32, 64], (7, 1, 2, 0, 1, 3)),
        ({"converged": "done"}, [2, 16, 32, 64], (7, 1, 2, 1, 1, 4)),
    ],
)
def test_the_rows_that_count(keys, used, counts):
    found = analysed({"A": TROUBLED}, **keys)
    assert numbers(next(iter(found)).estimate) == mean_of(used)
    assert found.view.cells.counts((0, "A")) == counts


@pytest.mark.parametrize(
    ("trouble", "marked"),
    [
        ({}, False),
        ({"failed": [1]}, True),
        ({"warned": [1]}, True),
        ({"done": [0, 1, 1]}, True),
        ({"x": [NAN, 2, 3]}, True),
    ],
)
def test_any_trouble_marks_a_value(trouble, marked):
    (one,) = analysed(
        {"A": rows(**{"x": [1, 2, 3], "done": [1, 1, 1]} | trouble)}, converged="done"
    )
    assert (one.marked, one.applies) == (marked, True)


def test_common_keeps_the_replicates_that_every_method_has():
    x = [2, 4, 8, 16]
    cells = {(0, "A"): rows(x=x, failed=[1]), (0, "B"): [2, 4, NAN, 32], (1, "A"): x}
    found = analysed(cells, common=True)
    assert by_place(found) == {(0, "A"): 10, (0, "B"): 18, (1, "A"): 7.5}
    assert found.view.cells.counts((0, "B")).used == 2
    assert not found.view.cells.lost_different_replicates()
    assert view_of(entry(), study(cells)).cells.lost_different_replicates()


def test_methods_that_lose_the_same_replicates_are_measured_on_the_same_data():
    cells = {(k, label): rows(x=[1, 2, 3], failed=[k + 1]) for k in (0, 1) for label in "AB"}
    assert not view_of(entry(), study(cells)).cells.lost_different_replicates()


def test_where_chooses_levels_and_methods_and_keeps_what_they_share():
    cells = {(k, label): [k, k] for k in range(4) for label in "AB"}
    found = analysed(study(cells, data_of=[5, 6, 7, 6]), where={"k": [1, 2, 3], "method": "B"})
    assert by_place(found) == {(1, "B"): 1, (2, "B"): 2, (3, "B"): 3}
    assert (list(found.view.cells), found.view.data_of) == (
        [(0, "B"), (1, "B"), (2, "B")],
        [6, 7, 6],
    )


def test_a_method_whose_output_is_always_missing_is_left_out_unless_it_failed():
    missing = [NAN, NAN]
    cells = {"A": [1, NAN], "B": missing, "C": rows(x=missing, failed=[1, 2]), "D": rows(y=[1, 2])}
    assert analysed(cells).methods == ["A", "C"]
    assert analysed({"A": [1, 2], "B": missing}).methods == ["A"]
    assert analysed({"A": missing, "B": missing}).methods == ["A", "B"]
    assert analysed({(0, "A"): [1, 2], (0, "B"): missing, (1, "B"): [1, 2]}).methods == ["A", "B"]


def test_a_measure_is_marked_if_some_rows_lack_what_it_needs_and_does_not_apply_if_all_do():
    x = [1, 2, 3]
    cells = {"A": rows(x=x, se=x), "B": rows(x=x, se=[1, NAN, NAN]), "C": x}
    found = analysed(cells, "performance", se="se").values["modelse"]
    assert [(one.marked, one.applies) for one in found] == [
        (False, True),
        (True, True),
        (False, False),
    ]


def test_pairs_are_joined_on_the_replicate():
    a, b = normal(1, 2, 30)
    cells = {(0, "A"): a[:25], (0, "B"): rows(range(6, 31), x=b[5:]), (1, "B"): b}
    (one,) = analysed(cells, "paired", baseline="A", better="lower").values["difference"]
    assert numbers(one.estimate) == mean_of((b - a)[5:25])
    assert one.error().mcse == close(stats.sem((b - a)[5:25]))


def test_trouble_in_the_baseline_marks_only_the_measures_that_use_it():
    x = [1, 2, 4]
    for failed in ([1], [1, 2, 3]):
        cells = {"A": rows(x=x, failed=failed), "B": x}
        keys = {"baseline": "A", "measures": ["empse", "relprec"], "where": {"method": "B"}}
        found = analysed(cells, "performance", **keys)
        assert [(one.marked, one.applies) for one in found] == [(False, True), (True, True)]


def test_a_measure_that_needs_no_baseline_is_given_where_there_is_none():
    x = [1, 2, 4]
    cells = {(0, "A"): x, (0, "B"): x, (1, "B"): x}
    found = analysed(cells, "performance", truth=0, baseline="A", measures=["relprec", "bias"])
    assert [len(found.values[name]) for name in ("relprec", "bias")] == [2, 3]
    assert found.values["bias"][2].error().mcse == close(stats.sem(x))


def test_a_slope_is_marked_by_trouble_at_any_of_its_levels():
    conditions = [{"d": d, "n": n} for d in (0, 1) for n in (1, 2)]
    cells = {(at, "A"): rows(x=[1, 2, 3], warned=[1] * (at == 3)) for at in range(4)}
    found = analysed(study(cells, conditions), "rate", over="n").values["slope"]
    assert [one.marked for one in found] == [False, True]


def test_a_cell_in_which_everything_failed_is_marked_and_still_applies():
    (one,) = analysed({"A": rows(x=[1, 2], failed=[1, 2])})
    assert (one.marked, one.applies, one.estimate.replicates) == (True, True, 0)


def test_a_design_that_does_not_say_which_data_are_shared_is_taken_to_share_all():
    x = normal(1, 20)
    first, second = analysed(study({(0, "A"): x, (1, "A"): 3 * x}, data_of=[]))
    assert (second.error() - first.error()).mcse == close(2 * stats.sem(x))


def test_a_count_has_no_known_error():
    found = analysed({"A": [1, 2], "B": [1, 3]}, "paired", baseline="A", better="lower")
    assert np.isnan(found.values["ties"][0].error().mcse)


def test_a_warning_does_not_make_a_measure_apply():
    (one,) = analysed(
        {"A": rows(x=[1, 2], warned=[1])}, "performance", se="se", measures=["modelse"]
    )
    assert (one.marked, one.applies) == (True, False)


def test_a_view_keeps_the_design_and_has_only_the_entrys_output():
    design = {"when": {"A": {"k": ["u"]}}, "values": {"k": {"u": 3}}}
    view = view_of(entry(), study({"A": rows(x=[1], y=[2])}, [{"k": "u"}], **design))
    assert (view.when, view.values) == tuple(design.values())
    assert (view.methods, view.outputs, view.vectors) == (["A"], {"A": ["x"]}, {})
