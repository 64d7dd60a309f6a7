"""The log brings back no row that was set aside or condemned, and `prune` loses none in use."""

import re

import pytest

import simstudy
from simstudy.store.appending import Appender
from tests.support.counted import Counted, N

# K changes the rows from replicate 1 to LAST, in a way that no fingerprint sees.
UNSEEN = """
import os
def drifts(data, replicate):
    given = os.environ.copy()
    return {"x": data.mean() + int(given.get("K", 0)) * (replicate <= int(given.get("LAST", 99)))}
"""
METHODS = {"A": "study.py:mean", "B": "study.py:drifts"}


def prune(lab):
    return lab.cli("prune", "study.yaml", "--yes").stderr


def test_prune_follows_a_run_that_went_back_to_other_code_with_equal_rows(lab):
    lab.study()
    lab.run()
    code = (lab.path / "study.py").read_text()
    lab.write("study.py", code.replace("data.mean()}", "data.mean() + 0}"))
    lab.run("--keep")
    lab.write("study.py", code)
    assert "Nothing to compute" in lab.run()
    prune(lab)
    assert "Nothing to compute" in lab.run()


def test_prune_spares_the_sound_rows_of_a_run_that_another_method_stopped(lab):
    lab.study("def mixes(data): return {'x': data[:, 0] - data.mean()}")
    lab.run()
    mixes = {"use": "study.py:mixes", "batch": True}
    lab.config(seed=8, methods={"A": "study.py:mean", "C": mixes})
    lab.run(status=2)
    prune(lab)
    lab.config(seed=8, methods={"A": "study.py:mean"})
    assert "Nothing to compute" in lab.run()


def test_prune_spares_shards_whose_collection_was_cut_short(lab, monkeypatch):
    lab.study()
    lab.run("--replicates", 2)
    lab.run("--shard", "1/1")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Appender, "announce", lambda *_: 1 / 0)
        simstudy.run(lab.path / "study.yaml", out=lab.out)
    prune(lab)
    assert "Nothing to compute" in lab.run()


def test_prune_counts_and_deletes_the_shards_that_fresh_set_aside(lab):
    lab.study()
    lab.run("--shard", "1/2")
    lab.run("--fresh", "--replicates", 2)
    shown = lab.cli("prune", "study.yaml", "--yes").stdout
    assert re.search(r"A +30 ", shown) and not (lab.out / "shards").exists()
    assert "Nothing to compute" in lab.run("--replicates", 2)


def test_prune_spares_a_job_that_ran_while_it_was_asking(lab, monkeypatch):
    lab.study()
    lab.run("--shard", "1/1", "--replicates", 2)
    lab.run("--replicates", 2)
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("click.confirm", lambda *_, **__: lab.run("--shard", "1/1"))
    assert "a shard has run meanwhile" in lab.refused("prune", "study.yaml")
    assert "Nothing to compute" in lab.run()


def test_a_report_of_shards_leaves_out_the_rows_that_one_of_them_condemned(lab, monkeypatch):
    lab.study(UNSEEN, methods=METHODS)
    lab.run()
    monkeypatch.setenv("K", "1")
    monkeypatch.setenv("LAST", "10")
    assert "Nothing to compute" in lab.run("--shard", "3/3")
    assert "came out differently" in lab.run("--shard", "1/3")
    rows = simstudy.load(lab.out).replicates
    assert rows.groupby("method", observed=True).replicate.max().to_dict() == {"A": 30, "B": 10}


def test_a_damaged_manifest_brings_back_no_shard_that_it_set_aside(lab):
    lab.study()
    lab.run("--shard", "1/1")
    lab.run("--fresh", "--replicates", 2)
    next(lab.out.glob(".cache/log/*/manifest.json")).write_text("{")
    assert "Reusing 0 rows" in lab.run()


def test_condemned_rows_are_not_spared_again_from_their_originals(lab, monkeypatch):
    study = Counted(lab)
    study.edit(
        "np.sum(filled)",
        "np.sum(filled) + int(os.environ.copy().get('K', 0)) * (replicate in (1, 2, 9))",
    )
    study.calls()
    study.edit("    return x\n", "    return x + 0\n")
    study.calls()
    monkeypatch.setenv("K", "1")
    study.calls("--replicates", 2)
    assert "came out differently" in study.said
    monkeypatch.setattr("simstudy.audit.of_run.RunAudit.of_stored", lambda *_: ({}, set()))
    assert study.calls_to_revise()["fit"] >= N - 2


def test_a_setup_whose_file_changed_while_it_ran_is_not_stored(lab):
    study = Counted(lab)
    lab.write("k1.dat", "1")
    study.append(
        "def plan():\n    k = float(open('k%d.%s' % (1, 'dat')).read())\n"
        "    os.system('echo 2 > k1.' + 'dat')  # as the user might, in an editor\n"
        "    time.sleep(1.05 * (k == 1))\n    return {'k': k}"
    )
    study.config["setup"] = study.step("plan", store=True)
    study.edit("def score(result)", "def score(result, setup)")
    study.edit('{"x": result', '{"x": setup["k"] + result')
    study.calls()
    assert study.calls_to_revise()["score"] >= 2 * N
