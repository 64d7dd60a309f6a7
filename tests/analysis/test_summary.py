"""The rows of `summary.csv`, their comparison with stored ones, and users' own measures."""

import numpy as np
import pytest
from scipy import stats

from simstudy.analysis.estimates import estimates_of
from simstudy.analysis.own_measures import cell_columns, measure_key
from simstudy.analysis.summary import summary_rows
from simstudy.analysis.verdict import judge
from simstudy.analysis.view import view_of
from simstudy.core.errors import InputError
from simstudy.report.same_files import summary_differences
from tests.support.made import (
    NAN,
    Z,
    analysed,
    close,
    entry,
    near,
    normal,
    numbers,
    rows,
    study,
    wald,
    with_mean,
)


def test_a_summary_has_a_row_for_each_estimate():
    cells = {"A": rows(x=with_mean(2, 1, 10), y={"a": [4, 8] * 5})}
    first = analysed(cells, expected={"values": [{"mean": 3}]}, best="mean", better="lower")
    header, *found = summary_rows(judge([first, analysed(cells, of=["y", "x"])], 10, False)[0])
    assert dict(zip(header, found[0], strict=True)) == {
        **{"entry": "it", "of": "x", "measure": "mean", "k": 0, "output": None, "estimand": None},
        **{"method": "A", "value": close(2), "mcse": close(1), "replicates": 10, "is_best": True},
        **{"mc_lower": close(2 - Z), "mc_upper": close(2 + Z)},
        **{"expected": 3, "verdict": "agrees", "expected_z": close(-1)},
    }
    assert found[1][:8] == ["it", "y", "mean", 0, "y", "a", "A", 6]
    assert found[1][-4:] == [None, None, near(NAN), None]


def _differences(old, new, header="entry,of,k,method,value,mcse"):
    return summary_differences(f"\ufeff{header}\n{old}".encode(), f"{header}\n{new}".encode())


@pytest.mark.parametrize(
    ("old", "new"), [("1", "1.0000000001"), ("0", "1e-15"), ("nan", "nan"), ("", "")]
)
def test_rounding_is_no_difference(old, new):
    assert _differences(f"e,x,1,A,{old},2", f"e,x,1,A,{new},2") == []


@pytest.mark.parametrize(("old", "new"), [("1", "1.00000001"), ("0", "1e-13"), ("", "1")])
def test_the_first_value_that_differs_is_named(old, new):
    assert _differences(f"e,x,,A,{old},2\ne,x,,B,1,2", f"e,x,,A,{new},3\ne,x,,B,1,4") == [
        f"summary.csv has the value {old} for entry = e, method = A, and the rows give {new}",
        "summary.csv has the mcse 2 for entry = e, method = B, and the rows give 4",
    ]


def test_rows_that_are_missing_extra_or_repeated():
    row = "e,x,1,A,1,2\n"
    assert _differences(row * 2, row + "e,x,2,A,1,2") == [
        "summary.csv should have no row for entry = e, k = 1, method = A, repeated = true",
        "summary.csv has no row for entry = e, k = 2, method = A",
    ]


def test_a_column_of_values_that_only_one_summary_has_is_left_out():
    short, long = b"entry,value\ne,1", b"entry,value,mcse\ne,1,2"
    assert summary_differences(short, long) == summary_differences(long, short) == []


OWN = [{"name": "mine", "use": "code.py:mine"}]


def _key(simulation, **keys):
    own = entry(**{"measures": OWN} | keys)
    return measure_key(own, own.own_measures[0], view_of(own, simulation))


def _own(cells, **keys):
    simulation = study({"A": [1, 2], "B": [3, 4]})
    stored = {_key(simulation): {f"k = 0, method = {label}": own for label, own in cells.items()}}
    return estimates_of(entry(measures=OWN, **keys), simulation, stored)


def test_own_measures_come_from_the_store_and_covary_through_their_resamples():
    a, b = normal(1, 2, 200) + normal(2, 200)
    first, second = _own({"A": (5, a.std(), 2, [*a]), "B": (7, b.std(), 2, [*b])})
    assert (second.measure, second.place) == ("mine", {"k": 0, "method": "B"})
    assert numbers(second.estimate) == wald(7, b.std(), 2)
    assert (first.error() - second.error()).mcse == close(stats.tstd(a - b, ddof=0))


def test_an_own_measure_that_was_not_stored_is_refused():
    with pytest.raises(InputError, match='"mine" has not been computed'):
        _own({"A": (5, 1, 2, [])})
    (one,) = _own({"A": (5, 1, 2, [])}, where={"method": "A"})
    with pytest.raises(InputError, match='"mine" has not been computed'):
        one.error()
    with pytest.raises(InputError, match='"mine" has not been computed'):
        _own({}, drop_warned=True)


def test_whatever_changes_the_rows_of_an_own_measure_changes_its_key():
    simulation = study({label: rows(x=[1], y=[1]) for label in "AB"})
    changes = [
        {},
        {"of": "y"},
        {"drop_warned": True},
        {"converged": "y"},
        {"common": True},
        {"common": True, "where": {"method": "A"}},
        {"average_over": "k"},
        {"measures": [{"name": "mine", "use": "code.py:other"}]},
    ]
    assert len({_key(simulation, **keys) for keys in changes}) == len(changes)
    assert _key(simulation, where={"method": "A"}) == _key(simulation)


@pytest.mark.parametrize(("truth", "value"), [(7, 7), ("k", 0), ("k + 2", 2)])
def test_an_own_measure_gets_the_rows_that_count_with_all_their_outputs(truth, value):
    cell = rows(x=[1, 2, 3], y=[4, 5, 6], seconds=[7, 8, 9], failed=[2])
    own = entry("performance", truth=truth, measures=OWN)
    ((name, columns),) = cell_columns(own, view_of(own, study({"A": cell, "B": cell})), ["B"])
    expected = {"k": 0, "method": "B", "replicate": [1, 3], "seconds": [7, 9]}
    expected |= {"x": [1, 3], "y": [4, 6], "truth": [value] * 2}
    assert name == "k = 0, method = B"
    assert {key: np.array(columns[key]).tolist() for key in expected} == expected


def test_a_damaged_summary_gives_differences_and_no_crash():
    assert len(summary_differences(b"entry,value\n\xff,1", b"entry,value\ne,1")) == 2
    assert summary_differences(b"entry,value\ne", b"entry,value\ne,") == []


def test_own_measures_of_independent_data_do_not_covary():
    simulation, draws = study({(k, "A"): [1, 2] for k in (0, 1)}), [*normal(1, 200)]
    stored = {_key(simulation): {f"k = {k}, method = A": (5, 3, 2, draws) for k in (0, 1)}}
    first, second = estimates_of(entry(measures=OWN), simulation, stored)
    assert (first.error() - second.error()).mcse == close(np.hypot(3, 3))
