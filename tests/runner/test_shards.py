"""A study as a job array. `real_slurm.py` has the same on a real scheduler."""

import itertools
import shutil

import pytest

import simstudy
from simstudy.store.jobs import as_array
from tests.support.lab import STUDY, Lab, wait_until

CODE = """
import os
def fixed(rng):
    return {"shift": rng.random(3) + float(os.environ.get("LAST_BITS", 0))}
def shifted(data, setup):
    return {"x": data.mean() + setup["shift"][0]}
def many(data):
    return {"x": data.mean(axis=1)}
"""
WITH_SETUP = {
    "setup": "study.py:fixed",
    "methods": {"A": "study.py:shifted", "B": "study.py:noisy"},
}


def run_shards(lab, numbers, total, *flags):
    return [lab.run("--shard", f"{number}/{total}", "--workers", 1, *flags) for number in numbers]


def test_shards_in_one_folder_or_copied_together_give_a_local_runs_rows(lab):
    methods = WITH_SETUP["methods"] | {"C": {"use": "study.py:many", "batch": True}}
    lab.study(CODE, setup="study.py:fixed", methods=methods, replicates=250)
    at_once = [lab.start("--shard", f"{number}/4", "--workers", "1") for number in (1, 2, 2)]
    assert [process.wait() for process in at_once] == [0, 0, 0]
    elsewhere = Lab(lab.path / "node")
    for name in ("study.py", "study.yaml"):
        elsewhere.write(name, (lab.path / name).read_text())
    run_shards(elsewhere, [3, 4], 4)
    shutil.copytree(elsewhere.out, lab.out, dirs_exist_ok=True)
    lab.write("slurm-1_1.out", "")
    assert "Nothing to compute" in run_shards(lab, [3], 4)[0]
    assert "Every shard is finished" in lab.cli("report", "study.yaml").stdout
    assert "Reusing all 1,500 rows" in lab.run()
    assert lab.rows().equals(lab.computed())
    shutil.rmtree(lab.out / "shards")
    assert "Nothing to compute" in lab.run()


@pytest.mark.parametrize(("replicates", "total"), [(30, 7), (3, 6), (3, 4)])
def test_the_parts_are_even_and_hold_each_row_once(lab, replicates, total):
    lab.study(replicates=replicates)
    options = {"out": lab.out, "workers": 1}
    parts = [
        simstudy.run(lab.path / "study.yaml", shard=(k, total), **options).replicates
        for k in range(1, total + 1)
    ]
    rows = [tuple(row) for part in parts for row in part[["n", "method", "replicate"]].to_numpy()]
    assert sorted(rows) == list(itertools.product([5, 9], "AB", range(1, replicates + 1)))
    assert max(map(len, parts)) - min(map(len, parts)) <= 2, "one data set"


def test_a_report_so_far_names_the_killed_and_missing_shards_and_the_run_fills_in(lab):
    code = """
    import os, time
    def waits(data, replicate):
        time.sleep(99 * (replicate == 12) * bool(os.environ.copy().get("HANG")))
        return {"x": data[0]}
    extra = lambda rows: {"y": rows.x}
    """
    report = [{"kind": "mean", "of": "x"}, {"kind": "mean", "of": "y"}]
    lab.study(code, methods={"A": "study.py:waits"}, derive="study.py:extra", report=report)
    killed = lab.start("--shard", "2/5", "--workers", "1", HANG="1")
    wait_until(lambda: any(lab.out.glob("shards/2-of-5/*/*.parquet")))
    killed.kill()
    killed.wait()
    run_shards(lab, [1, 4], 5)
    shown = lab.cli("report", "study.yaml").stdout
    stored = len(simstudy.load(lab.out).replicates)
    assert 24 < stored < 36 and f"partial: {stored} of 60" in shown
    assert "Unfinished shards, 3 of 5: 2-3,5" in shown
    assert f"Reusing {stored} rows. Computing {60 - stored}" in lab.run()
    assert lab.rows().equals(lab.computed())
    assert "nfinished" not in lab.cli("report", "study.yaml").stdout


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        (lambda lab: lab.study(READS + "# note\nK = 2", **ONE), "study.py:K changed"),
        (lambda lab: lab.write("k.txt", "2"), "k.txt changed"),
        (lambda lab: lab.config(seed=8, **ONE), 'the seed or the arguments of "A" changed'),
    ],
    ids=["code", "file", "seed"],
)
def test_shards_from_before_an_edit_stop_the_run_until_they_are_run_again(lab, edit, why):
    lab.write("k.txt", "1")
    lab.study(READS + "K = 1", **ONE)
    run_shards(lab, [1, 2], 3)
    edit(lab)
    run_shards(lab, [3], 3)
    assert f"the shards 1-2 of 3 are stale because {why}" in lab.run(status=2)
    shown = lab.cli("report", "study.yaml").stdout
    assert "20 of 60 rows" in shown and "2 of 3: 1-2" in shown
    run_shards(lab, [1, 2], 3)
    assert "Nothing to compute" in lab.run()
    assert lab.rows().equals(lab.computed())


READS = "fit = lambda data: {'x': data[0] + K + np.loadtxt('k.txt')}\n"
ONE = {"methods": {"A": "study.py:fit"}}


def test_stale_shards_can_be_kept_or_put_aside(lab):
    lab.study()
    run_shards(lab, [1, 2], 2)
    shutil.copytree(lab.out, lab.path / "results" / "other")
    lab.study("print(end='')")
    assert "Nothing to compute" in lab.run("--keep")
    assert "Computing 120 rows afresh" in lab.run("--fresh", "--out", "results/other")
    assert len(list(lab.path.glob("results/other/shards/*"))) == 2
    assert "Nothing to compute" in lab.run("--out", "results/other")
    assert "shard" not in lab.cli("report", "results/other").stdout


def test_an_array_for_a_grown_study_computes_only_the_new_rows(lab):
    lab.study()
    lab.run()
    lab.config(replicates=40, methods=STUDY["methods"] | {"C": "study.py:mean"})
    first, second = run_shards(lab, [1, 2], 2)
    assert "Reusing 80 rows. Computing 40" in first and "Reusing 40 rows. Computing 80" in second
    assert "Nothing to compute" in lab.run()


@pytest.mark.parametrize("language", ["study.py", pytest.param("f.R", marks=pytest.mark.r)])
@pytest.mark.parametrize(("difference", "status"), [("1e-14", 0), ("1e-6", 2)])
def test_a_set_up_value_may_differ_between_nodes_in_its_last_bits(
    lab, monkeypatch, language, difference, status
):
    lab.write(
        "f.R",
        'fixed <- function() list(shift = runif(3) + as.numeric(Sys.getenv("LAST_BITS", "0")))',
    )
    lab.study(CODE, **WITH_SETUP | {"setup": f"{language}:fixed"})
    run_shards(lab, [1], 2)
    monkeypatch.setenv("LAST_BITS", difference)
    run_shards(lab, [2], 2)
    monkeypatch.delenv("LAST_BITS")
    assert len(simstudy.load(lab.out).replicates) == (90 if status else 120)
    for _ in range(2):
        assert ("the set-up value changed" if status else "Nothing to compute") in lab.run(
            status=status
        )


@pytest.mark.parametrize(
    ("flags", "changes", "cause"),
    [
        (["0/5"], {}, "K counts from 1 to N"),
        (["6/5"], {}, "K counts from 1 to N"),
        (["/5"], {}, "variable empty"),
        (["two"], {}, "takes K/N"),
        (["1/61"], {}, "only 60 data sets"),
        (["1/5", "--fresh"], {}, "--fresh is for the whole study"),
        (["1/5"], {"replicates": {"until": {"mean": 0.1}, "max": 99}}, '"until" goes in rounds'),
    ],
)
def test_a_bad_shard_is_refused_and_stores_nothing(lab, flags, changes, cause):
    lab.study(**changes)
    assert cause in lab.run("--shard", *flags, status=2)
    assert not lab.out.exists()


def test_numbers_are_listed_as_sbatch_takes_them():
    assert as_array([9, 3, 7, 8, 1000, 1001]) == "3,7-9,1000-1001"
