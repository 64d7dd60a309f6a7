"""Published files follow from the rows, say when those are stale, and keep the home path out."""

import json
import os
import shutil
import zipfile

import pandas as pd
import pyarrow.parquet as pq
import pytest

import simstudy
from simstudy.store.files import digest
from tests.support.lab import Lab

CODE = """
def prepare():
    return {"offset": float(open("offset.txt").read())}

def fit(data, setup, replicate, weight=1):
    wild = 500 * (replicate == 3)
    shift = setup["offset"] + float(open("bump.txt").read())
    return {"x": weight * data.mean() + shift, "w": wild + data[0]}

def extra(rows):
    return {"unshown": 2 * rows.x}

def spread(rows):
    return rows.w.std()
"""
ERRORS = {
    **{"name": "errors", "kind": "performance", "estimate": "x", "truth": 0},
    "measures": ["bias"],
    "claims": [{"measure": "bias", "between": [-0.5, 0.5]}],
}
SPREAD = {"name": "spread", "use": "study.py:spread"}
OTHERS = [
    {"kind": "mean", "of": "seconds"},
    {"kind": "mean", "of": "w", "measures": ["mean", SPREAD]},
]
STUDY = {
    "replicates": 100,
    "setup": "study.py:prepare",
    "methods": {"A": "study.py:fit"},
    "derive": "study.py:extra",
    "report": [ERRORS, *OTHERS],
}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("published"))
    lab.write("offset.txt", "0")
    lab.write("bump.txt", "0")
    lab.study(CODE, **STUDY)
    lab.cli("run", "study.yaml", "--csv", "--docx", "--strict")
    return lab.path


@pytest.fixture
def moved(lab, published):
    shutil.copytree(published, lab.path, dirs_exist_ok=True)
    return lab


def swap(path, old, new):
    content = path.read_bytes()
    assert old.encode() in content
    path.write_bytes(content.replace(old.encode(), new.encode(), 1))


def as_written_so(lab, name, old, new):
    """Change a file, and its entry in the ledger, as if simstudy had written it that way."""
    swap(lab.out / name, old, new)
    ledger = json.loads((lab.out / ".report-files.json").read_text())
    ledger[name] = [digest((lab.out / name).read_bytes())]
    (lab.out / ".report-files.json").write_text(json.dumps(ledger))


def test_an_honest_folder_passes_after_a_move_another_run_and_new_line_endings(moved):
    assert "To see the worst" in (moved.out / "report.md").read_text()
    moved.run()
    page = moved.out / "report.md"
    page.write_bytes(page.read_bytes().replace(b"\n", b"\r\n"))
    (moved.out / "tables" / "errors.csv").unlink()
    said = moved.cli("verify", "study.yaml").stderr
    assert "derived.parquet, replicates.csv, report.docx, report.html, report.md, " in said
    assert "unchecked" not in said and "Only" not in said


def test_each_edited_file_is_named(moved):
    swap(moved.out / "tables" / "errors.tex", "0.0", "0.1")
    swap(moved.out / "report.md", "Claim holds", "Claim fails")
    swap(moved.out / "replicates.csv", "A,2,ok", "A,2,error")
    table = pq.read_table(path := moved.out / "derived.parquet")
    pq.write_table(table.take(list(range(len(table)))[::-1]), path)
    said = moved.refused("verify", "study.yaml", status=1)
    assert "tables/errors.tex:" in said and "report.md:3 has" in said
    assert "replicates.csv:3 has" in said and "`derive` gives for unshown" in said


def test_an_edited_word_document_fails(moved):
    with zipfile.ZipFile(path := moved.out / "report.docx") as old:
        parts = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w") as new:
        for name, content in parts.items():
            new.writestr(name, content.replace(b"Claim holds", b"Claim fails"))
    assert "report.docx:" in moved.refused("verify", "study.yaml", status=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"truth": 0.01}, "summary.csv has the value"),
        ({"claims": [{"measure": "bias", "below": 3}]}, "report.md:3 has"),
    ],
)
def test_an_edited_entry_fails_until_the_report_is_written_again(moved, change, message):
    moved.config(**STUDY | {"report": [ERRORS | change, *OTHERS]})
    assert message in moved.refused("verify", "study.yaml", status=1)
    moved.cli("run", "study.yaml")
    moved.cli("verify", "study.yaml")


def test_another_version_may_have_other_words_but_not_other_numbers_or_edits(moved):
    (moved.out / ".report-source.json").unlink()
    as_written_so(moved, "tables/errors.tex", "in parentheses", "in brackets")
    as_written_so(moved, "report.md", "It covers 2 cells.", "")
    said = moved.cli("verify", "study.yaml").stderr
    assert "Only the numbers were checked in tables/errors.tex" in said
    assert "here and now: report.md" in said
    as_written_so(moved, "tables/errors.csv", "0.0", "0.1")
    swap(moved.out / "report.md", "Claim holds", "Claim fails")
    said = moved.refused("verify", "study.yaml", status=1)
    assert "tables/errors.csv:" in said and "report.md:3 has" in said


def test_a_digit_may_differ_only_if_the_summary_was_rounded_otherwise(moved):
    as_written_so(moved, "tables/errors.csv", "0.0", "0.1")
    moved.refused("verify", "study.yaml", status=1)
    value = (moved.out / "summary.csv").read_text().splitlines()[1].split(",")[5]
    as_written_so(moved, "summary.csv", value, repr(float(value) * (1 + 1e-13)))
    assert "here and now: tables/errors.csv" in moved.cli("verify", "study.yaml").stderr


def with_config(**changes):
    return lambda lab: lab.config(**STUDY | changes)


STALE = {
    "the seed was 7 and is 8": with_config(seed=8),
    "the number of replicates": with_config(replicates=200),
    "the conditions or the methods": with_config(factors={"n": [5, 9, 20]}),
    'other arguments for the method "A"': with_config(
        methods={"A": {"use": "study.py:fit", "with": {"weight": 2}}}
    ),
    "study.py changed": lambda lab: swap(lab.path / "study.py", "weight * ", "7 + weight * "),
    "bump.txt changed": lambda lab: lab.write("bump.txt", "1"),
    "offset.txt changed": lambda lab: lab.write("offset.txt", "1"),
}


@pytest.mark.parametrize("reason", STALE)
def test_load_says_why_the_rows_are_stale(moved, capsys, reason):
    STALE[reason](moved)
    simstudy.load(moved.path / "study.yaml", out=moved.out)
    assert reason in capsys.readouterr().err


def test_a_report_opens_with_stale_rows_and_is_not_strict_enough(moved):
    swap(moved.path / "study.py", "weight * ", "0 + weight * ")
    assert moved.cli("report", "study.yaml").stderr.startswith("These rows are stale")
    assert (moved.out / "report.md").read_text().splitlines()[2].startswith("> These rows are")
    assert "--strict needs rows" in moved.refused("report", "study.yaml", "--strict", status=1)
    assert "unchecked" not in moved.cli("verify", "study.yaml").stderr  # the rows are the same


def test_free_edits_and_the_flags_of_the_run_are_not_stale(moved):
    moved.run("--seed", 3, "--replicates", 120)
    moved.study(CODE + "\n# A remark\ndef unused():\n    return 1\n", **STUDY)
    moved.config(**STUDY | {"factors": {"n": [9, 5]}, "title": "New"})
    (moved.path / "bump.txt").unlink()
    assert "stale" not in moved.cli("report", "study.yaml", "--strict").stderr


def test_an_older_record_goes_by_whole_files(moved, capsys):
    record = json.loads((moved.out / "run.json").read_text())
    for key in ("steps", "own_packages", "named_files"):
        del record[key]
    (moved.out / "run.json").write_text(json.dumps(record))
    simstudy.load(moved.path / "study.yaml", out=moved.out)
    assert not capsys.readouterr().err
    moved.study(CODE + "# A remark", **STUDY)
    simstudy.load(moved.path / "study.yaml", out=moved.out)
    assert "study.py changed" in capsys.readouterr().err


def test_an_edit_counts_in_a_package_of_ones_own(lab, monkeypatch):
    lab.write("lib/mine/__init__.py", "def shift():\n    return 1\n")
    monkeypatch.setenv("PYTHONPATH", str(lab.path / "lib"))
    code = "import mine\ndef fit(data):\n    return {'x': mine.shift() + data[0]}"
    lab.study(code, methods={"A": "study.py:fit"})
    lab.cli("run", "study.yaml", "--no-report", env=os.environ)
    lab.write("lib/mine/__init__.py", "def shift():\n    return 1  # A remark\n")
    assert "stale" not in lab.cli("report", "study.yaml").stderr
    lab.write("lib/mine/__init__.py", "def shift():\n    return 2\n")
    assert "lib/mine/__init__.py changed" in lab.cli("report", "study.yaml").stderr


AT_HOME = """
import warnings
def fit(data, replicate, path, source):
    if replicate == 1:
        open(path + ".missing")
    if replicate == 2:
        warnings.warn(f"see {path} and {path.rpartition('/')[0]}2/other")
    return {"x": data[0] + float(open(path).read())}
"""


def test_the_home_folder_is_written_as_a_tilde(lab, monkeypatch):
    home = lab.path / "some_one"
    monkeypatch.setenv("HOME", str(home))
    at_home = Lab(home)
    at_home.write("shift.txt", "1")
    at_home.write("fit.R", 'fit <- function(data) { warning(path.expand("~/r")); list(x = 1) }')
    methods = {"A": {"use": f"{home}/study.py:fit", "with": {"path": f"{home}/shift.txt"}}}
    if shutil.which("Rscript"):
        methods["R"] = "fit.R:fit"
    factors = {"n": [5], "source": {"trial": f"{home}/trial.csv"}}
    inputs = [f"{home}/shift.txt"]
    at_home.study(AT_HOME, methods=methods, factors=factors, title="y ~ x", inputs=inputs)
    lab.cli("run", home / "study.yaml", "--csv", env=os.environ)

    messages = set(pd.read_parquet(lab.out / "replicates.parquet").message.dropna())
    assert f"UserWarning: see ~/shift.txt and {home}2/other" in messages
    assert any("'~/shift.txt.missing'" in message for message in messages)
    assert "R" not in methods or any("~/r" in message for message in messages)
    assert json.loads((lab.out / "run.json").read_text())["command"] == "simstudy run ~/study.yaml"
    for path in [*lab.out.glob("*.*"), *lab.out.glob("tables/*")]:
        if path.is_file() and path.suffix != ".parquet":
            assert f"{home}/" not in path.read_text().replace("\\", ""), path
    assert "stale" not in lab.cli("report", "~/study.yaml").stderr
    shutil.rmtree(lab.out / ".cache")
    assert "Kept" in lab.cli("run", "~/study.yaml", "--keep", env=os.environ).stderr
