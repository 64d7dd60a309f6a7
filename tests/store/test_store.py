"""The results folder survives damage, full disks and the user's own files."""

import ctypes
import json
import shutil

import pandas as pd
import pytest

import simstudy
from tests.support.lab import DATA, assert_same, contents, frozen_study, wait_until

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def test_a_damaged_log_file_is_computed_again(lab):
    lab.study()
    lab.run()
    rows, (log_file,) = lab.rows(), lab.out.glob(".cache/log/*/*.parquet")
    content = bytearray(log_file.read_bytes())
    content[len(content) // 3] ^= 1
    log_file.write_bytes(content)
    assert "1 damaged file" in lab.run()
    assert lab.rows().equals(rows)


@pytest.mark.parametrize("obstacle", ["full", "read-only"])
@pytest.mark.linux
def test_a_folder_that_cannot_be_written_is_named_and_unharmed(lab, obstacle):
    import resource

    lab.study()
    lab.run()
    before, folders = contents(lab.out), [lab.out, lab.out / ".cache"]

    def restrict():
        if obstacle == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE)  # so that root obeys modes too

    for folder in folders if obstacle == "read-only" else []:
        folder.chmod(0o555)
    said = lab.refused("run", "study.yaml", "--replicates", 5000, status=1, preexec_fn=restrict)
    for folder in folders:
        folder.chmod(0o755)
    assert "cannot write to results/study" in said
    assert (
        contents(lab.out).items()
        >= {path: content for path, content in before.items() if path.suffix == ".parquet"}.items()
    )
    assert "Nothing to compute" in lab.run()


def test_the_users_files_survive_fresh(lab):
    lab.study()
    lab.cli("run", "study.yaml", "--csv")
    mine = ["notes.txt", "figures/mine.png", "tables/mine.csv", "report.md"]
    for name in mine:
        (lab.out / name).write_text("mine")
    lab.cli("run", "study.yaml", "--fresh", "--seed", 1)
    assert sum(content == b"mine" for content in contents(lab.out).values()) == len(mine)
    assert all((lab.out / name).read_text() == "mine" for name in mine[:3])
    assert not (lab.out / "replicates.csv").exists(), "it held the old seed's rows"


def test_a_newer_format_is_refused_by_name(lab):
    lab.study()
    lab.run()
    record = json.loads((lab.out / "run.json").read_text())
    (lab.out / "run.json").write_text(json.dumps(record | {"format_version": 99}))
    before = contents(lab.out)
    for command in (["run", "study.yaml", "--fresh"], ["report"]):
        assert "format version 99" in lab.refused(*command)
    assert contents(lab.out) == before


@pytest.mark.parametrize("source", ["export", "cache"])
def test_a_folder_of_format_1_opens_whole(lab, source):
    """The frozen folder has a finished run, and the cache that a killed rerun left."""
    frozen = DATA / "format-1"
    shutil.copytree(frozen / "export", lab.out)
    if source == "cache":
        shutil.copytree(frozen / "cache", lab.out / ".cache")
        (lab.out / "replicates.parquet").unlink()
    lab.cli("report", "--csv")
    for name in ("replicates.csv", "summary.csv"):
        now, then = pd.read_csv(lab.out / name), pd.read_csv(frozen / name)
        if name == "summary.csv":  # its win-rate limits made no allowance for ties
            for summary in (now, then):
                summary.loc[summary.measure == "win_rate", ["mc_lower", "mc_upper"]] = None
        pd.testing.assert_frame_equal(now[then.columns], then)


def test_a_folder_of_format_2_opens_whole(lab):
    """It has vectors, named levels, set-up values, derived columns and rounds."""
    frozen = DATA / "format-2"
    shutil.copytree(frozen / "export", lab.out)
    lab.cli("report", "--csv")
    for name in ("replicates.csv", "summary.csv"):
        then = pd.read_csv(frozen / name)
        pd.testing.assert_frame_equal(pd.read_csv(lab.out / name)[then.columns], then)
    finished = simstudy.load(lab.out).replicates
    shutil.copytree(frozen / "cache", lab.out / ".cache")
    (lab.out / "replicates.parquet").unlink()
    assert simstudy.load(lab.out).replicates.equals(finished.drop(columns="twice"))


@pytest.mark.parametrize("frozen", ["format-2-study", "format-3-study"])
def test_the_finished_run_of_a_frozen_study_opens_whole(lab, frozen):
    """Each has vectors, a set-up value and derived columns, and its cache. One is a search."""
    frozen_study(lab, frozen)
    shutil.rmtree(lab.out / "shards", ignore_errors=True)
    lab.cli("report", "--csv")
    for name in ("replicates.csv", "summary.csv"):
        then = pd.read_csv(lab.path / name)
        pd.testing.assert_frame_equal(pd.read_csv(lab.out / name)[then.columns], then)


def test_the_log_of_format_3_opens_whole(lab):
    """It has stored values, two runs between which Middle gained 1, and an uncollected shard."""
    frozen_study(lab, "format-3-study")
    then = pd.read_csv(lab.path / "replicates.csv", engine="pyarrow")
    columns = ["n", "method", "replicate", "status", "x", "ends[0]", "ends[1]", "seconds"]
    so_far = simstudy.load(lab.out).replicates[columns].astype({"method": str, "status": str})
    assert len(so_far) == 32
    assert_same(so_far.query("replicate <= 6"), then[columns])
    assert "study.py:middle changed" in lab.cli("log", "study.yaml").stdout
    moved = simstudy.diff(f"{lab.out}@1", f"{lab.out}@2").query("difference != 0")
    first_run = then.assign(square=(then.x - 1) ** 2).query("method == 'Middle'")
    assert moved.old.tolist() == pytest.approx(first_run.groupby("n").square.mean().tolist())
    lab.run("--keep", "--replicates", 8)
    assert_same(
        lab.rows(with_seconds=True)[["x", "seconds"]].dropna(), so_far[["x", "seconds"]].dropna()
    )


def test_the_uncollected_shards_of_format_2_open_whole_and_can_be_kept(lab):
    frozen_study(lab, "format-2-shards")
    then = pd.read_csv(lab.path / "replicates.csv", engine="pyarrow")
    columns = ["n", "method", "replicate", "x", "seconds"]
    assert_same(simstudy.load(lab.out).replicates[columns], then[columns])
    assert "Unfinished shards, 1 of 3: 2" in lab.cli("report").stdout
    assert "an earlier version of simstudy stored them" in lab.run(status=2)
    assert "Reusing 32 rows. Computing 16" in lab.run("--keep")
    assert_same(lab.rows(with_seconds=True).merge(then[columns])[columns], then[columns])
    lab.cli("prune", "study.yaml", "--yes")
    assert not (lab.out / "shards").exists()
    assert "Nothing to compute" in lab.run()


def cloned(lab):
    """Results as a repository holds them: rows and their record, but no cache."""
    code = """
    def gaps(data, rng):
        return {"x": rng.random(), "gap": float("nan")}
    """
    lab.study(code, methods={"A": "study.py:gaps"})
    lab.cli("run", "study.yaml")
    shutil.rmtree(lab.out / ".cache")
    return (lab.out / "replicates.parquet").read_bytes()


@pytest.mark.parametrize("options", [[], ["--fresh"]])
def test_a_rerun_with_equal_rows_sets_nothing_aside(lab, options):
    cloned(lab)
    lab.cli("run", "study.yaml", *options)
    assert not (lab.out / "earlier").exists()


@pytest.mark.parametrize("options", [["--seed", 1, "--fresh"], ["--replicates", 2]])
def test_a_rerun_with_other_rows_keeps_the_stored_ones(lab, options):
    stored = cloned(lab)
    lab.cli("run", "study.yaml", *options)
    assert [path.read_bytes() for path in lab.out.glob("earlier/*/*.parquet")] == [stored]


def test_a_damaged_note_of_the_export_loses_nothing(lab):
    lab.study()
    lab.run()
    stored = (lab.out / "replicates.parquet").read_bytes()
    next(lab.out.glob(".cache/log/*/view.json")).write_text("[]")
    lab.run("--seed", 2)
    assert [path.read_bytes() for path in lab.out.glob("earlier/*/*.parquet")] == [stored]


def test_stored_rows_outlive_a_killed_rerun_and_the_run_after_it(lab):
    stored = cloned(lab)
    code = """
    import os, time
    def waits(data, replicate):
        time.sleep(999 * (replicate > 20 and "HANG" in os.environ.copy()))
        return {"x": 1}
    """
    lab.study(code, methods={"A": "study.py:waits"})
    process = lab.start("--fresh", "--workers", "1", HANG="1")
    wait_until(lambda: any(lab.out.glob(".cache/log/*/*.parquet")))
    process.kill()
    process.wait()
    assert (lab.out / "replicates.parquet").read_bytes() == stored
    lab.run()
    assert [path.read_bytes() for path in lab.out.glob("earlier/*/*.parquet")] == [stored]
