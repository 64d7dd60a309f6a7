"""Data that are drawn a whole block at a time."""

import numpy as np
import pytest

import simstudy
from tests.support.lab import KILL, assert_same, wait_until

CODE = """
import os, time

def block(rng, replicates, n):
    return {"y": rng.normal(n**0.5 / 4, 1, (replicates, 3)), "w": rng.random(replicates)}

def many(data, rng):
    time.sleep(float(os.environ.copy().get("PAUSE", 0)))
    return {"x": data["y"].sum(axis=1) + data["w"], "own": [one.random() for one in rng]}

def one(data):
    data["y"] += 1
    return {"x": data["y"].sum() - 3 + data["w"], "big": data["y"][0] > 2.96}

def touchy(data, how):
    if (data["w"] > 0.9).any():
        os._exit(3) if how == "crash" else 1 / 0
    return {"x": data["w"]}

shared = lambda rng, replicates, n: (rng.random(replicates), rng.normal())
across = lambda rng, replicates, n: rng.random((n, replicates))
"""
METHODS = {"One": "study.py:one", "Many": {"use": "study.py:many", "batch": True}}
STUDY = {"replicates": 130, "data": {"use": "study.py:block", "batch": 50}, "methods": METHODS}


@pytest.fixture
def rows(lab):
    lab.study(CODE, **STUDY)
    return lab.computed("--workers", 1)


def test_each_method_gets_the_same_replicates_on_any_workers_in_shards_and_as_it_grows(lab, rows):
    one, many = (rows.query(f"method == '{label}'").x.to_numpy() for label in METHODS)
    np.testing.assert_allclose(one, many)
    assert len(set(many)) == 260 == rows.own.nunique()
    assert_same(rows, lab.computed("--workers", 2))
    lab.run("--replicates", 61)
    assert_same(rows.query("replicate <= 61"), lab.rows())
    assert "244" in lab.run()
    assert_same(rows, lab.rows())
    for shard in ("2/2", "1/2"):
        lab.run("--shard", shard, "--out", "array")
    assert "Nothing to compute" in lab.run("--out", "array")
    assert_same(rows, lab.rows("array"))
    assert "0 different" in lab.cli("verify", "study.yaml").stderr


def test_a_killed_run_resumes_to_the_same_rows(lab, rows):
    process = lab.start("--workers", "1", PAUSE="0.4")
    wait_until(lambda: list(lab.out.glob(".cache/log/*/*.parquet")))
    process.send_signal(KILL)
    process.wait()
    lab.run()
    assert_same(rows, lab.rows())


def test_replay_gives_one_replicates_slice(lab, rows):
    for label in METHODS:
        found = simstudy.replay(lab.path / "study.yaml", method=label, replicate=77, at={"n": 9})
        assert found.data["y"].shape == (3,)
        assert (
            found.outputs["x"]
            == rows.query("n == 9 and replicate == 77 and method == @label").x.item()
        )


def test_another_size_of_block_is_another_study(lab):
    lab.study(CODE, **STUDY)
    lab.run()
    lab.config(**STUDY | {"data": {"use": "study.py:block", "batch": 60}})
    lab.run()
    assert_same(lab.rows(), lab.computed())


def test_only_the_replicates_at_fault_are_marked(lab):
    methods = {
        how: {"use": "study.py:touchy", "with": {"how": how}, "batch": True}
        for how in ("crash", "error")
    }
    lab.study(
        CODE,
        replicates=14,
        factors={"n": [5]},
        data={"use": "study.py:block", "batch": 12},
        methods=methods,
    )
    lab.run()
    rows = lab.rows()
    for how, own in rows.groupby("method"):
        assert set(own.status) == {"ok", how} and own.x.max() <= 0.9
    assert rows.groupby("replicate").x.count().isin([0, 2]).all()


def test_until_and_solve(lab, rows):
    report = [{"kind": "mean", "of": "x"}]
    lab.config(**STUDY | {"replicates": {"until": {"mean": 0.1}, "max": 1000}}, report=report)
    lab.run()
    assert 250 < lab.rows().replicate.max() < 500
    assert_same(rows, lab.rows().query("replicate <= 130"))
    solve = {"for": "n", "between": [10, 1000], "of": "big", "target": 0.8}
    lab.config(
        **STUDY | {"replicates": 2000, "factors": {}, "methods": {"One": "study.py:one"}},
        solve=solve,
    )
    lab.run("--out", "search")
    found = simstudy.load(lab.path / "search").summary.iloc[0]
    assert abs(found.value - (4 * 2.8016) ** 2) < 4 * found.mcse


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            {"use": "study.py:shared", "batch": 7},
            "data[1] is one float. Each part needs a first axis of 7",
        ),
        ({"use": "study.py:across", "batch": 7}, "data has the shape (5, 7)"),
        ({"use": "study.py:sample", "batch": 7}, 'needs the parameter "replicates"'),
        ({"use": "study.py:block", "batch": True}, '"batch" must be a whole number'),
        ({"use": "study.py:block"}, 'nothing fills the parameter "replicates"'),
    ],
)
def test_data_that_are_no_block_are_refused(lab, data, message):
    lab.study(CODE, **STUDY | {"data": data})
    assert message in lab.refused("run", "study.yaml", "--workers", 1)


@pytest.mark.r
def test_r_can_draw_a_block(lab):
    lab.write("f.R", "draw <- function(replicates, n) matrix(rnorm(replicates * n), replicates)")
    lab.study(replicates=25, data={"use": "f.R:draw", "batch": 10}, methods={"A": "study.py:mean"})
    lab.run()
    assert lab.rows().x.nunique() == 50
