"""The example `paper`: a manuscript that takes everything it reports from its results."""

import json
import re
import shutil
import subprocess

import pytest

from tests.support.lab import EXAMPLES, contents


def has_ggplot2():
    look = "stopifnot(nzchar(system.file(package = 'ggplot2')))"
    return subprocess.run(["Rscript", "-e", look], capture_output=True).returncode == 0


def typeset(lab):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    done = subprocess.run(command, cwd=lab.path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_new_copies_the_folder_and_overwrites_nothing(lab):
    lab.write("taken/paper.tex", "precious")
    assert "paper.tex already exists" in lab.refused("new", "taken", "--from", "paper")
    assert list(contents(lab.path).values()) == [b"precious"]

    lab.cli("new", "mine", "--from", "paper")
    copies = [path for path in (lab.path / "mine").iterdir() if path.suffix != ".json"]
    assert {path.suffix for path in copies} == {".yaml", ".py", ".R", ".csv", ".tex"}
    for copy in copies:
        text = copy.read_text("utf-8")
        text = text.removeprefix("# yaml-language-server: $schema=simstudy.schema.json\n")
        assert text == (EXAMPLES / "paper" / copy.name).read_text("utf-8")


@pytest.mark.r
def test_the_paper_builds_and_follows_an_edit_to_a_method(lab):
    if not (shutil.which("pdflatex") and has_ggplot2()):
        pytest.skip("needs pdflatex and ggplot2")
    lab.cli("new", ".", "--from", "paper")
    lab.cli("run", "study.yaml", "--replicates", 20)
    lab.cli("run", "cohort.yaml")
    assert "n/a" not in (lab.path / "results/cohort/tables/estimates.tex").read_text("utf-8")
    typeset(lab)
    log = typeset(lab)
    assert "undefined" not in log and "Overfull" not in log
    assert "paper.pdf (2 pages" in log

    manuscript = (lab.path / "paper.tex").read_text("utf-8")
    included = re.findall(r"\{results/study/(\S+)\}", manuscript)
    # A figure's PNG stands for its PDF, which might differ by a date alone.
    files = [lab.out / name.replace(".pdf", ".png") for name in included]
    assert len(files) == 4
    before = contents(lab.out)
    model = (lab.path / "model.py").read_text("utf-8")
    lab.write(
        "model.py", model.replace("severity[group], outcome[group], 1", "severity, outcome, 0")
    )
    lab.cli("run", "study.yaml", "--replicates", 20)
    assert [path.name for path in files if path.read_bytes() == before[path]] == []
    old = json.loads(before[lab.out / "numbers.json"])
    new = json.loads((lab.out / "numbers.json").read_text("utf-8"))
    assert new["augmentedSpread"] != old["augmentedSpread"]
    assert new["weightingSpread"] == old["weightingSpread"]

    lab.cli("verify", "study.yaml", "--rows", 12)
    numbers = lab.out / "numbers.tex"
    numbers.write_text(numbers.read_text("utf-8").replace(new["augmentedSpread"], "0.01"), "utf-8")
    done = lab.cli("verify", "study.yaml", "--rows", 12, status=1)
    assert "numbers.tex" in done.stdout + done.stderr
