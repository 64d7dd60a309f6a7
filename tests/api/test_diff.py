"""`simstudy diff` and `simstudy.diff`, on the folders of real runs."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from tests.support.lab import DATA
from tools.calibration import changes

CODE = """
def edited(data, rng):
    if data[0] > 1:
        raise ValueError("too large")
    return {"x": data.mean() + 2 + 0.1 * rng.normal()}

def with_se(data):
    return {"x": data.mean(), "se": 0.4, "y": data.max()}

def count(data, least=0):
    return {"x": (data > least).sum()}

def size(rows):
    open("called", "w").close()
    return rows.x.abs().mean()

def top(rows):
    return rows.x.max()
"""
MEAN = {"kind": "mean", "of": "x"}


def diff_of(lab, old, new):
    """Run two versions of the study, and return their differences and what the command prints."""
    for name, keys in {"old": old, "new": new}.items():
        lab.study(CODE, **keys)
        lab.run("--out", name, "--workers", 1)
        shutil.rmtree(lab.path / name / ".cache")
    (lab.path / "called").unlink(missing_ok=True)
    files = {path: path.stat().st_mtime_ns for path in lab.path.rglob("*")}
    done = lab.cli("diff", "old", "new")
    found = simstudy.diff(lab.path / "old", lab.path / "new")
    assert files == {path: path.stat().st_mtime_ns for path in lab.path.rglob("*")}
    return found, " ".join(f"{done.stderr} {done.stdout}".split())


def test_an_edit_is_paired_by_replicate_across_renumbered_conditions_and_lost_rows(lab):
    claim = {"name": "B is small", "measure": "mean", "method": "B", "below": 1}
    old = {"replicates": 60, "methods": {"A": "study.py:mean", "B": "study.py:mean"}}
    new = {
        "replicates": 60,
        "factors": {"n": [9, 20]},
        "methods": {"B": "study.py:edited", "A": "study.py:mean"},
        "report": [MEAN | {"best": "mean", "better": "lower", "claims": [claim]}],
    }
    found, printed = diff_of(lab, old, new)
    assert list(found) == "entry of measure n method old new difference mcse".split()  # noqa: SIM905
    found = found.set_index(["n", "method"])
    assert found.loc[9, "A"][["difference", "mcse"]].tolist() == [0, 0]
    assert found.old.isna().groupby("n").all().to_dict() == {5: False, 9: False, 20: True}
    assert found.new.isna().groupby("n").all().to_dict() == {5: True, 9: False, 20: False}
    before, after = (
        lab.rows(side).query("n == 9 and method == 'B'").set_index("replicate").x.dropna()
        for side in ("old", "new")
    )
    assert len(after) < len(before)
    covariance = ((before - before.mean()) * (after - after.mean())).sum()
    covariance /= np.sqrt(len(before) * (len(before) - 1) * len(after) * (len(after) - 1))
    assert found.difference[9, "B"] == pytest.approx(after.mean() - before.mean())
    assert found.mcse[9, "B"] ** 2 == pytest.approx(
        stats.sem(before) ** 2 + stats.sem(after) ** 2 - 2 * covariance
    )
    assert "Of 2 estimates in both results, 1 moved." in printed
    assert "holds fails" in printed
    assert printed.count(" lost") == 1
    assert printed.count("mean old") == printed.count("mean new") == 2


def test_newer_entries_are_compared_as_far_as_the_older_rows_allow(lab):
    size, top = ({"name": name, "use": f"study.py:{name}"} for name in ("size", "top"))
    rival = {"measure": "empse", "method": "B", "above": "C"}
    new = {
        "factors": {"shift": [1, 0], "n": [5, 9]},
        "methods": {"A": "study.py:with_se", "B": "study.py:edited", "C": "study.py:mean"},
        "report": [
            MEAN | {"name": "own", "measures": ["mean", size, top]},
            {"kind": "mean", "name": "two", "of": ["x", "y"], "where": {"method": ["A", "C"]}},
            {"kind": "performance", "name": "all", "estimate": "x", "se": "se", "truth": 0}
            | {"baseline": "C", "claims": [rival]},
            {"kind": "performance", "name": "true", "estimate": "x", "truth": "shift"},
            {"kind": "paired", "name": "pairs", "of": "x", "baseline": "C", "better": "lower"},
        ],
    }
    found, printed = diff_of(lab, {"report": [MEAN | {"measures": [size]}]}, new)
    both = found.dropna(subset="difference")
    assert set(both["shift"]) == {0}
    assert (both.query("method == 'A'")[["difference", "mcse"]] == 0).all(axis=None)
    assert (both.query("method == 'B'").mcse > 0).all()
    compared = set(zip(both.entry, both.of, both.measure, strict=True))
    assert {("own", "x", "size"), ("two", "x", "mean"), ("all", "x", "bias")} <= compared
    assert not {("own", "x", "top"), ("two", "y", "mean"), ("true", "x", "bias")} & compared
    assert found.query("measure == 'top'").new.notna().all()
    for words in ("taken as shift = 0", '"top" was not computed', 'an output called "se"'):
        assert words in printed


def test_a_tied_quantile_has_an_mcse_only_if_its_rows_are_unchanged(lab):
    same = {"report": [{"kind": "boxplot", "of": "x"}], "replicates": 100}
    edited = {"use": "study.py:count", "with": {"least": 0.05}}
    found, _ = diff_of(
        lab,
        same | {"methods": {"A": "study.py:count", "B": "study.py:count"}},
        same | {"methods": {"A": "study.py:count", "B": edited}},
    )
    assert found.query("method == 'A'").mcse.tolist() == [0] * 6
    assert found.query("method == 'B'").mcse.isna().tolist() == [True] * 6


def test_an_added_factor_whose_old_level_is_unknown_compares_nothing(lab):
    claim = {"measure": "mean", "method": "A", "at": {"shift": 2}, "above": 1}
    new = {"factors": {"n": [5, 9], "shift": [1, 2]}, "report": [MEAN | {"claims": [claim]}]}
    found, printed = diff_of(lab, {}, new)
    assert "not judged holds" in printed
    assert len(found) == 12
    assert found.difference.isna().all()
    assert "nothing was compared" in printed
    assert "does not exist" in lab.refused("diff", "typo.yaml", "new")
    assert "nothing to compare" in lab.refused("diff", "old")


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_released_folder_has_the_estimates_of_its_summary(name):
    folder = DATA / name / "export"
    found, summary = simstudy.diff(folder, folder), simstudy.load(folder).summary
    names = list(summary.loc[:, :"method"])
    pd.testing.assert_frame_equal(found[names], summary[names])
    np.testing.assert_array_equal(found.old, summary.value)
    assert set(found.mcse[np.isfinite(found.new)]) == {0}


def test_a_moved_solution_is_taken_as_unpaired_and_a_config_stands_for_its_folder(lab):
    shutil.copytree(DATA / "format-2-study", lab.path, dirs_exist_ok=True)
    lab.out.rename(lab.path / "old")
    lab.run("--seed", 6, "--workers", 1)
    assert "solution" in lab.cli("diff", "old", "study.yaml").stdout
    assert "none moved" in lab.cli("diff", "study.yaml", lab.out).stdout
    errors = [simstudy.load(side).summary.mcse[0] for side in (lab.path / "old", lab.out)]
    assert simstudy.diff(lab.path / "old", lab.out).mcse[0] == pytest.approx(np.hypot(*errors))


def test_the_limits_of_a_difference_cover():
    names = ["an edit of 0.01 SD", "an average of three renumbered conditions"]
    assert [line for holds, line in changes.checks(100, names) if not holds] == []
