"""Inputs besides data files: environment variables, one's own R packages, and `results/`."""

import hashlib
import json
import os
import re
import shutil
import subprocess

import pytest

from simstudy.inputs.variables import EXEMPT
from simstudy.store.log_file import read_log_file
from tests.support.counted import skip_audits
from tests.support.lab import ROOT, assert_same

ONE = {"factors": {"n": [5]}, "replicates": 4}
REUSED = "Nothing to compute"
READERS = {
    "ON_IMPORT": "ON_IMPORT",
    "BY_KEY": "os.environ['BY_KEY']",
    "BY_GETENV": "os.getenv('BY_' + 'GETENV')",
    "BY_BYTES": "os.environb[b'BY_BYTES']"
    if os.supports_bytes_environ
    else "os.getenv('BY_BYTES')",
    "EXPANDED": "os.path.expandvars('$EXPANDED')",
    "K": "dict(os.environ) and os.environ.get('K')",
    "SLURM_ARRAY_TASK_ID": "os.environ.get('SLURM_ARRAY_TASK_ID')",
    "WAS_UNSET": "1 + ('WAS_UNSET' in os.environ)",
}


def published_variables(lab):
    inputs = json.loads((lab.out / "run.json").read_text())["inputs"]
    return {name.removeprefix("variable: ") for name in inputs if name.startswith("variable: ")}


def test_a_variable_makes_stale_the_methods_that_read_it(lab, monkeypatch):
    for name, reader in READERS.items():
        on_import = "ON_IMPORT = os.environ.get('ON_IMPORT')" if name == "ON_IMPORT" else ""
        lab.write(f"{name}.py", f"import os\n{on_import}\nfit = lambda: {{'x': float({reader})}}")
        if name != "WAS_UNSET":
            monkeypatch.setenv(name, "1")
    lab.study(methods={"A": "study.py:mean"} | {one: f"{one}.py:fit" for one in READERS}, **ONE)
    lab.run()
    assert REUSED in lab.run()
    for name in READERS:
        monkeypatch.setenv(name, "2")
    said = lab.run()
    assert "Reusing 4 rows" in said
    for name in READERS:
        assert f"4 stale because the environment variable {name} changed" in said
    assert set(lab.rows().query("method != 'A'").x) == {2}


def test_copies_libraries_places_and_the_studys_own_settings_are_no_inputs(lab, monkeypatch):
    code = """
        import os, shutil, subprocess
        from unittest import mock
        os.environ["OURS"] = "1"

        def fit(data):
            copies = [os.environ.copy(), dict(os.environ), {**os.environ}, os.environ | {}]
            copies += [dict(os.environ.items()), {name: os.environ[name] for name in os.environ}]
            subprocess.run("exit 0", shell=True, env=os.environ)
            shutil.get_terminal_size()  # which reads COLUMNS
            with mock.patch.dict(os.environ):
                os.getenv("HOME"), os.getenv("SLURM_JOB_ID"), os.getenv("OMP_NUM_THREADS")
            return {"x": float(os.environ["OURS"]) + float(os.environ["CONTROL"])}
    """
    lab.study(code, methods={"A": "study.py:fit"}, **ONE)
    for value in "12":
        monkeypatch.setenv("CONTROL", "5")
        for name in ("K", "OURS", "COLUMNS", "SLURM_JOB_ID", "OMP_NUM_THREADS"):
            monkeypatch.setenv(name, value)
        said = lab.run()
    assert REUSED in said and set(lab.rows().x) == {6}
    assert published_variables(lab) == {"CONTROL"}


def test_a_value_is_never_stored_and_its_digest_is_salted_and_unpublished(lab, monkeypatch):
    monkeypatch.setenv("TOKEN", secret := "a-password-of-ours")
    lab.study(
        "import os\nfit = lambda: {'x': len(os.environ['TOKEN'])}", methods={"A": "study.py:fit"}
    )
    digests = []
    for seed in (1, 2):
        lab.cli("run", "study.yaml", "--seed", seed, "--out", f"out{seed}")
        path = next((lab.path / f"out{seed}" / ".cache").rglob("*.parquet"))
        digests += filter(None, read_log_file(path).inputs[0].values())
    assert len(set(digests)) == 2
    plain = hashlib.sha256(secret.encode()).hexdigest()[:16]
    for path in filter(os.path.isfile, lab.path.glob("out*/**/*")):
        hidden = [secret, plain] if ".cache" in path.parts else [secret, plain, *digests]
        assert not [one for one in hidden if one.encode() in path.read_bytes()]


def test_shards_must_have_seen_the_same_values(lab, monkeypatch):
    lab.study(
        "import os\nfit = lambda: {'x': int(os.environ['CAP'])}", methods={"A": "study.py:fit"}
    )
    for job, cap in enumerate("12", 1):
        monkeypatch.setenv("CAP", cap)
        lab.run("--shard", f"{job}/2")
    assert "shards 1 of 2 are stale because the environment variable CAP" in lab.run(status=2)
    lab.run("--shard", "1/2")
    assert REUSED in lab.run() and set(lab.rows().x) == {2}


def test_the_manual_lists_the_exempt_variables():
    section = (ROOT / "docs/reference/inputs.md").read_text("utf-8").partition("### Exempt")[2]
    table = "".join(re.findall(r"^\|.*", section.partition("\n## ")[0], re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", table)) == EXEMPT


@pytest.mark.r
def test_r_reads_variables_too(lab, monkeypatch):
    code = """
        on_load <- as.numeric(Sys.getenv("ON_LOAD", "0"))
        Sys.setenv(OURS = "0", GROWN = paste0(Sys.getenv("GROWN"), "0"))
        fit <- function(data) {
          Sys.getenv(); Sys.getenv("HOME"); Sys.timezone(); tools::R_user_dir("stats")
          applied <- sapply(c("APPLIED", "OURS"), Sys.getenv, "0")
          list(x = on_load + sum(as.numeric(c(applied, base::Sys.getenv("IN_CALL", "0")))))
        }
    """
    lab.write("fit.R", code)
    lab.study(methods={"A": "study.py:mean", "R": "fit.R:fit"}, **ONE)
    monkeypatch.setenv("TZ", "UTC")
    lab.run()
    assert published_variables(lab) == {"ON_LOAD", "GROWN", "APPLIED", "IN_CALL"}
    monkeypatch.setenv("IN_CALL", "3")
    assert "Computing 4: 4 stale because the environment variable IN_CALL changed" in lab.run()
    assert set(lab.rows().query("method == 'R'").x) == {3}


@pytest.mark.r
def test_an_own_r_package_counts_by_its_code(lab, monkeypatch, tmp_path_factory):
    def install(factor, version="1.0", comment="", table="1"):
        library = tmp_path_factory.mktemp("library")
        lab.write("ours/inst/extdata/table.txt", table)
        lab.write("ours/DESCRIPTION", f"Package: ours\nVersion: {version}\n")
        lab.write("ours/NAMESPACE", "export(shrunk)\n")
        times = "times <- function(by, unused) { force(by); function(x) by * x }"
        lab.write("ours/R/code.R", f"{comment}\n{times}\nshrunk <- times({factor})\n")
        command = ["R", "CMD", "INSTALL", "--no-test-load", "--with-keep.source", "-l", library]
        subprocess.run([*command, lab.path / "ours"], check=True, capture_output=True)
        monkeypatch.setenv("R_LIBS", str(library))

    lab.write("fit.R", "library(MASS)\nfit <- function(data) list(x = ours::shrunk(1))")
    lab.study(methods={"A": "fit.R:fit"}, **ONE)
    install(0.5)
    lab.run()
    packages = json.loads((lab.out / "run.json").read_text())["packages"]
    assert not json.loads((lab.out / "run.json").read_text())["inputs"]
    assert packages["R MASS"][0].isdigit() and "R stats" not in packages
    install(0.5, version="1.1", comment="# Elsewhere, later, and with another version")
    assert REUSED in lab.run()
    install(0.25)
    assert "stale because R ours changed" in lab.run()
    assert set(lab.rows().x) == {0.25}
    install(0.25, table="2")
    assert "stale because R ours changed" in lab.run()


@pytest.mark.parametrize(
    "listing", ["Path('results/pilot').glob('*.txt')", "Path().rglob('*.txt')"]
)
def test_a_folder_under_results_may_hold_data(lab, listing):
    code = f"""
        from pathlib import Path
        fit = lambda: {{"x": sum(int(path.read_text()) for path in {listing})}}
    """
    lab.study(code, methods={"A": "study.py:fit"}, **ONE)
    lab.write("results/pilot/a.txt", "1")
    lab.run()
    lab.write("results/pilot/b.txt", "2")
    assert "the list of results/pilot/*.txt changed" in lab.run()
    assert set(lab.rows().x) == {3}


def test_results_folders_are_no_data_however_they_came(lab):
    code = """
        import os
        def fit(replicate):
            names = [name for _, _, names in os.walk(".") for name in names]
            return {"x": replicate * ("study.py" in names)}
    """
    lab.study(code, methods={"A": "study.py:fit"}, **ONE)
    lab.run()
    first = lab.rows()
    lab.run("--out", "results/array", "--shard", "1/2")
    shutil.copytree(lab.out, lab.path / "results/cloned", ignore=shutil.ignore_patterns(".cache"))
    assert REUSED in lab.run()
    assert_same(first, lab.rows())
    lab.write("results/pilot/a.txt", "1")
    assert "stale because the list of" in lab.run()


def test_a_variable_does_not_make_a_fresh_report_stale(lab, monkeypatch):
    monkeypatch.setenv("K", "1")
    code = "import os\nfit = lambda data: {'x': data[0] + int(os.environ['K'])}"
    lab.study(code, methods={"A": "study.py:fit"})
    lab.run()
    assert "stale" not in lab.cli("report", "study.yaml").stderr


READS = "float(open(NAME).read())"
KEEPERS = {
    "nothing": ("", READS, "0"),
    "a dictionary": ("KEPT = {}", f"KEPT.setdefault('k', {READS})", "KEPT.get('k', 0)"),
    "a default": (
        "def kept(k=0, seen=[]):\n    seen.append(k)\n    return max(seen)",
        f"kept({READS})",
        "kept()",
    ),
    "a cache": (
        "import functools\n@functools.cache\ndef kept(name):\n    return float(open(name).read())",
        "kept(NAME)",
        "kept('k.' + 'txt')",
    ),
    "a global": (
        "K = 0\ndef keep(k):\n    global K\n    K = k\n    return k",
        f"keep({READS})",
        "K",
    ),
    "an attribute": (
        "def kept(k=0):\n    kept.k = k or getattr(kept, 'k', 0)\n    return kept.k",
        f"kept({READS})",
        "kept()",
    ),
}


@pytest.mark.parametrize("keeper", KEEPERS)
def test_a_file_counts_for_another_method_only_if_something_could_keep_it(lab, monkeypatch, keeper):
    skip_audits(monkeypatch)
    shared, reads, takes = KEEPERS[keeper]
    code = f"NAME = 'k.txt'\n{shared}\n"
    code += f"def tuned(data):\n    return {{'x': {reads}}}\n"
    code += f"def other(data):\n    return {{'x': {takes}}}\n"
    lab.study(code, methods={"Tuned": "study.py:tuned", "Other": "study.py:other"})
    lab.write("k.txt", "1")
    lab.run("--workers", 1)
    lab.write("k.txt", "2")
    said = lab.run("--workers", 1)
    assert f"Computing {60 if keeper == 'nothing' else 120}: " in said
    assert lab.rows().equals(lab.computed("--workers", 1))
