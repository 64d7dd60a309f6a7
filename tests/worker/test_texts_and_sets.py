"""Outputs that are a text or a set."""

import shutil

import pytest
from scipy import stats

import simstudy
from tests.support.lab import assert_same, write_recipes

DECIDE = """
def decide(data, n, replicate):
    return {"decision": "win" if data[0] > 0 and n == 9 and replicate > 50 else "go on" if data[0] > 0 else "stop"}
def many(data, n, replicate):
    return {"decision": [decide(one, n, r)["decision"] for one, r in zip(data, replicate)]}
"""
IN_R = """
decide <- function(data, n, replicate) {
  list(decision = if (data[1] > 0 && n == 9 && replicate > 50) "win" else factor(if (data[1] > 0) "go on" else "stop"))
}
choose <- function(data) list(chosen = if (data[4] < 1) c("x1", "x2", "x10")[data[1:3] > 0], k = 1)
"""


def test_shares_add_up_in_every_cell_also_after_growing_and_keeping(lab):
    methods = {"A": "study.py:decide", "B": {"use": "study.py:many", "batch": True}}
    for replicates, values in [(30, {"go on", "stop"}), (400, {"go on", "stop", "win"})]:
        lab.study(DECIDE, replicates=replicates, methods=methods)
        lab.run()
        summary = simstudy.load(lab.out).summary
        assert set(summary.estimand) == values and set(summary.replicates) == {replicates}
        assert summary.groupby(["n", "method"]).value.sum().tolist() == pytest.approx([1] * 4)
    assert summary.query("n == 5 and estimand == 'win'").value.tolist() == [0, 0]
    rows = lab.rows()
    assert rows.equals(lab.computed("--workers", 1))
    assert_same(*(own.drop(columns="method") for _, own in rows.groupby("method")))
    shutil.rmtree(lab.out / ".cache")
    assert "Nothing to compute" in lab.run("--keep")
    assert lab.rows().equals(rows)


@pytest.mark.r
def test_r_gives_the_same_texts_and_sets_and_an_empty_set_is_not_missing(lab):
    code = """
    def choose(data):
        chosen = {name for name, x in zip(["x1", "x2", "x10"], data) if x > 0}
        return {"chosen": chosen if data[3] < 1 else None, "k": 1}
    """
    lab.write("f.R", IN_R)
    methods = {
        f"{name} {file}": f"{file}:{name}"
        for name in ("decide", "choose")
        for file in ("study.py", "f.R")
    }
    lab.study(DECIDE + code.replace("\n    ", "\n"), replicates=100, methods=methods)
    rows = {label: own.drop(columns="method") for label, own in lab.computed().groupby("method")}
    for name in ("decide", "choose"):
        assert_same(rows[f"{name} f.R"], rows[f"{name} study.py"])
    chosen = rows["choose f.R"].filter(like="chosen")
    assert list(chosen) == ["chosen[x1]", "chosen[x2]", "chosen[x10]"]
    assert (chosen == 0).all(axis=1).any() and chosen.isna().all(axis=1).any()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("f'{data[0]:.9f}'", 'the text "x" has'),
        ("'failed' if data[0] > 2 else data[0]", "now a text and now a number"),
    ],
)
def test_a_text_that_is_no_category_is_refused_early(lab, value, message):
    lab.study(
        f"fit = lambda data: {{'x': {value}}}", replicates=10**8, methods={"A": "study.py:fit"}
    )
    assert message in lab.run(status=2)


def test_a_search_can_follow_one_value(lab):
    code = "fit = lambda data: {'decision': 'yes' if data.sum() > 1.645 * data.size**0.5 else 'no'}"
    solve = {"for": "n", "between": [5, 80], "of": "decision[yes]", "target": 0.8}
    data = {"use": "study.py:sample", "with": {"shift": 0.5}}
    lab.study(
        code, factors={}, replicates=3000, solve=solve, data=data, methods={"A": "study.py:fit"}
    )
    lab.run()
    found = simstudy.load(lab.out).summary.query("measure == 'solution'").iloc[0]
    assert found.value == pytest.approx(((1.645 + 0.8416) / 0.5) ** 2, abs=4 * found.mcse)


def test_the_recipes_trial_stops_as_often_as_theory_says(lab):
    write_recipes(lab)
    summary = simstudy.run(lab.path / "trial.yaml", out=lab.out, report=False).summary
    stopped = summary.query("estimand == 'futility'")
    assert (abs(stopped.value - stats.binom.cdf(4, 20, [0.2, 0.4])) < 4 * stopped.mcse).all()
