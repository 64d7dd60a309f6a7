"""A method that misbehaves gets a row, and changes no other."""

import shlex

import numpy as np
import pandas as pd
import pytest

import simstudy
from tests.support.lab import assert_same
from tests.support.troubled import (
    STATUSES,
    TROUBLE,
    assert_exactly_the_troubled_rows_failed,
    methods,
)


@pytest.mark.parametrize("workers", [1, 2])
def test_exactly_the_troubled_replicates_are_marked(lab, workers):
    lab.study(TROUBLE, replicates=12, timeout=1, methods=methods(*STATUSES))
    rows = lab.computed("--workers", workers)
    assert_exactly_the_troubled_rows_failed(rows)
    lab.config(replicates=12, methods={"Good": "study.py:first"})
    alone = lab.computed().drop(columns="message")
    assert_same(rows.query("method == 'Good'").drop(columns="message"), alone)


def test_messages_are_grouped_and_counted_and_can_be_replayed(lab):
    lab.study(
        TROUBLE, replicates=200, factors={"n": [3]}, methods=methods("raise", "warn", "infinite")
    )
    done = lab.cli("run", "study.yaml")
    count = (lab.rows().query("method == 'Good'").x > 1).sum()
    assert f"{count} × error: ValueError: too big" in done.stderr
    assert f"{count} × warning: UserWarning: careful" in done.stderr
    assert done.stderr.count("careful") == 1
    counts = pd.read_csv(lab.out / "tables" / "mean-x--replicates.csv", index_col="Method")
    assert (
        counts[["Failed", "Warned", "Not finite"]].to_numpy().tolist()
        == (count * np.eye(3)).tolist()
    )
    assert done.stdout.count(")†") == 3
    command = next(
        line for line in done.stderr.splitlines() if "replay" in line and "raise" in line
    )
    replayed = lab.cli(*shlex.split(command)[1:], status=1).stderr
    assert "in trouble\n    raise ValueError" in replayed
    assert f"Computing {count}: {count} that failed before" in lab.run("--retry-failed")


def test_timeouts_are_retried_when_the_limit_rises(lab, monkeypatch):
    code = """
    import os, time
    def naps(data, n, replicate):
        time.sleep(int(os.environ.copy()["NAP"]) * ((n, replicate) == (5, 2)))
        return {"x": 1}
    """
    monkeypatch.setenv("NAP", "999")
    study = {"replicates": 6, "methods": {"A": "study.py:naps"}}
    lab.study(code, timeout=2, **study)
    lab.run()
    assert set(lab.rows().status) == {"ok", "timeout"}
    assert "Nothing to compute" in lab.run()
    monkeypatch.setenv("NAP", "0")
    lab.config(timeout=30, **study)
    assert "timed out under a lower limit" in lab.run()
    assert set(lab.rows().status) == {"ok"}


def test_a_crash_that_does_not_recur_is_not_recorded(lab):
    lab.study(
        """
        import os

        def once(data):
            if not os.path.exists("crashed"):
                os.mkdir("crashed")
                os._exit(1)
            return {"x": 1}
        """,
        methods={"A": "study.py:once"},
    )
    assert set(lab.computed("--workers", 1).status) == {"ok"}
    assert (lab.path / "crashed").exists()


def test_a_failing_data_function_stops_the_run_and_keeps_finished_work(lab):
    lab.study(
        "def rare(rng, n):\n    assert rng.random() < 0.999\n    return rng.random(n)",
        data="study.py:rare",
        replicates=10**5,
    )
    said = lab.run(status=1)
    assert "in rare\n    assert rng.random()" in said
    assert "simstudy replay" in said
    assert set(simstudy.load(lab.out).replicates.status) == {"ok"}


def test_a_method_that_always_fails_is_noticed_at_once_and_fails_the_run(lab):
    lab.study(
        "bad = lambda data: 1 / 0",
        replicates=10**7,
        methods={"A": "study.py:mean", "Bad": "study.py:bad"},
    )
    process = lab.start()
    try:
        assert any("failed on every replicate so far" in line for line in process.stderr)
        assert process.poll() is None
    finally:
        process.kill()
        process.wait()
    done = lab.cli("run", "study.yaml", "--replicates", 5, status=1)
    assert "Bad failed on every replicate" in done.stderr
    assert "n/a†" in done.stdout
