"""Looking inside one replicate."""

import pickle
import subprocess
import sys
import traceback
from typing import NamedTuple

import numpy as np
import pytest

import simstudy
from tests.support.lab import write_recipes

CODE = """
class Fit:
    def __init__(self, data):
        self.value = data.mean() + hash("text") % 7
def fit(data):
    made = Fit(data)
    data[:] = 0
    return made
def score(result, rng):
    return {"x": getattr(result, "value", result) + rng.random()}
def many(data):
    return data.mean(axis=1)
def bad(data):
    raise KeyError("no fit")
"""
METHODS = {
    "Python": "study.py:fit",
    "Batched": {"use": "study.py:many", "batch": True},
    "R": "f.R:f",
}


@pytest.mark.parametrize("method", ["Python", "Batched", pytest.param("R", marks=pytest.mark.r)])
def test_replay_gives_the_stored_row_with_its_data_and_result(lab, method):
    lab.write("f.R", "f <- function(data) mean(data)")
    lab.study(CODE, replicates=120, methods={method: METHODS[method]}, score="study.py:score")
    stored = lab.computed().set_index(["n", "replicate"]).x
    one = simstudy.replay(
        lab.path / "study.yaml", method=method, replicate=117, at={"n": np.int64(9)}
    )
    assert one.outputs == {"x": stored[9, 117]}
    assert one.data.shape == (9,) and one.data.all(), "as they were before the method"
    offset = getattr(one.result, "value", one.result) - one.data.mean()
    assert offset == pytest.approx(round(offset))


def test_a_notebooks_functions_replay_and_get_their_own_classes_back(lab):
    class Pair(NamedTuple):
        x: float

        def twice(self):
            return 2 * self.x

    study = {"seed": 1, "replicates": 5, "data": lambda rng: Pair(rng.random())}
    study["methods"], twice = {"A": lambda data: {"x": data.twice()}}, Pair.twice
    rows = simstudy.run(study, out=lab.out, report=False).replicates
    one = simstudy.replay(study, method="A", replicate=4)
    assert one.result == one.outputs == {"x": rows.x[3]}
    assert type(one.data) is Pair and Pair.twice is twice


def test_a_method_that_raises_does_so_in_the_caller_with_its_traceback(lab):
    lab.study(CODE, factors={"n": [5]}, methods={"A": "study.py:bad"})
    with pytest.raises(KeyError, match="no fit") as raised:
        simstudy.replay(lab.path / "study.yaml", method="A", replicate=1)
    assert 'in bad\n    raise KeyError("no fit")' in "".join(
        traceback.format_exception(raised.value)
    )


def test_a_result_that_cannot_travel_leaves_the_data_and_the_row(lab):
    code = (
        "import threading\nfit = lambda data: threading.Lock()\nscore = lambda data: {'x': data[0]}"
    )
    lab.study(code, factors={"n": [5]}, methods={"A": "study.py:fit"}, score="study.py:score")
    one = simstudy.replay(lab.path / "study.yaml", method="A", replicate=1)
    assert one.outputs["x"] == one.data[0]
    with pytest.raises(simstudy.RunError, match="the result cannot be brought back"):
        _ = one.result


def test_the_debugger_stops_at_a_method_that_does_not_fail(lab):
    lab.study(factors={"n": [5]})
    command = ["replay", "study.yaml", "--method", "A", "--replicate", 2, "--pdb"]
    shown = lab.cli(*command, input="p data.size * 111\nc\n").stdout
    assert "mean()" in shown and "555" in shown and "x = " in shown
    assert "x = " not in lab.cli(*command, input="q\n").stdout


@pytest.mark.parametrize("name", ["one.pkl", pytest.param("one.rds", marks=pytest.mark.r)])
def test_the_data_are_saved_although_the_method_fails_and_never_over_a_file(lab, name):
    lab.study(CODE, factors={"n": [5]}, methods={"A": "study.py:bad", "B": "study.py:mean"})
    command = ["replay", "study.yaml", "--method", "A", "--replicate", 2, "--save", name]
    lab.cli(*command, status=1)
    if name.endswith("pkl"):
        mean = pickle.loads((lab.path / name).read_bytes()).mean()
    else:
        mean = float(
            subprocess.check_output(
                ["Rscript", "-e", f"cat(mean(readRDS('{name}')))"], cwd=lab.path
            )
        )
    lab.study(factors={"n": [5]}, methods={"B": "study.py:mean"})
    assert mean == pytest.approx(lab.computed().query("method == 'B'").x.iloc[1])
    assert "already exists" in lab.refused(*command)


def test_the_recipe_finds_the_worst_replicate(lab):
    write_recipes(lab)
    shown = subprocess.check_output([sys.executable, "worst.py"], cwd=lab.path, text=True)
    assert (
        f"'futility', 'enrolled': 20, 'estimate': np.float64({int(shown.split()[0]) / 20})" in shown
    )
