"""A referee's check of a results folder."""

import shutil

import pandas as pd
import pytest

import simstudy
from tests.support.lab import CONFIGS, ROOT, Lab, as_another_processor, frozen_study

CODE = """
import os, time
K = 1
def fit(data, n):
    change = eval(os.environ.copy().get("CHANGE", "0"))
    return {"x": data[0] + K * (n == 9) + change, "t": time.perf_counter()}
extra = lambda rows: {"y": 2 * rows.x}
"""
STUDY = {
    "replicates": 100,
    "methods": {"A": "study.py:fit", "B": "study.py:noisy"},
    "derive": "study.py:extra",
    "report": [{"kind": "mean", "of": "y", "name": "Twice"}],
}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("published"))
    lab.study(CODE, **STUDY)
    lab.cli("run", "study.yaml")
    shutil.rmtree(lab.out / ".cache")
    return lab.path


@pytest.fixture
def clone(lab, published):
    shutil.copytree(published, lab.path, dirs_exist_ok=True)
    return lab


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_fresh_clone_passes_and_is_left_untouched(clone):
    before = contents(clone.path)
    said = clone.cli("verify", "study.yaml").stderr
    assert (
        "Recomputed 40 of 400 rows: 40 identical, 0 within rounding, 0 different, 0 not repeatable"
        in said
    )
    assert "The environment is the same" in said and "summary.csv follows" in said
    assert contents(clone.path) == before


def alter_rows(lab, change):
    change(pd.read_parquet(path := lab.out / "replicates.parquet")).to_parquet(path, index=False)


def alter_summary(lab):
    summary = lab.summary()
    summary.loc[(summary.n == 9) & (summary.method == "B"), "mcse"] *= 0.99
    summary.to_csv(lab.out / "summary.csv", index=False)


def in_cell(rows):
    return (rows.n == 5) & (rows.method == "B")


CHANGES = {
    "the seed": (lambda lab: lab.config(seed=8, **STUDY), "x differs for B at n = "),
    "a constant": (
        lambda lab: lab.study(CODE.replace("K = 1", "K = 1.001"), **STUDY),
        "x differs for A at n = 9",
    ),
    "a cell of rows": (
        lambda lab: alter_rows(lab, lambda rows: rows.assign(x=rows.x + 0.01 * in_cell(rows))),
        "x differs for B at n = 5",
    ),
    "a dropped row": (
        lambda lab: alter_rows(lab, lambda rows: rows[~(in_cell(rows) & (rows.replicate == 7))]),
        "B at n = 5 should have replicates 1 to 100",
    ),
    "the summary": (alter_summary, "n = 9, method = B, and the rows give"),
    "derive": (
        lambda lab: lab.study(CODE.replace("2 * rows", "3 * rows"), **STUDY),
        "summary.csv has the value",
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_fails_and_names_its_cell(clone, change):
    make, message = CHANGES[change]
    make(clone)
    assert message in clone.refused("verify", "study.yaml", status=1)


@pytest.mark.parametrize(("change", "status"), [("1e-12", 0), ("1e-5 * data[1]", 0), ("0.2", 1)])
def test_another_processor_may_round_but_not_shift(clone, monkeypatch, change, status):
    as_another_processor(monkeypatch)
    monkeypatch.setenv("CHANGE", change)
    assert "the processor was" in clone.refused("verify", "study.yaml", status=status)


def test_the_flags_of_the_run_are_taken_from_the_folder_and_rows_limits_the_sample(lab, capsys):
    lab.study()
    lab.run("--seed", 3, "--replicates", 12)
    found = simstudy.verify(lab.path / "study.yaml", out=lab.out, rows=2)
    assert found.rows == {"identical": 2}
    assert "It skipped 2 cells" in capsys.readouterr().err


def test_a_search_that_a_release_stored_passes(lab):
    frozen_study(lab, "format-2-study")
    shutil.copy(lab.path / "summary.csv", lab.out)
    assert "0 different" in lab.cli("verify", "study.yaml").stderr


def test_the_committed_table_1_passes():
    found = simstudy.verify(CONFIGS / "table1.yaml", out=ROOT / "results" / "table1")
    assert (found.rows.total(), found.rows["different"]) == (180, 0)
