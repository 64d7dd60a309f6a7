"""The audit, `--keep` and `verify` pass only on evidence, and a fault costs only its own rows."""

import json
import os
import platform
import re
import signal
import time

import numpy as np
import pandas as pd
import psutil
import pytest

from tests.support.lab import assert_same, wait_until
from tools.calibration import comparison

ONE = {"methods": {"A": "study.py:fit"}}


def fit(lab, body, top="", **changes):
    lines = body.replace("; ", "\n    ")
    code = f"import os, subprocess, time\n{top}\ndef fit(data):\n    {lines}"
    lab.study(code, **(ONE | changes))


def verify(lab, status=0):
    return lab.refused("verify", "study.yaml", status=status)


def record(lab):
    return json.loads((lab.out / "run.json").read_text())


def rewrite_rows(lab, change):
    change(pd.read_parquet(path := lab.out / "replicates.parquet")).to_parquet(path, index=False)


def as_if_from_another_python(lab):
    path, version = lab.out / "run.json", platform.python_version()
    path.write_text(path.read_text().replace(f'"{version}"', f'"{version}0"'))


@pytest.mark.parametrize(("now", "ends"), [("os._exit(3)", "crash"), ("1 / 0", "error")])
def test_a_good_row_that_now_fails_is_different(lab, now, ends):
    fit(lab, "return {'x': data[0]}", replicates=5)
    lab.run()
    fit(lab, now, replicates=5)
    said = verify(lab, 1)
    assert "0 identical" in said and f'stored as "ok" and now ends as "{ends}"' in said
    assert "Not keeping" in lab.run("--keep", status=1)
    assert set(lab.rows().status) == {ends}


def test_a_stored_crash_that_recurs_is_identical_and_one_that_does_not_is_different(lab):
    fit(lab, "data[0] > 1.7 and os._exit(3); return {'x': data[0]}")
    lab.run()
    assert "crash" in set(lab.rows().status)
    assert " 0 different" in verify(lab)
    fit(lab, "return {'x': data[0]}")
    assert 'stored as "crash" and now ends as "ok"' in verify(lab, 1)


def test_a_method_of_which_no_row_was_compared_has_not_passed(lab):
    fit(lab, "return {'x': data[0]}", replicates=2, timeout=0.1)
    lab.run()
    fit(lab, "time.sleep(9)", replicates=2, timeout=0.1)
    said = verify(lab, 1)
    assert "2 not compared" in said and 'no row of "A" could be compared' in said
    assert "Not keeping" in lab.run("--keep", status=1)


def test_verify_gives_every_method_a_row(lab):
    lab.study()
    lab.run()
    assert "Recomputed 2 of" in lab.refused("verify", "study.yaml", "--rows", 1, status=0)


@pytest.mark.parametrize(("share", "size", "status"), [(0.2, 2, 1), (1, 1e-4, 0)])
def test_rows_from_elsewhere_are_never_called_rounding(lab, share, size, status):
    fit(lab, "return {'x': data[0]}", replicates=1000)
    lab.run()
    rng = np.random.default_rng(0)
    noise = (rng.random(2000) < share) * rng.normal(0, size, 2000)
    rewrite_rows(lab, lambda rows: rows.assign(x=rows.x + noise))
    as_if_from_another_python(lab)
    said = verify(lab, status)
    assert int(re.search(r"(\d+) different", said)[1]) > 20 and "by up to" in said


@pytest.mark.parametrize("change", ["+ 100", "* 100"])
def test_an_output_that_does_not_repeat_is_tested_for_a_change(lab, change):
    draw = "return {'size': data.size, 'x': np.random.default_rng().normal() %s}"
    fit(lab, draw % "", replicates=200)
    lab.run()
    said = verify(lab)
    assert "x does not repeat, and shows no shift" in said and "valid" not in said
    fit(lab, draw % change, replicates=200)
    assert "x does not repeat, and has moved" in verify(lab, 1)
    assert "Not keeping" in lab.run("--keep")


def test_too_few_rows_of_an_output_that_does_not_repeat_show_nothing(lab):
    fit(lab, "return {'x': np.random.default_rng().normal()}", replicates=3)
    lab.run()
    assert "too few rows were recomputed to test them" in verify(lab, 1)


def test_a_timing_may_change_with_the_machine(lab, monkeypatch):
    pause = "time.sleep(float(os.environ.copy()['PAUSE']) * (1 + abs(data[0])))"
    elapsed = "return {'x': data[0], 'ms': 1000 * (time.perf_counter() - start)}"
    fit(lab, f"start = time.perf_counter(); {pause}; {elapsed}")
    monkeypatch.setenv("PAUSE", "0.005")
    lab.run()
    monkeypatch.setenv("PAUSE", "0.015")
    assert "ms seems to be a timing" in verify(lab)
    assert "Nothing to compute" in lab.run()


def test_the_tests_across_environments_seldom_err():
    assert all(holds for holds, _ in comparison.checks(100))


def test_an_unexplained_difference_is_recomputed_once_and_then_marked(lab, monkeypatch):
    """One row in twenty follows a hidden input, and there is no time to find that out."""
    monkeypatch.setattr("simstudy.audit.confirm._CERTAIN", np.inf)
    fit(
        lab,
        "return {'x': data[0] + (data[1] > 1.6) * int(os.environ.copy()['K'])}",
        replicates=1500,
    )
    said = []
    for k in "012":
        monkeypatch.setenv("K", k)
        said.append(lab.run())
    assert "Computing 3,000: 3,000 stale because x came out differently" in said[1]
    assert "Nothing to compute" in said[2] and "x does not repeat" in said[2]


@pytest.mark.parametrize("flags", [[], ["--retry-failed"]])
def test_failures_are_tried_again_once_the_machine_is_mended(lab, monkeypatch, flags):
    fit(
        lab,
        "return {'x': os.environ.copy()['SOLVER'] * 0 or 1 if data[0] > 2.3 else 0}",
        replicates=500,
    )
    lab.run()
    before = lab.rows(with_seconds=True)
    assert "Nothing to compute" in lab.run()
    monkeypatch.setenv("SOLVER", "")
    failed = before.status != "ok"
    assert f"Computing {failed.sum()}: {failed.sum()} that failed before." in lab.run(*flags)
    after = lab.rows(with_seconds=True)
    assert set(after.status) == {"ok"} and after[~failed].seconds.equals(before[~failed].seconds)


def test_failures_of_a_passing_outage_are_tried_again_in_the_same_run(lab):
    body = "if data[0] > 1.5 and not os.system('mkdir down 2>&-'): raise OSError('down')"
    fit(lab, f"{body}; return {{'x': data[0]}}")
    assert "Computing 1: 1 that failed before" in lab.run()
    assert set(lab.rows().status) == {"ok"}


def test_failures_by_bad_luck_are_not_tried_until_they_succeed(lab):
    fit(
        lab,
        "x = np.random.default_rng().random(); assert x > 0.03; return {'x': x}",
        replicates=400,
    )
    for _ in range(2):
        assert "failed before" not in lab.run()
    assert "error" in set(lab.rows().status)


def test_keep_computes_every_failure_again(lab):
    fit(lab, "assert data[0] < 2.5; return {'x': data[0]}", replicates=1000)
    lab.run()
    failed = (lab.rows().status != "ok").sum()
    fit(lab, "return {'x': data[0]}", replicates=1000)
    assert f"Kept {2000 - failed:,} stale rows" in lab.run("--keep")
    assert failed and set(lab.rows().status) == {"ok"}


def test_a_faulty_method_costs_no_other_its_rows(lab):
    lab.write(
        "bad.py", "seen = []\ndef fit(data):\n    seen.append(1)\n    return {'x': len(seen)}"
    )
    lab.study(methods={"Bad": "bad.py:fit", "Good": "study.py:mean"})
    assert 'the method "Bad"' in lab.run(status=2)
    lab.config(methods={"Good": "study.py:mean"})
    assert "Reusing all 60 rows" in lab.run()


MIXING = {
    "a variance": "((data - data.mean()) ** 2).mean(axis=1)",
    "a test": "data[:, 0] > data.mean() + 1.645",
    "a neighbour": "np.roll(data, 1)[:, 0]",
    "a count": "np.full(len(data), data.max().round(1))",
}


@pytest.mark.parametrize("case", MIXING)
def test_a_batched_method_that_mixes_its_replicates_is_stopped(lab, case):
    def methods(batch):
        return {"A": {"use": "study.py:fit", "batch": batch}, "B": "study.py:mean"}

    fit(lab, f"return {{'x': {MIXING[case]}}}", replicates=1000, methods=methods(True))
    said = lab.run(status=2)
    assert 'the method "A", study.py:fit, gives other "x"' in said and "batch: coupled" in said
    lab.config(replicates=1000, methods=methods("coupled"))
    assert "Reusing 2,000 rows" in lab.run()
    lab.config(replicates=1000, methods=methods(True))
    assert "batch: coupled" in verify(lab, 1)


def test_mixing_is_found_in_whole_blocks_and_by_check(lab):
    draw = "draw = lambda rng, replicates, n: {'y': rng.normal(size=(replicates, n))}"
    steps = {
        "data": {"use": "study.py:draw", "batch": 5000},
        "methods": {"A": {"use": "study.py:fit", "batch": True}},
    }
    fit(lab, "return {'x': (data['y'] / data['y'].std()).mean(axis=1)}", draw, **steps)
    assert "batch: coupled" in lab.refused("check", "study.yaml")


def test_replay_gives_the_stored_row_though_the_setup_changes_a_global(lab):
    top = "W = np.ones(5)\ndef prepare():\n    W[:] /= 5\n    return 1"
    fit(lab, "return {'x': data @ W}", top, setup="study.py:prepare", factors={"n": [5]})
    lab.run()
    shown = lab.cli("replay", "study.yaml", "--method", "A", "--replicate", 1).stdout
    assert float(shown[4:]) == lab.rows().x[0]


def test_rows_follow_the_timeout(lab):
    body, design = (
        "time.sleep(0.5 * (data.size == 9)); return {'x': 1 + data[0]}",
        {"replicates": 1},
    )
    fit(lab, body, **design)
    lab.run()
    fit(lab, body, timeout=0.15, **design)
    assert "would end otherwise under the config's timeout" in verify(lab, 1)
    assert "1 that took longer than the timeout" in lab.run()
    assert lab.rows().status.tolist() == ["ok", "timeout"]
    verify(lab)
    fit(lab, body, **design)
    assert "A at n = 9 has 1 row that would end otherwise" in verify(lab, 1)


@pytest.mark.linux
@pytest.mark.parametrize("work", ["time.sleep(0.4)", "[time.sleep(0.04) for _ in range(10)]"])
def test_a_suspended_job_stores_no_timeout(lab, work):
    body = f"open('began', 'a').close(); {work}; return {{'x': data[0]}}"
    fit(lab, body, replicates=1, factors={"n": [5]}, timeout=1.5)
    run = lab.start("--workers", "1")
    wait_until((lab.path / "began").exists)
    job = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
    for number, pause in ((signal.SIGSTOP, 2), (signal.SIGCONT, 0)):
        for process in job:
            os.kill(process.pid, number)
        time.sleep(pause)
    assert run.communicate() and run.returncode == 0
    assert lab.rows().status.tolist() == ["ok"]


def test_each_run_audits_other_rows(lab):
    fit(lab, "print(data[0], file=open('seen.log', 'a')); return {'x': data[0]}", replicates=200)
    lab.run()
    samples = []
    for _ in range(2):
        (lab.path / "seen.log").unlink()
        lab.run()
        samples.append(set((lab.path / "seen.log").read_text().split()))
    assert samples[0] != samples[1]


def test_keep_takes_the_largest_version_that_holds(lab):
    for result, replicates in [("+ 1", 300), ("+ 0", 200), ("* 1", 10)]:
        fit(lab, f"return {{'x': data[0] {result}}}", replicates=replicates)
        lab.run()
    fit(lab, "return {'x': data[0]}", replicates=300)
    assert "Reusing 400 rows. Computing 200" in lab.run("--keep")
    assert_same(lab.rows(), lab.computed())


def test_the_reason_for_stale_rows_is_the_edit_since_the_last_run(lab):
    def run(*values):
        helpers = [f"{name} = lambda: {value}" for name, value in zip("fgh", values, strict=True)]
        fit(lab, "return {'x': f() + g() + h() + data[0]}", "\n".join(helpers))
        return lab.run()

    run(0, 0, 0)
    run(1, 1, 1)
    assert "stale because study.py:g, study.py:h changed" in run(1, 0, 0)
    assert "Nothing to compute" in run(1, 1, 1)
    assert "stale because study.py:g changed" in run(1, 2, 1)


def test_kept_rows_are_no_longer_mentioned_once_they_are_recomputed(lab):
    lab.write("k.txt", "1")
    for zero in ("0", "0.0"):
        fit(lab, f"return {{'x': data[0] + np.loadtxt('k.txt') + {zero}}}")
        lab.run("--keep")
    lab.run()
    assert "Kept 60" in record(lab)["checks"][0]
    lab.write("k.txt", "2")
    lab.run()
    assert not record(lab)["checks"]
