"""The report's numbers, its files, and that users' text stays text."""

import csv
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import simstudy
from tests.support.lab import EXAMPLES, Lab

NAMES = [
    "<script>",
    "a_b & 50%",
    "$x$",
    "a/b",
    "a|b",
    "[red]",
    "=1+1",
    "../up",
    "β̂ ϵ ά x̄ ą «»",
    "*θ* `{#}`\\",
    "均值",
]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.add(text)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("awkward"))
    lab.study(
        "def named(data, g):\n    return {'$y_': data.mean()}",
        title="<script>$",
        factors={"n": [5], "g": NAMES[:3]},
        methods=dict.fromkeys(NAMES, "study.py:named"),
        report=[{"kind": "mean", "of": "$y_", "name": name} for name in ("../../up", "/up")],
    )
    return lab, lab.cli("run", "study.yaml", "--csv").stdout


def test_names_stay_text_in_pages_and_the_terminal(awkward):
    lab, shown = awkward
    html = Page((lab.out / "report.html").read_text())
    markdown = Page(MarkdownIt().enable("table").render((lab.out / "report.md").read_text()))
    for page in (html, markdown):
        assert page.texts >= set(NAMES)
        assert not page.tags & {"script", "em"}
    assert all(link.startswith(("data:", "#")) for link in html.links)
    assert all(name in shown for name in NAMES)


def test_names_choose_no_path_and_are_no_formula(awkward):
    lab, _ = awkward
    assert sorted(path.name for path in lab.path.iterdir()) == ["results", "study.py", "study.yaml"]
    assert sorted(path.stem for path in lab.out.glob("figures/*.pdf")) == [
        "up--lollipop",
        "up-2--lollipop",
    ]
    cells = [
        cell
        for path in lab.out.rglob("*.csv")
        for row in csv.reader(path.read_text().splitlines())
        for cell in row
    ]
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)
    assert pd.read_csv(lab.out / "replicates.csv")["$y_"].min() < 0


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_tables_compile_and_fit_the_page(awkward, tmp_path):
    tables = "".join(path.read_text() for path in awkward[0].out.glob("tables/*.tex"))
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document)
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, input=b"")
    assert b"Overfull" not in log


def test_latex_escapes_every_special_character(awkward):
    text = (awkward[0].out / "tables" / "up.tex").read_text()
    for escaped in (r"a\_b \& 50\%", r"\$x\$", r"\textless{}script", r"a\textbar{}b", r"$\theta$"):
        assert escaped in text


def test_the_coverage_example_agrees_with_its_exact_answers(lab):
    lab.cli("run", EXAMPLES / "coverage.yaml", "--strict", "--out", lab.out)
    summary = lab.summary()
    assert not summary.duplicated(["entry", "measure", "mu", "n", "method"]).any()
    assert (summary.verdict == "agrees").sum() == 88
    figures = {path.stem for path in lab.out.glob("figures/*.png")}
    assert figures >= {f"mean--{kind}" for kind in ("curves", "zip", "method-against-method")}
    titles = re.findall(r"<h2.*?>(.*)</h2>", (lab.out / "report.html").read_text())
    assert titles == re.findall(r"^## (.*)", (lab.out / "report.md").read_text(), re.MULTILINE)
    assert titles == [
        "Mean",
        "Variance",
        "Verdicts",
        "Design",
        "Failures and run time",
        "Provenance",
    ]


def test_three_factors_get_a_nested_loop_and_report_runs_no_user_code(lab):
    lab.study(factors={"n": [5, 9], "shift": [0, 1], "scale": [1, 2]})
    lab.run()
    (lab.path / "study.py").unlink()
    lab.cli("report", lab.out, "--out", "elsewhere")
    assert (lab.path / "elsewhere" / "figures" / "mean-x--nested-loop.pdf").exists()
    expected = lab.rows().groupby(["n", "shift", "scale", "method"]).x.agg(["mean", "sem"])
    assert lab.summary("elsewhere")[["value", "mcse"]].to_numpy() == pytest.approx(
        expected.to_numpy()
    )
    assert "nothing is `expected`" in lab.refused("report", "--strict", status=1)


@pytest.mark.parametrize("replicates", [1, 3])
def test_one_replicate_constants_and_failed_cells_give_sensible_tables(lab, replicates):
    lab.study(
        """
        def constant(data):
            return {"x": 2.5, "se": 0}

        def half(data, n):
            return {"x": 1 / (n - 5), "se": np.nan}
        """,
        replicates=replicates,
        methods={"A": "study.py:constant", "B": "study.py:half"},
        report=[
            {"kind": "performance", "estimate": "x", "se": "se", "truth": 2, "baseline": "A"},
            {"kind": "paired", "of": "x", "baseline": "A", "better": "lower"},
            {"kind": "boxplot", "of": "x"},
            {"kind": "rate", "of": "x", "over": "n", "guide": -1},
        ],
    )
    done = lab.cli("run", "study.yaml")
    assert "Warning" not in done.stderr
    assert not re.search(r"\b(nan|inf)\b", done.stdout)
    mcse = "" if replicates == 1 else " (0)"
    table = simstudy.load(lab.out).table(name="performance-x")
    assert table["Bias"].tolist()[:2] == [f"0.5{mcse}", "n/a†"]
    assert table["Coverage"].tolist()[3] == "", "B has no SE, so coverage does not apply"
