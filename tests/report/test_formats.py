"""How a report looks in each format."""

import io
import re
import shutil
import subprocess
import zipfile

import docx
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import simstudy
from simstudy.report.content import Table, plain_columns
from simstudy.report.formats import latex
from tests.support.lab import Lab

CODE = """
def fit(data):
    return {"b": data.mean(), "se": 0.4, "ok": data[0] < 1}
"""
LABELS = {"A": "x ∼ N, θ ∈ ℝ, 10⁻⁴", "B": r"<w:b/> \input{x} & 均"}
METHODS = dict.fromkeys(LABELS, "study.py:fit")
ENTRY = {"kind": "performance", "estimate": "b", "se": "se", "truth": 0, "converged": "ok"}


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {programs}")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("formats"))
    entry = ENTRY | {"name": "fit", "rows": ["n", "method"]}
    lab.study(CODE, methods=METHODS, labels=LABELS, report=[entry])
    lab.shown = lab.cli("run", "study.yaml", "--docx").stdout
    return lab


def pages(study):
    markdown = MarkdownIt().enable("table").render((study.out / "report.md").read_text())
    return (study.out / "report.html").read_text(), markdown, simstudy.load(study.out)._repr_html_()


def test_pages_fold_the_rest_and_show_labels_once(study):
    for page in pages(study):
        lead, folded = page.split("</details>")[0].split("<details>")
        assert lead.count("<img") == 1
        assert "<table>" in folded and "<img" in folded
        body = lead.split("<tbody>")[1].split("</tbody>")[0]
        assert re.findall(r"<tr>\s*<t[hd]>(.*?)<", body) == ["5", "", "9", ""]
        assert ")†" in body


def test_csv_repeats_labels_and_keeps_marked_values_numeric(study):
    table = pd.read_csv(study.out / "tables" / "fit.csv")
    assert table["n"].tolist() == [5, 5, 9, 9]
    assert table["Bias"].dtype == table["Bias MCSE"].dtype == float
    assert set(table["Bias trouble"]) == {"†"}
    assert ")†" in study.shown


def test_the_terminal_gets_a_screenful_with_the_verdict(lab):
    expected = {"values": [{"mean": 0}]}
    entries = [{"kind": "mean", "of": "x", "name": name, "expected": expected} for name in "abc"]
    lab.study(factors={"n": list(range(2, 47))}, replicates=10, report=entries)
    shown = lab.cli("run", "study.yaml").stdout
    assert 30 <= len(shown.splitlines()) <= 40
    assert all(text in shown for text in ("Verdict:", "of 45 rows", "report.html has"))


def compiled(folder, body):
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}\listoftables"
    (folder / "paper.tex").write_text(f"{start}\n{body}\\end{{document}}")
    for _ in range(2):
        subprocess.check_output(["pdflatex", "-halt-on-error", "paper"], cwd=folder, input=b"")
    return subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=folder, text=True)


@needs("pdflatex", "pdftotext")
def test_latex_has_labels_and_sets_symbols(study, tmp_path):
    tables = "".join(path.read_text() for path in sorted(study.out.glob("tables/fit*.tex")))
    text = compiled(tmp_path, tables + r"See \ref{tab:fit}.")
    assert re.search(r"See \d", text)
    assert all(part in text for part in ("∼", "∈", "−4", "†", r"\input{x}", "[U+5747]"))


@needs("pdflatex", "pdftotext")
def test_latex_compiles_with_any_character(tmp_path):
    codes = [*range(0x500), *range(0x1D00, 0x2400), *range(0x1D400, 0x1D800, 7), 0x1F600]
    letters = "".join(map(chr, codes))
    rows = [[letters[at : at + 20], "1"] for at in range(0, len(letters), 20)]
    table = Table("all", "ℝ ∉ β̂ é 均 ⁻⁴", ["Text"], plain_columns("x"), rows)
    assert "[U+1F600]" in compiled(tmp_path, latex.table(table))


def test_word_has_real_tables_and_figures(study):
    paper = docx.Document(study.out / "report.docx")
    rows = [[cell.text for cell in row.cells] for row in paper.tables[0].rows]
    assert [row[0] for row in rows] == ["n", "5", "", "9", ""]
    assert [row[1] for row in rows[1:3]] == list(LABELS.values())
    table = pd.read_csv(study.out / "tables" / "fit.csv", dtype=str)
    assert rows[1][2] == f"{table['Bias'][0]} ({table['Bias MCSE'][0]})†"
    assert len(paper.inline_shapes) == len(list(study.out.glob("figures/*.png")))


def test_word_repeats_and_goes_when_not_asked_for(study, tmp_path):
    results = simstudy.load(study.out)
    results.write(tmp_path, docx=True)
    content = (tmp_path / "report.docx").read_bytes()
    assert content == (study.out / "report.docx").read_bytes()
    assert {part.date_time[0] for part in zipfile.ZipFile(io.BytesIO(content)).infolist()} == {1980}
    results.write(tmp_path)
    assert not (tmp_path / "report.docx").exists()


def test_word_needs_a_report(study):
    assert "--docx is a form" in study.refused("run", "study.yaml", "--docx", "--no-report")


@needs("soffice", "pdftotext")
def test_libreoffice_opens_the_word_file(study, tmp_path):
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", study.out / "report.docx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", "report.pdf", "-"], cwd=tmp_path, text=True)
    assert "<w:b/>" in text and "†" in text
