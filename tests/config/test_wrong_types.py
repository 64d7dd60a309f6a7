"""No value of any key gives a traceback: a study is either refused in words, or it runs."""

import copy
import json
import random
from functools import reduce
from operator import getitem

import pytest

from simstudy.api.locating import read_study
from simstudy.config.amount import Solve, Until
from simstudy.config.claim_keys import Claim
from simstudy.config.entries import Expected, ExpectedValue, OwnMeasure
from simstudy.config.plot import Plot
from simstudy.config.quoted import Quoted
from simstudy.config.steps import Data, Method, Stage, Step, Storable
from simstudy.config.study import Study
from simstudy.core.errors import InputError
from simstudy.graph.code import find_code
from simstudy.report.kinds import KINDS

CODE = """
def constant(): return 1
def centred(data): return data - data.mean()
def spread(centred): return {"x": centred.std()}
def scored(result): return result
def doubled(rows): return {"twice": 2 * rows["x"]}
def middle(rows): return float(rows["x"].median())
"""
BASE = {
    "seed": 7,
    "replicates": 4,
    "factors": {"n": [5, 9]},
    "data": {"use": "study.py:sample"},
    "methods": {"A": {"use": "study.py:mean"}, "B": {"use": "study.py:noisy"}},
}
ENTRIES = {
    "mean": {"of": "x"},
    "paired": {"of": "x", "baseline": "A", "better": "lower"},
    "boxplot": {"of": "x"},
    "rate": {"of": "x", "over": "n"},
    "performance": {"estimate": "x", "truth": 0},
}
ENTRY = ("report", 0)
SEARCH = {"for": "shift", "between": [-1.0, 1.0], "of": "x", "target": 0}
EXPECTED = {"values": [{"mean": 0}]}
STAGED = {"stages": {"centred": {"use": "study.py:centred"}}, "methods": {"A": "study.py:spread"}}


def report(kind="mean", **keys):
    return {"report": [{"kind": kind, "name": "T", "plot": False, **ENTRIES[kind], **keys}]}


# Each part of a config: its model, its place, and what a valid study needs so as to have it.
PARTS = [
    (Study, (), report()),
    (Data, ("data",), report()),
    (Method, ("methods", "B"), report()),
    (Stage, ("stages", "centred"), report() | STAGED),
    (Storable, ("setup",), report() | {"setup": {"use": "study.py:constant"}}),
    (Step, ("score",), report() | {"score": {"use": "study.py:scored"}}),
    (Step, ("derive",), report() | {"derive": {"use": "study.py:doubled"}}),
    (Until, ("replicates",), report() | {"replicates": {"until": {"mean": 9}, "max": 4}}),
    (Solve, ("solve",), {"solve": SEARCH, "replicates": 200}),
    (Quoted, ("numbers", "a"), report() | {"numbers": {"a": {"entry": "T"}}}),
    (Plot, (*ENTRY, "plot"), report(plot={})),
    (Claim, (*ENTRY, "claims", 0), report(claims=[{"measure": "mean", "below": 9}])),
    (Expected, (*ENTRY, "expected"), report(expected=EXPECTED)),
    (ExpectedValue, (*ENTRY, "expected", "values", 0), report(expected=EXPECTED)),
    (
        OwnMeasure,
        (*ENTRY, "measures", 0),
        report(measures=[{"name": "middle", "use": "study.py:middle"}]),
    ),
    *((KINDS[kind], ENTRY, report(kind)) for kind in ENTRIES),
]
SCALARS = [
    *("null", "true", "false", "0", "-1", "2.5", ".nan", ".inf", "1e308", "1e-320", "9" * 400),
    *('""', "x", "n", '"a:b"', r'"\0"', r'"\ud800"', r"'$\frac{'", "a" * 300, "2024-01-31"),
    *("[]", "{}"),
]
NESTINGS = ["@", "[@]", "[[@], 1]", "[{n: @}]", "{n: @}", "{n: [@]}", "{mean: @}", "{method: @}"]
VALUES = [nesting.replace("@", scalar) for nesting in NESTINGS for scalar in SCALARS]


def keys_of(model):
    return [field.alias or name for name, field in model.model_fields.items()]


def config_with(place, keys, key, value):
    """The YAML of a valid study, but for the one key at `place`, which has the text `value`."""
    config = copy.deepcopy(BASE | keys)
    reduce(getitem, place, config)[key] = "@"
    return json.dumps(config).replace('"@"', value)


def is_accepted(lab, text):
    lab.write("study.yaml", text)
    try:
        return not find_code(read_study(lab.path / "study.yaml")).problems
    except InputError:
        return False


@pytest.mark.parametrize(
    ("model", "place", "keys"), PARTS, ids=[model.__name__ for model, _, _ in PARTS]
)
def test_any_value_of_any_key_is_read_or_refused(lab, model, place, keys):
    lab.study(CODE)
    assert is_accepted(lab, json.dumps(BASE | keys))
    draw = random.Random(str((model.__name__, place)))
    texts = [config_with(place, keys, key, draw.choice(VALUES)) for key in keys_of(model)]
    accepted = [is_accepted(lab, text) for text in texts]
    assert not all(accepted)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"inputs": ["a\0"]}, "no character"),
        ({"labels": {"\ud800": "n"}}, "no character"),
        ({"inputs": ["a" * 300]}, "does not exist"),
        ({"factors": {"n": [10**400]}}, "too large"),
        (report(plot={"reference": 1e308}), "too large"),
        (report(expected={"values": [{"mean": 1e308}]}), "too large"),
        ({"solve": SEARCH | {"between": [0, 1e308]}, "replicates": 200}, "too large"),
        ({"solve": SEARCH | {"between": [1e-320, 1]}, "replicates": 200}, "too close"),
    ],
)
def test_a_value_of_the_right_type_that_cannot_be_used_is_refused(lab, keys, cause):
    lab.study()
    lab.write("study.yaml", json.dumps(BASE | keys))
    assert cause in lab.refused("run", "study.yaml")


def test_a_search_may_start_from_a_tiny_bound(lab):
    lab.study(solve=SEARCH | {"between": [1e-99, 1.0]}, replicates=200, factors={"n": [5]})
    lab.run("--workers", 1)
    assert lab.rows()["shift"].min() == 1e-99
