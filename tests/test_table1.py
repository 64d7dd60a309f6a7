"""Giordano's Table 1, recomputed. The report stays in build/table1 for CI to upload."""

import re
import shutil

import pandas as pd
import pytest

from simstudy.stats.paired import sign_test
from tests.lab import CONFIGS, ROOT


def failed_claims(folder):
    summary, rows = (
        pd.read_csv(folder / "summary.csv"),
        pd.read_parquet(folder / "replicates.parquet"),
    )
    wins = summary[summary.measure == "win_rate"].set_index(["m", "method"])
    p = summary[summary.measure == "p_value"].set_index(["m", "method"]).value
    spread = rows.groupby(["m", "method"]).loss.std()
    claims = {"agreement": wins.verdict.tolist() == ["agrees"] * 6}
    for m in (4, 6):
        claims[f"IG wins at {m}"] = wins.value[m, "IG"] > 0.5 and p[m, "IG"] < 0.01
        claims[f"IG varies least at {m}"] = spread[m].idxmin() == "IG"
    return {claim for claim, holds in claims.items() if not holds}


def test_the_published_table_is_reproduced(lab):
    out = ROOT / "build" / "table1"
    flags = ["--replicates", 2000, "--fresh", "--strict", "--out", out]
    done = lab.cli("run", CONFIGS / "table1.yaml", *flags)
    assert "Computing 18,000 rows afresh" in done.stderr
    assert re.search(r"\n 4 .* 0\.505 .* 0\.887 .* 0\.685 ", done.stdout)
    assert failed_claims(out) == set()
    assert 0.9 < lab.rows(out).query("m == 6 and method == 'IYC'").fell_back.mean() < 0.98


def test_a_control_with_uniform_starts_for_ig_fails(lab):
    text = (CONFIGS / "table1.yaml").read_text()
    lab.write("study.yaml", text.replace("start: giordano", "start: uniform"))
    done = lab.cli("run", "study.yaml", "--replicates", 2000, "--strict", status=1)
    assert "Verdict: disagrees" in done.stdout
    assert failed_claims(lab.out) >= {
        "agreement",
        "IG wins at 4",
        "IG wins at 6",
        "IG varies least at 4",
    }


@pytest.mark.parametrize(
    ("share", "printed"),
    [
        (0.505, "0.887"),
        (0.52, "0.57"),
        (0.475, "0.4795"),
        (0.575, "0.033"),
        (0.685, "0.0000"),
        (0.71, "0.0000"),
    ],
)
def test_the_published_proportions_give_the_published_p_values(share, printed):
    """The paper cuts digits off, and does not round."""
    assert f"{sign_test(round(200 * share), 200, exact=False):.8f}".startswith(printed)


def test_the_committed_results_report_in_a_fresh_clone_and_are_not_reused(lab):
    out = lab.path / "results" / "table1"
    shutil.copytree(
        ROOT / "results" / "table1", out, ignore=shutil.ignore_patterns(".cache", "earlier")
    )
    committed, summary = lab.rows(out), lab.summary(out)
    assert "Verdict: agrees" in lab.cli("report", "--strict").stdout
    pd.testing.assert_frame_equal(lab.summary(out), summary)

    done = lab.cli("run", CONFIGS / "table1.yaml", "--replicates", 20, "--strict", status=1)
    assert "Computing 180 rows" in done.stderr
    assert "inconclusive" in done.stdout
    (set_aside,) = out.glob("earlier/*")
    assert lab.rows(set_aside).equals(committed)
