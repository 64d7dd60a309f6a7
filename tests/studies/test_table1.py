"""Giordano's Table 1, recomputed. The report stays in build/table1-tested for CI to upload."""

import json
import os
import platform
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from simstudy.stats.pairs import sign_test
from tests.support.lab import CONFIGS, ROOT

COMMITTED = ROOT / "results" / "table1"
NUMPY_AVX512 = "X86_V4 AVX512_ICL AVX512_SPR"
PROCESSORS = {
    "this one": {},
    "AVX2": {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "",
        "NPY_DISABLE_CPU_FEATURES": NUMPY_AVX512,
        "OPENBLAS_CORETYPE": "Haswell",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F",
    },
    "no FMA": {
        "NUMBA_CPU_NAME": "nehalem",
        "NUMBA_CPU_FEATURES": "",
        "NPY_DISABLE_CPU_FEATURES": f"X86_V3 {NUMPY_AVX512}",
        "OPENBLAS_CORETYPE": "Nehalem",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-AVX2,-FMA4,-AVX512F",
    },
}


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
    out = ROOT / "build" / "table1-tested"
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
    not_committed = shutil.ignore_patterns(".cache", "earlier", "tables", "*.html", "*.pdf")
    shutil.copytree(COMMITTED, out, ignore=not_committed)
    committed, summary = lab.rows(out), lab.summary(out)
    assert "Verdict: agrees" in lab.cli("report", "--strict").stdout
    pd.testing.assert_frame_equal(lab.summary(out), summary)

    done = lab.cli("run", CONFIGS / "table1.yaml", "--replicates", 20, "--strict", status=1)
    assert "Computing 180 rows" in done.stderr
    assert "inconclusive" in done.stdout
    (set_aside,) = out.glob("earlier/*")
    assert lab.rows(set_aside).equals(committed)


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs x86-64 Linux"
)
@pytest.mark.parametrize("processor", PROCESSORS)
def test_every_processor_gives_the_committed_bits_compiling_or_not(lab, processor):
    if processor == "AVX2" and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor lacks AVX2")
    settings = os.environ | PROCESSORS[processor] | {"NUMBA_CACHE_DIR": str(lab.path / "numba")}
    for compiles in (True, False):
        flags = ["--fresh", "--no-report", "--out", lab.out]
        done = lab.cli("run", CONFIGS / "table1.yaml", *flags, env=settings)
        assert ("Compiling" in done.stderr) == compiles
        assert len(lab.rows()) == 1800
        pd.testing.assert_frame_equal(lab.rows(), lab.rows(COMMITTED), check_exact=True)


def test_the_readme_shows_the_table_that_the_committed_rows_print(lab):
    printed = lab.cli("report", COMMITTED, "--out", lab.out).stdout
    pd.testing.assert_frame_equal(lab.summary(), lab.summary(COMMITTED))
    readme = re.findall(r"^\| (?:4|6|10) \|.*", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert len(readme) == 3
    for row in readme:
        cells = [re.escape(cell.strip().rstrip("0")) + "0*" for cell in row.strip("|").split("|")]
        assert re.search(r"\n " + r" +(\S+ +)?".join(cells) + r"\s", printed)


def test_a_checkout_of_simstudy_is_not_taken_for_the_users_own_package(lab):
    lab.study("import simstudy.networks")
    lab.run()
    assert list(json.loads((lab.out / "run.json").read_text("utf-8"))["code"]) == ["study.py"]
