"""Which truth, and which SE, goes with which element of a vector."""

from dataclasses import replace

import numpy as np
import pytest

from simstudy.analysis.cell_origins import unknown_in
from simstudy.analysis.estimands import Mismatch
from simstudy.analysis.view import view_of
from simstudy.core.errors import InputError
from tests.support.made import NAN, analysed, by_place, close, entry, rows, study


def _vector(**values):
    return {name: [value] * 3 for name, value in values.items()}


BA = {"A": rows(x=_vector(b=10, a=20))}
BOTH_ORDERS = BA | {"B": rows(x=_vector(a=40, b=30))}


def _biases(cells, truth, **keys):
    return by_place(analysed(cells, "performance", truth=truth, measures=["bias"], **keys))


def _refusal(cells, truth, **keys):
    with pytest.raises(InputError) as caught:
        _biases(cells, truth, **keys)
    return str(caught.value).removeprefix('the entry "it": ')


def test_truths_with_no_names_follow_the_order_returned_not_the_alphabet():
    assert _biases(BA, [1, 2]) == {(0, "b", "A"): 9, (0, "a", "A"): 18}


def test_named_truths_follow_their_names_in_any_order():
    assert _biases(BOTH_ORDERS, {"a": 2, "b": 1}) == {
        (0, "b", "A"): 9,
        (0, "a", "A"): 18,
        (0, "b", "B"): 29,
        (0, "a", "B"): 38,
    }


def test_an_unnamed_output_follows_its_own_methods_order():
    unnamed = _vector(**{"0": 1, "1": 2})
    cells = {
        "A": rows(x=_vector(b=10, a=20), t=unnamed),
        "B": rows(x=_vector(a=40, b=30), t=unnamed),
    }
    assert _biases(cells, "t") == {
        (0, "b", "A"): 9,
        (0, "a", "A"): 18,
        (0, "a", "B"): 39,
        (0, "b", "B"): 28,
    }


def test_unnamed_truths_are_refused_if_the_methods_differ_in_order():
    assert _refusal(BOTH_ORDERS, [1, 2]) == (
        '"truth" has no names, so it is matched by position, but the methods do not always return '
        'the same estimands of "x" in the same order. Give it names'
    )


@pytest.mark.parametrize(
    ("cells", "truth", "message"),
    [
        (BA, [1, 2, 3], '"truth" has 3 values, but "x" has 2 estimands: b, a'),
        (BA, {"a": 1, "zz": 2}, '"x" has no estimand "zz". Choose from b, a.'),
        ({"A": [1, 2]}, [1, 2], '"truth" is a vector, but "x" is one number'),
        ({"A": [1, 2]}, "1 / k", '"1 / k" is not a finite number where k = 0'),
        ({"A": [1, 2]}, "1 / 0", '"1 / 0" is not a finite number'),
        (study(BA, [{"t": "big"}]), "t", '"t" is not a number or a vector of numbers'),
        (study(BA, setup=[{"t": [1, "a"]}]), "t", '"t" is not a number or a vector of numbers'),
        (study(BA, setup=[{"t": {"zz": 1}}]), "t", '"x" has no estimand "zz". Choose from b, a.'),
        (
            study(BA, [{"estimand": 1}]),
            0,
            '"x" is a vector, so the factor "estimand" needs another name',
        ),
    ],
)
def test_a_truth_that_cannot_be_matched_is_refused(cells, truth, message):
    assert _refusal(cells, truth) == message


def test_one_truth_serves_every_estimand_and_a_missing_one_gives_no_bias():
    assert list(_biases(BA, 1).values()) == [9, 19]
    assert list(_biases(BA, {"a": 1}).values()) == close([NAN, 19])


def test_a_truth_may_be_a_factor_a_named_level_or_from_the_set_up():
    cells = {(k, "A"): BA["A"] for k in (0, 1)}
    assert list(_biases(cells, "k").values()) == [10, 20, 9, 19]
    named = study(
        cells, [{"t": "u"}, {"t": "v"}], values={"t": {"u": [1, 2], "v": {"a": 3, "b": 4}}}
    )
    assert list(_biases(named, "t").values()) == [9, 18, 6, 17]
    assert list(_biases(study(cells, setup=[{"t": 1}, {"t": [2, 3]}]), "t").values()) == [
        9,
        19,
        8,
        17,
    ]


def test_an_output_comes_before_a_set_up_value_of_its_name():
    simulation = study({"A": rows(x=[5, 7], t=[1, 2])}, setup=[{"t": 100}])
    assert _biases(simulation, "t") == {(0, "A"): 4.5}


def test_arithmetic_goes_estimand_by_estimand_and_row_by_row():
    cells = {"A": rows(x=_vector(b=10, a=20), t={"a": [1, 2, 3]}, u=[0, 0, 3])}
    simulation = study(cells, [{"n": 2}], setup=[{"s": [1, 3]}])
    assert list(_biases(simulation, "n * s").values()) == [8, 14]
    assert list(_biases(simulation, "n * t + u").values()) == close([NAN, 15])
    assert _biases(study({"A": rows(x=[5, 7], t=[1, 2])}, [{"n": 2}]), "n * t") == {(2, "A"): 3}


def test_a_name_that_looks_like_arithmetic_is_a_name_first():
    cells = {"A": rows(x=[5, 7], **{"a-b": [1, 1], "a": [9, 9], "b": [0, 0]})}
    assert _biases(cells, "a-b") == {(0, "A"): 5}


def test_a_method_has_cells_only_for_the_estimands_that_it_returns():
    cells = BA | {"B": rows(x=_vector(c=1, a=2)), "C": rows(y=[1, 2, 3])}
    found = analysed(cells)
    assert by_place(found) == {
        (0, "b", "A"): 10,
        (0, "a", "A"): 20,
        (0, "a", "B"): 2,
        (0, "c", "B"): 1,
    }
    assert found.methods == ["A", "B"]
    assert by_place(analysed(cells, where={"estimand": "c"})) == {(0, "c", "B"): 1}


def test_a_cell_that_only_failed_stays_for_every_estimand():
    lost = rows([1, 2], failed=[1, 2])
    found = analysed({(0, "A"): BA["A"], (0, "B"): lost, (1, "A"): lost})
    assert by_place(found, lambda one: (one.estimate.replicates, one.marked)) == {
        (k, name, label): (3, False) if (k, label) == (0, "A") else (0, True)
        for k, label in [(0, "A"), (0, "B"), (1, "A")]
        for name in "ba"
    }


def test_estimands_that_vary_by_row_are_matched_by_name_only():
    varying = replace(
        rows(x={"b": [1, NAN], "a": [3, 5]}, t={"a": [1, 1], "b": [2, 2]}),
        vectors={"x": (), "t": ()},
    )
    assert _biases({"A": varying}, "t") == {(0, "b", "A"): -1, (0, "a", "A"): 3}
    assert "matched by position" in _refusal({"A": varying}, [1, 2])


def test_unnamed_vectors_of_different_lengths_share_their_first_positions():
    cells = {"A": rows(x=_vector(**{"0": 5, "1": 7}), t=_vector(**{"0": 1}))}
    assert list(_biases(cells, "t").values()) == close([4, NAN])
    assert _refusal(cells, [1]) == '"truth" has 1 value, but "x" has 2 estimands: 0, 1'


def test_several_outputs_act_as_a_factor():
    cells = {
        (k, "A"): rows(x=_vector(b=10 + k, a=20), y=np.full(3, 5 + k), z=[2, 3, 4]) for k in (0, 1)
    }
    assert by_place(analysed(cells, of=["y", "z"])) == {
        (0, "y", "A"): 5,
        (1, "y", "A"): 6,
        (0, "z", "A"): 3,
        (1, "z", "A"): 3,
    }
    assert by_place(analysed(cells, of=["y", "x"], where={"k": 1})) == {
        (1, "y", "", "A"): 6,
        (1, "x", "b", "A"): 11,
        (1, "x", "a", "A"): 20,
    }


def test_an_entry_may_name_outputs_factors_and_set_up_values_but_nothing_else():
    simulation = study(BA, setup=[{"s": 1}])
    entries = [entry("performance", truth=name) for name in ("k", "s", "x[a]", "nothing")]
    assert [place for place, _ in unknown_in(entries, simulation)] == [("report", 3, "truth")]


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({"truth": [1, 2, 3]}, "truth"),
        ({"truth": {"zz": 1}}, "truth"),
        ({"truth": "named"}, "truth"),
        ({"truth": "text"}, "truth"),
        ({"truth": "1 / k"}, "truth"),
        ({"where": {"estimand": "zz"}}, "where"),
    ],
)
def test_a_mismatch_points_at_its_key(keys, place):
    simulation = study(BA, setup=[{"named": {"zz": 1}, "text": "a"}])
    with pytest.raises(Mismatch) as caught:
        view_of(entry("performance", **keys), simulation)
    assert caught.value.problem == ((place,), str(caught.value))


def test_among_several_outputs_a_cell_that_only_failed_stays():
    cells = {"A": rows(x=_vector(a=20), y=[1, 2, 3]), "B": rows([1], failed=[1])}
    assert list(by_place(analysed(cells, of=["x", "y"])).values()) == close([20, NAN, 2, NAN])


def test_a_mistyped_estimand_gets_a_suggestion():
    cells = {"A": rows(x=_vector(slope=1, intercept=2))}
    assert _refusal(cells, {"slop": 1}).endswith('Did you mean "slope"?')
    assert _refusal(study(cells, setup=[{"t": {"slop": 1}}]), "t").endswith('Did you mean "slope"?')
