"""Estimands, named levels, `exclude`, `when`, `grid` and `setup`."""

import re

import numpy as np
import pandas as pd
import pytest

import simstudy
from tests.support.lab import EXAMPLES, assert_same

MODEL = """
import os
import numpy as np, pandas as pd

def population(rng, n):
    with open("calls", "a") as log:
        log.write(f"{n}\\n")
    return {"x": rng.normal(size=(n, 3)), "scale": float(os.environ.get("SCALE", 1)), "head": [n, 0, 0]}

def sample(rng, setup, beta):
    x = pd.DataFrame(setup["x"], columns=["x1", "x2", "x3"])
    return x, x @ beta + setup["scale"] * rng.normal(size=len(x))

def ml(data):
    import statsmodels.api as sm
    fit = sm.OLS(data[1], data[0]).fit()
    return pd.DataFrame({"estimate": fit.params, "se": fit.bse})

def firth(data):
    return ridge(data, 0.1)

def ridge(data, lam):
    x, y = data[0].to_numpy(), data[1].to_numpy()
    inverse = np.linalg.inv(x.T @ x + lam * np.eye(3))
    return {"estimate": dict(zip(data[0], inverse @ x.T @ y)), "se": np.sqrt(inverse.diagonal())}
"""
CONFIG = """\
seed: 1
replicates: 12
factors:
  n: [50, 200]
  beta: {weak: [0.2, 0, 0], strong: [1.5, 0.5, 0.25]}
exclude: [{n: 50, beta: strong}]
setup: model.py:population
data: model.py:sample
methods:
  ML: model.py:ml
  Firth: {use: "model.py:firth", when: {n: [50]}}
  Ridge: {use: "model.py:ridge", grid: {lam: [0.5, 2]}}
report:
  - {kind: performance, estimate: estimate, se: se, truth: beta}
"""
BETA = {"weak": [0.2, 0, 0], "strong": [1.5, 0.5, 0.25]}
QUICK = CONFIG.replace("model.py:ml", "model.py:firth")


@pytest.fixture
def model(lab):
    lab.write("model.py", MODEL)
    lab.write("study.yaml", QUICK)
    return lab


def summary(lab):
    return simstudy.load(lab.out).summary


def test_a_regression_study_equals_the_same_flattened_by_hand(model):
    model.write("study.yaml", CONFIG)
    shown = model.cli("run", "study.yaml").stdout
    rows, found = (
        model.rows(),
        model.summary().set_index(["measure", "n", "beta", "estimand", "method"]),
    )
    assert rows.groupby("method").size().to_dict() == {
        "ML": 36,
        "Firth": 12,
        "Ridge (lam=0.5)": 36,
        "Ridge (lam=2)": 36,
    }
    assert "failed" not in shown
    for place, name in enumerate(["x1", "x2", "x3"]):
        flat = rows.assign(true=rows.beta.map(lambda level, place=place: BETA[level][place]))
        flat["se"] = rows[f"se[{name}]"].fillna(rows[f"se[{place}]"])
        columns = {"estimate": f"estimate[{name}]", "se": "se", "truth": "true"}
        by_hand = simstudy.summarise(flat, by=["n", "beta"], **columns).summary.assign(
            estimand=name
        )
        by_hand = by_hand.set_index(found.index.names)
        np.testing.assert_allclose(
            found.loc[by_hand.index, ["value", "mcse"]], by_hand[["value", "mcse"]], atol=1e-12
        )
    assert len(found) == 3 * len(by_hand)
    page = (model.out / "report.md").read_text()
    assert "weak = \\[0.2, 0, 0\\]" in page
    assert "| 200 | 1 | 200 | 0 | 0 |" in page
    replayed = model.cli(
        "replay", "study.yaml", "--method", "Ridge (lam=2)", "--replicate", 3, "--at", "n=50"
    )
    stored = rows.query("method == 'Ridge (lam=2)' and replicate == 3")["estimate[x2]"].iloc[0]
    assert f"estimate[x2] = {float(stored)!r}" in replayed.stdout


def test_renaming_and_growing_change_and_recompute_no_old_row(model):
    model.run()
    old = model.rows(with_seconds=True)
    grown = (
        QUICK.replace("weak", "faint")
        .replace("[0.5, 2]", "[9, 0.5, 2]")
        .replace("strong: [", "more: [1, 1, 1], strong: [")
    )
    model.write("study.yaml", grown.replace("exclude: [", "exclude: [{n: [200], beta: more}, "))
    assert "Reusing 120 rows" in model.run()
    new = model.rows(with_seconds=True).query("beta != 'more' and method != 'Ridge (lam=9)'")
    assert_same(new.replace({"beta": {"faint": "weak"}}), old)
    assert "is valid" in model.cli("check", "study.yaml", "--replicates", 1).stderr


def test_setup_runs_once_for_its_arguments_and_its_value_keys_the_rows(model, monkeypatch, cluster):
    runs = []
    for flags in (["--workers", 1], ["--workers", 2], ["--scheduler", cluster[0]]):
        model.write("calls", "")
        runs.append(model.computed(*flags))
        assert sorted((model.path / "calls").read_text().split()) == ["200", "50"]
    assert runs[0].equals(runs[1]) and runs[0].equals(runs[2])
    model.run()
    monkeypatch.setenv("SCALE", "2")
    assert "120 stale because the set-up value changed" in model.run()
    monkeypatch.setenv("SCALE", "none")
    assert re.search(
        "setup function failed:\n.*in population\n.*ValueError", model.run(status=1), re.DOTALL
    )


def test_no_step_can_change_the_set_up_value_for_another(lab):
    code = """
    make = lambda: {"x": np.zeros(3), "list": []}
    def writes(setup):
        setup["x"][0] = 1
    def appends(setup):
        setup["list"].append(1)
        return {"x": len(setup["list"]) + setup["x"].sum()}
    """
    lab.study(
        code, setup="study.py:make", methods={"W": "study.py:writes", "A": "study.py:appends"}
    )
    assert "read-only" in lab.run(status=1)
    assert set(lab.rows().query("method == 'A'").x) == {1}


def test_a_blank_cell_is_no_failure_and_leaves_the_verdict_alone(lab):
    methods = {"A": "study.py:mean", "B": {"use": "study.py:noisy", "when": {"n": 5}}}
    values = [{"mean": 0}, {"at": {"n": 9}, "method": "B", "mean": 0}]
    pair = {
        "kind": "paired",
        "of": "x",
        "baseline": "B",
        "better": "lower",
        "expected": {"values": [{"win_rate": 0.5}]},
    }
    lab.study(
        methods=methods, report=[{"kind": "mean", "of": "x", "expected": {"values": values}}, pair]
    )
    shown = lab.cli("run", "study.yaml", "--strict").stdout
    assert not re.search("n/a|failed|partial", shown)
    assert '"when" leaves' in lab.refused(
        "replay", "study.yaml", "--method", "B", "--replicate", 1, "--at", "n=9"
    )


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("when: {n:", "when: {m:", 11, 'no factor "m"'),
        ("when: {n: [50]", "when: {n: [5]", 11, 'no level of "n" called "5"'),
        ("beta: strong}]", "beta: strnog}]", 6, 'Did you mean "strong"?'),
        ("{n: 50, beta: strong}", "{n: 50}, {n: 200}", 6, "leaves no condition"),
        ("truth: beta", "truth: betas", 14, 'Did you mean "beta"?'),
        (
            "truth: beta",
            "truth: [1, 2]",
            14,
            '"truth" has 2 values, but "estimate" has 3 estimands',
        ),
        ("truth: beta", "truth: {x1: 1, x9: 2}", 14, 'no estimand "x9"'),
        ("grid: {lam", "grid: {n: [1], lam", 12, '"n" is in the grid, and is also a factor'),
        ("grid: {lam", "grid: {lma: [1], lam", 12, 'no parameter "lma"'),
        ("[50, 200]", "[50, {a: 1}]", 4, "needs a name"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(model, old, new, line, cause):
    model.write("study.yaml", QUICK.replace(old, new))
    assert re.search(f"study.yaml:{line}: .*{re.escape(cause)}", model.refused("run", "study.yaml"))


def run(lab, method, report=(), **more):
    study = {
        "seed": 1,
        "replicates": 4,
        "data": lambda rng: rng.normal(size=3),
        "report": list(report),
    }
    methods = method if isinstance(method, dict) and "use" not in method else {"A": method}
    return simstudy.run(study | {"methods": methods} | more, out=lab.out, report=False, workers=1)


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        ({"x": np.eye(2)}, "a matrix of shape (2, 2)"),
        ({"x": pd.Series([1, 2], ["a", "a"])}, 'the estimand "a" twice'),
        (pd.DataFrame({"x": ["a"]}), "other than numbers"),
        (np.ones(2), '{"estimate": value}'),
    ],
)
def test_what_cannot_be_used_fails_with_the_cause(lab, returned, cause):
    with pytest.raises(simstudy.RunError, match="failed on every"):
        run(lab, lambda: returned)
    assert cause in lab.rows().message[0]


def test_too_many_outputs_and_none_at_all_are_refused(lab):
    with pytest.raises(simstudy.InputError, match="20,001 outputs, and the limit is 20,000"):
        run(lab, lambda: {"x": np.zeros(20_001)}, replicates=10**8)
    with pytest.raises(simstudy.InputError, match="at most 20,000 outputs"):
        run(lab, lambda data: {"x": {f"{data[0]} {k}": 1 for k in range(500)}}, replicates=10**8)
    with pytest.raises(simstudy.RunError, match="returned None"):
        run(lab, lambda: None)


def test_every_form_of_vector_gives_the_same_columns_also_in_batches(lab):
    methods = {
        "array": lambda data: {"x": data},
        "list": lambda data: pd.Series({"x": list(data), "gone": None}),
        "frame": lambda data: pd.DataFrame({"x": data}),
        "mapping": lambda data: {"x": {2: data[2], 0: data[0], 1: data[1]}},
        "batch": {"use": lambda data: {"x": data}, "batch": True},
        "batch frame": {"use": lambda data: {"x": pd.DataFrame(data)}, "batch": True},
    }
    plain = run(lab, methods)
    scored = run(lab, methods, score=lambda result: {"x": result["x"]}).replicates
    for rows in (plain.replicates, scored):
        assert list(rows)[-3:] == ["x[0]", "x[1]", "x[2]"]
        assert (rows.groupby("replicate")[["x[0]", "x[1]", "x[2]"]].nunique() == 1).all().all()
        assert rows["x[2]"].notna().all()
    assert plain.summary.groupby("entry").estimand.nunique().to_dict() == {"mean-x": 3}


def test_estimands_are_matched_by_name_in_every_kind_and_by_position_only_if_safe(lab):
    methods = {
        "A": lambda data, n: {"x": {"a": 1 + n + data[0] / 1e9, "b": 2.0}},
        "B": lambda data: {"x": {"b": 5.0} if data[0] > 0 else {"c": None, "b": 5.0}},
    }
    report = [
        {"kind": "performance", "estimate": "x", "truth": "true"},
        {"kind": "paired", "of": "x", "baseline": "A", "better": "lower"},
        {"kind": "boxplot", "of": "x"},
        {"kind": "rate", "of": "x", "over": "n"},
    ]
    factors = {"n": [1, 3], "true": {"only": {"b": 1, "a": 0}}}
    results = run(lab, methods, report, factors=factors)
    found = results.summary.query("n != 3").set_index(["measure", "estimand", "method"]).value
    keys = [
        ("bias", "b", "A"),
        ("bias", "b", "B"),
        ("difference", "b", "B"),
        ("median", "a", "A"),
        ("slope", "a", "A"),
    ]
    assert [found[key] for key in keys] == pytest.approx([1, 4, 3, 2, np.log(2) / np.log(3)])
    assert ("bias", "a", "B") not in found
    results.write(lab.path / "report")
    with pytest.raises(simstudy.InputError, match="matched by position"):
        run(lab, methods, [report[0] | {"truth": [0, 1]}], factors={"n": [1]})


def test_released_names_keep_their_meaning(lab):
    factors = {"setup": [2], "estimand": ["a"]}
    results = run(lab, lambda data, setup, estimand: {"x[0]": data[0] * 0 + setup}, factors=factors)
    assert results.summary[["of", "estimand", "value"]].to_numpy().tolist() == [["x[0]", "a", 2]]


@pytest.mark.parametrize("example", ["regression", "odds-ratio"])
def test_the_examples_agree_with_theory(lab, example):
    lab.cli("new", "mine", "--from", example)
    assert simstudy.run(lab.path / "mine.yaml", out=lab.out, report=False).verdict == "agrees"
    assert len((EXAMPLES / f"{example}.yaml").read_text().splitlines()) < 40
