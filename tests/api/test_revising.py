"""`status`, `log`, `diff` and `prune`, and that no run loses what an earlier one stored."""

import json
import random
import re
import shutil
import subprocess
import time

import numpy as np
import pytest

import simstudy
from simstudy.store import log_file
from tests.support.lab import CTRL_C, KILL, STUDY, assert_same, contents

SCALED = """
import os, time
K = {k}
def scaled(data, replicate):
    time.sleep(99 * (replicate > int(os.environ.copy().get("HANG_AFTER", 10**9))))
    return {{"x": data.mean() * (K if replicate % 3 == 0 else 1)}}
"""
METHODS = {"A": "study.py:mean", "B": "study.py:scaled"}


def version(lab, k, **changes):
    lab.study(SCALED.format(k=k), **{"methods": METHODS} | changes)


def status(lab, **options):
    return simstudy.status(lab.path / "study.yaml", out=lab.out, **options).set_index("method")


def stopped(lab, how, *flags, after=5, patience=50):
    """Start a run that hangs in a replicate, and stop it once it has stored a row.

    One that needs no earlier replicate stores none, and is stopped when its `patience` ends.
    """
    before = set(lab.out.rglob("0*.parquet"))
    process = lab.start("--workers", "1", *flags, HANG_AFTER=str(after))
    deadline = time.monotonic() + patience
    while process.poll() is None and time.monotonic() < deadline:
        if set(lab.out.rglob("0*.parquet")) - before:
            break
        time.sleep(0.03)
    process.send_signal(how)
    process.communicate()


def test_status_counts_each_methods_rows_and_changes_nothing(lab):
    version(lab, 1)
    assert status(lab).missing.tolist() == [60, 60] and status(lab).seconds.isna().all()
    assert not lab.out.exists()
    lab.run()
    version(lab, 2)
    before = contents(lab.out)
    found = status(lab, replicates=40)
    assert found[["reused", "stale", "missing"]].to_numpy().tolist() == [[60, 0, 20], [0, 60, 20]]
    assert found.reason.tolist() == ["", "study.py:K changed"]
    assert status(lab, seed=1).reason.tolist() == ["the seed changed"] * 2
    assert re.search(r"B +0 +60 +0 .*study.py:K changed", lab.cli("status", "study.yaml").stdout)
    assert contents(lab.out) == before


def test_the_log_accounts_for_the_rows_of_an_interrupted_run(lab):
    version(lab, 1)
    lab.run()
    version(lab, 2)
    stopped(lab, KILL)
    n_stored = status(lab).reused["B"]
    lab.run()
    version(lab, 3)
    lab.run()
    shown = " ".join(lab.cli("log", "study.yaml").stdout.split())
    assert f"an unfinished run had stored another {n_stored} " in shown and 0 < n_stored < 60
    assert shown.count("unfinished") == 1


def test_status_calls_no_step_and_takes_the_set_up_as_it_was(lab):
    code = """
    def fixed(n):
        open("called", "a").close()
        return {"truth": n}
    def shifted(data, setup):
        open("called", "a").close()
        return {"x": data.mean() + setup["truth"]}
    """
    lab.study(code, setup="study.py:fixed", methods={"A": "study.py:shifted"})
    lab.run()
    (lab.path / "called").unlink()
    assert status(lab).reused.tolist() == [60]
    assert not (lab.path / "called").exists()


def test_the_work_left_comes_from_the_stored_times(lab):
    version(lab, 1)
    lab.run()
    spent = lab.rows(with_seconds=True).groupby("method").seconds.sum()
    data = json.loads((lab.out / "run.json").read_text())["step_seconds"]["the data function"][1]
    left = status(lab, replicates=90).seconds
    np.testing.assert_allclose(left, 2 * (spent + data / 2))


def test_status_replays_the_rounds_of_a_target(lab):
    amount = {"until": {"mean": 0.05}, "max": 2000}
    lab.study(replicates=amount)
    assert "more may follow" in lab.cli("status", "study.yaml").stderr
    lab.run()
    assert status(lab).reused.sum() == len(lab.rows()) > 400
    lab.config(replicates=amount | {"until": {"mean": 0.03}})
    assert status(lab).missing.sum() > 0


def test_a_rename_is_pointed_to_what_costs_nothing(lab):
    lab.study("def other(rng, size):\n    return rng.normal(size=size)")
    lab.run()
    lab.config(methods=STUDY["methods"] | {"Noisy": "study.py:noisy"})
    assert "renamed" not in lab.cli("status", "study.yaml").stderr
    lab.config(methods={"A": "study.py:mean", "Noisy": "study.py:noisy"})
    assert '"Noisy" looks like "B" renamed' in lab.cli("status", "study.yaml").stderr
    lab.config(factors={"size": [5, 9]}, data="study.py:other")
    assert re.search('"size" looks like the factor "n".*`labels`', lab.run())
    shutil.copy(lab.path / "study.yaml", lab.path / "new.yaml")
    assert "--out" not in lab.cli("status", "new.yaml").stderr
    (lab.path / "study.yaml").unlink()
    assert "--out results/study" in lab.cli("status", "new.yaml").stderr
    assert "Nothing to compute" in lab.cli("status", "new.yaml", "--out", lab.out).stderr


def test_the_log_numbers_the_runs_that_changed_something_and_diff_reaches_each(lab):
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    version(lab, 1)
    for words in (["init"], ["add", "."], ["commit", "-m", "First"]):
        subprocess.run([*git, *words], cwd=lab.path, check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], cwd=lab.path, text=True)[:10]
    means = []
    for k in (1, 1, 2, 3):
        version(lab, k)
        said = lab.run()
        means.append(lab.rows().groupby(["n", "method"]).x.mean().to_numpy())
    assert "Of 60 recomputed rows, 20 changed." in said
    lines = re.findall(r"^ (\d) .*", shown := lab.cli("log", "study.yaml").stdout, re.MULTILINE)
    assert lines == ["1", "2", "3"]
    assert re.search(rf" 1 .* {commit} +120 +120 ", shown)
    assert re.search(rf" 3 .* {commit}\+ +120 +60 +20 .*study.py:K changed", shown)
    for old, new, expected in [
        (f"{lab.out}", None, (2, 3)),
        (f"{lab.out}@1", None, (0, 3)),
        (f"{lab.out}@2", f"{lab.out}@1", (2, 0)),
    ]:
        found = simstudy.diff(old, new).sort_values(["n", "method"])
        np.testing.assert_allclose(found[["old", "new"]].T, [means[one] for one in expected])
    assert "2 moved" in lab.cli("diff", "study.yaml@1", "study.yaml").stdout
    assert "has no run 4" in lab.refused("diff", "study.yaml@4")


def test_diff_reaches_the_derived_columns_of_an_earlier_run(lab):
    for k in (2, 3):
        report = [{"kind": "mean", "of": "y"}]
        lab.study(
            f"def more(rows):\n    return {{'y': {k} * rows.x}}",
            derive="study.py:more",
            report=report,
        )
        lab.run()
    found = simstudy.diff(lab.out)
    np.testing.assert_allclose(found.new / found.old, 1.5)


@pytest.mark.parametrize("how", [CTRL_C, KILL], ids=["Ctrl-C", "kill"])
def test_an_interrupted_run_leaves_the_last_finished_files(lab, how):
    version(lab, 1)
    lab.cli("run", "study.yaml")
    before = {path: text for path, text in contents(lab.out).items() if ".cache" not in path.parts}
    version(lab, 2)
    stopped(lab, how)
    assert contents(lab.out).items() >= before.items() and len(before) > 4
    assert 60 < len(simstudy.load(lab.out).replicates) < 120


def test_fresh_deletes_nothing_and_only_keep_brings_the_rows_back(lab):
    lab.study()
    lab.run()
    week = lab.rows(with_seconds=True).query("replicate > 2")
    assert "Of 8 recomputed rows, none changed" in lab.run("--fresh", "--replicates", 2)
    assert status(lab).reason.tolist() == ["`fresh=` set them aside"] * 2
    assert "Nothing to compute" in lab.run("--keep")
    assert lab.rows(with_seconds=True).query("replicate > 2").equals(week)
    assert not (lab.out / "earlier").exists()


def test_keep_takes_one_and_its_float_as_one_argument_and_a_plain_run_does_not(lab):
    def methods(scale):
        return {"B": {"use": "study.py:noisy", "with": {"scale": scale}}}

    lab.study(methods=methods(2))
    lab.run()
    lab.config(methods=methods(2.0))
    assert status(lab).reason.tolist() == ["the spelling of the arguments of the method changed"]
    assert "Nothing to compute" in lab.run("--keep")


def test_a_reason_names_a_new_score_and_no_default_that_was_written_out(lab):
    lab.study("def score(result):\n    return result")
    lab.run()
    methods = STUDY["methods"] | {"B": {"use": "study.py:noisy", "with": {"scale": 1}}}
    lab.config(methods=methods, score="study.py:score")
    assert status(lab).reason.tolist() == ["the score function is new"] * 2


def test_a_run_names_the_outputs_that_recomputed_rows_gained(lab):
    code = "def fit(data):\n    return {{'x': data[0], {}}}"
    for more in ("", "'y': 1"):
        lab.study(code.format(more), methods={"A": "study.py:fit"})
        said = lab.run()
    assert "Of 60 recomputed rows, none changed, apart from gaining y." in said


@pytest.mark.r
def test_a_reason_tells_a_newly_used_r_package_from_an_updated_one(lab):
    lab.study(methods={"A": "fit.R:fit"})
    lab.write("fit.R", fit := "fit <- function(data) list(x = data[1])\n")
    lab.run()
    lab.write("fit.R", fit + "later <- function(data) lattice::dotplot(data)")
    assert status(lab).reason.tolist() == ["the use of R lattice changed"]


def test_prune_asks_first_and_leaves_what_the_last_run_uses(lab):
    for k in (1, 2, 3):
        version(lab, k)
        lab.run()
    before = contents(lab.out)
    asked = lab.cli("prune", "study.yaml", status=2, stdin=subprocess.DEVNULL)
    assert re.search(r"B +120 ", asked.stdout) and "2 runs of the log: 1, 2" in asked.stderr
    assert contents(lab.out) == before
    lab.cli("prune", "study.yaml", "--yes")
    assert (
        sum(
            piece.size
            for path in lab.out.rglob("0*.parquet")
            for piece in log_file.read_log_file(path).pieces
        )
        == 120
    )
    assert "nothing to prune" in lab.cli("prune", "study.yaml", "--yes").stderr
    assert "Nothing to compute" in lab.run()
    assert "pruned" in lab.refused("diff", "study.yaml")
    version(lab, 1)
    assert "Reusing 60 rows" in lab.run()
    assert re.search(r"^ 4 ", lab.cli("log", "study.yaml").stdout, re.MULTILINE)


def test_prune_spares_an_unfinished_run_and_uncollected_shards(lab):
    version(lab, 1)
    lab.run("--shard", "1/2")
    lab.run()
    version(lab, 2, methods=METHODS | {"C": "study.py:scaled"})
    stopped(lab, KILL)
    n_reused = status(lab).reused.sum()
    version(lab, 3)
    lab.run()
    version(lab, 4)
    lab.run("--shard", "2/3")
    assert "2 unfinished" in lab.cli("prune", "study.yaml", "--yes").stderr
    assert [path.name for path in lab.out.glob("shards/*")] == ["2-of-3"]
    assert status(lab).reused.tolist() == [60, 20]
    version(lab, 2, methods=METHODS | {"C": "study.py:scaled"})
    assert status(lab).reused.sum() == n_reused > 60


def test_a_damaged_manifest_brings_back_no_row_that_it_may_have_set_aside(lab):
    lab.study()
    lab.run()
    lab.run("--fresh", "--replicates", 2)
    sorted(lab.out.glob(".cache/log/*/manifest.json"))[-1].write_text("{")
    said = lab.run()
    assert "1 damaged file" in said and "Reusing 0 rows" in said
    assert "damaged" not in lab.run()


@pytest.mark.parametrize("what", ["code", "seed", "arguments", "file", "fresh"])
def test_a_run_reads_no_more_files_as_its_history_grows(lab, monkeypatch, no_audit, what):
    read, counts = [], []
    monkeypatch.setattr(
        log_file,
        "read_header",
        lambda path, real=log_file.read_header: read.append(path) or real(path),
    )
    for k in range(6):
        changes = {
            "seed": {"seed": k},
            "arguments": {"methods": {"A": {"use": "study.py:fit", "with": {"shift": k}}}},
        }.get(what, {})
        lab.write("k.txt", str(k * (what == "file")))
        code = f"def fit(data, shift=-1):\n    return {{'x': data[0] + np.loadtxt('k.txt') + {k * (what == 'code')}}}"
        lab.study(code, **{"replicates": 3, "methods": {"A": "study.py:fit"}} | changes)
        read.clear()
        lab.cli(
            "run", "study.yaml", "--no-report", "--workers", 1, *["--fresh"] * (what == "fresh")
        )
        counts.append(len(read))
    assert counts[2] == counts[5] > 0


PIPELINE = """
import os, time
import numpy as np

def draw(rng, n):
    x = rng.normal(size=n)
    return np.minimum(x, {clip})

def centred(data):
    return data - {centre}

def first(centred, replicate):
    time.sleep(99 * (replicate > int(os.environ.copy().get("HANG_AFTER", 10**9))))
    return centred[0] + {first} + np.loadtxt("k.txt")

def spread(data, rng):
    return data.std() * {spread} + rng.random()

def score(result):
    return {{"x": result + {score}}}
"""


def revise(lab, choose, steps):
    """Apply random edits, kills, shards, `--fresh` and `prune`, and compare with fresh runs."""
    numbers = dict.fromkeys(["clip", "centre", "first", "spread", "score", "file"], 2)
    config = {"replicates": 6, "seed": 1, "levels": [4], "store": False}
    for _ in range(steps):
        for name in choose.sample([*numbers, *config], choose.randint(0, 2)):
            choices = {"replicates": [3, 6, 9], "levels": [[4], [4, 6]], "store": [False, True]}
            (numbers if name in numbers else config)[name] = choose.choice(
                choices.get(name, [1, 2, 3])
            )
        lab.write("study.py", PIPELINE.format(**numbers))
        lab.write("k.txt", str(numbers["file"]))
        stored = {"store": True} if config["store"] else {}
        lab.config(
            seed=config["seed"],
            replicates=config["replicates"],
            factors={"n": config["levels"]},
            data="study.py:draw",
            stages={"centred": {"use": "study.py:centred", **stored}},
            methods={"A": {"use": "study.py:first", **stored}, "B": "study.py:spread"},
            score="study.py:score",
        )
        match choose.choice(["run", "run", "kill", "fresh", "shard", "prune"]):
            case "kill":
                flags = choose.choice([[], ["--fresh"]])
                stopped(lab, choose.choice([KILL, CTRL_C]), *flags, after=2, patience=4)
                continue
            case "fresh":
                lab.run("--fresh", "--replicates", 2)
            case "shard":
                lab.run("--shard", f"{choose.randint(1, 2)}/2")
            case "prune" if (lab.out / "run.json").exists():
                lab.cli("prune", "study.yaml", "--yes")
        lab.run("--workers", choose.randint(1, 2))
        assert_same(lab.rows(), lab.computed("--workers", 1))


@pytest.mark.parametrize("seed", [0, 1])
def test_any_sequence_of_revisions_gives_a_fresh_runs_rows(lab, no_audit, seed):
    revise(lab, random.Random(seed), 10)


def test_a_run_says_when_it_removes_the_report_of_earlier_rows(lab):
    lab.study(report=[{"kind": "mean", "of": "x", "plot": False}])
    lab.cli("run", "study.yaml")
    assert "removed" not in lab.run()
    assert "The report of the earlier rows was removed" in lab.run("--replicates", 31)
