"""What a report says of its study, and the plain mean of the estimates."""

import html
import subprocess

import docx
import numpy as np
import pytest

from simstudy.languages.r.statements import descriptions_in
from simstudy.stats.measures import MEASURES

MARKUP = "<script>a</script> **b** [c](d) & $e$"
ESTIMATOR = {"kind": "performance", "estimate": "x", "truth": 1}


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a report's time."""
    monkeypatch.setattr("simstudy.report.kinds.base.Kind.figures", lambda *_, **__: iter(()))


def report(lab, *flags):
    lab.run()
    lab.cli("report", "study.yaml", *flags)
    return (lab.out / "report.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("source", "described"),
    [
        ("# One\n# two.\n#\n# More.\nf <- function() 1", "One two."),
        ("# Section\n#' Tïtle\r\n#' @param x An x\r\n`f` = \\(x) 1", "Tïtle"),
        ("# -----\n## Ruled\n# -----\nf <- function() 1", "Ruled"),
        ("# The file.\n\nf <- function() 1", ""),
        ("#!/usr/bin/Rscript\nf <- function() 1", ""),
        ("k <- 1 # of k\nf <- function() 1", ""),
        ("k <- '\n# text'\nf <- function() 1", ""),
        ("# Old\nf <- 1\n# New\nf <- 2\ng <- function(x) {\nx[[1]]\n# Inner\nf <- 3\n}", "New"),
    ],
)
def test_an_r_function_is_described_by_the_comment_just_above_it(source, described):
    assert descriptions_in(source.encode())["f"] == described


def test_every_measure_has_a_meaning():
    assert all(measure.meaning for measure in MEASURES.values())


@pytest.mark.r
def test_a_report_describes_a_sourced_r_step_and_names_its_generator(lab, no_figures):
    lab.write("fit.R", 'source("more.R")')
    lab.write("more.R", "#' The <b>middle</b>\n#' @export\nfit <- function(data) list(x = 1)")
    lab.study(replicates=2, methods={"A": "fit.R:fit"})
    page = report(lab)
    assert "A: fit.R:fit. The &lt;b&gt;middle&lt;/b&gt;.\n" in page
    assert "Mersenne Twister" in page


def test_docstrings_stay_text_and_a_long_one_is_cut(lab, no_figures):
    code = f"""
    def marked(data):
        '''{MARKUP}

        Details.'''
        return {{"x": 1}}

    def wordy(data):
        '''{"word " * 20_000}'''
        return {{"x": 2}}
    """
    lab.study(code, replicates=2, methods={"A": "study.py:marked", "B": "study.py:wordy"})
    markdown = report(lab, "--docx")
    page = (lab.out / "report.html").read_text("utf-8")
    word = "\n".join(line.text for line in docx.Document(lab.out / "report.docx").paragraphs)
    assert r"&lt;script&gt;a&lt;/script&gt; \*\*b\*\* \[c\](d) &amp; \$e\$" in markdown
    assert html.escape(MARKUP) in page
    assert MARKUP in word
    for text in (markdown, page, word):
        assert "word " * 119 + "word…" in text
        assert "word " * 120 not in text
        assert "Details." not in text
    assert "No two conditions share" in markdown
    assert "Git commit" not in markdown


def test_a_report_names_the_shared_data_the_measures_and_the_commit(lab, no_figures):
    entry = ESTIMATOR | {"measures": ["rmse"], "relative_to": {"method": "A"}}
    lab.study(replicates=3, factors={"n": [5, 9], "scale": [1, 2]}, report=[entry])
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init"], ["add", "."], ["commit", "-m", "First"]):
        subprocess.run([*git, *words], cwd=lab.path, check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], cwd=lab.path, text=True)[:10]
    design, provenance = report(lab).split("## Provenance")
    assert "Conditions that differ only in scale share their data sets." in design
    assert "rmse is the square root of the average squared error." in design
    assert "ratio is rmse divided by its value with method = A." in design
    assert f"{commit}\n" in provenance
    assert commit not in design
    assert "PCG64" in provenance
    assert "Mersenne" not in provenance


def test_performance_gives_the_mean_of_the_estimates_only_when_asked(lab):
    asked = ESTIMATOR | {"measures": ["mean", "bias"]}
    claim = {"measure": "mean", "method": "A", "above": 0}
    entries = [
        asked | {"name": "cells", "claims": [claim]},
        asked | {"name": "averages", "average_over": ["scale"], "relative_to": {"method": "A"}},
        ESTIMATOR | {"name": "usual"},
    ]
    data = {"use": "study.py:sample", "with": {"shift": 3}}
    lab.study(data=data, factors={"n": [5], "scale": [1, 2]}, report=entries)
    page = report(lab)
    summary = lab.summary()
    assert "mean" not in set(summary.query("entry == 'usual'").measure)
    rows = lab.rows()
    means = summary.query("entry == 'cells' and measure == 'mean'")
    by_cell = rows.groupby(["scale", "method"]).x
    np.testing.assert_allclose(means[["value", "mcse"]], by_cell.agg(["mean", "sem"]))
    averages = summary.query("entry == 'averages' and measure == 'mean'")
    by_method = rows.groupby(["method", "replicate"]).x.mean().groupby("method")
    np.testing.assert_allclose(averages[["value", "mcse"]], by_method.agg(["mean", "sem"]))
    ratios = summary.query("measure == 'mean_ratio'").value
    np.testing.assert_allclose(ratios, by_method.mean() / by_method.mean()["A"])
    assert "Claim holds: the mean of A is above 0" in page
    assert "figures/cells--" in page


FITS = """
def fit(data):
    return {"x": 0.25, "found": 1}

def once(data, rng):
    return {"x": 0.25 if rng.random() < 0.5 else 1 / 0}
"""


@pytest.mark.parametrize(
    "entries",
    [
        [],
        [
            {"kind": "mean", "of": "x", "best": "mean", "better": "lower", "caption": "Fits"},
            {"kind": "mean", "of": "found", "relative_to": {"method": "A"}},
            ESTIMATOR | {"measures": ["mean"]},
        ],
    ],
)
def test_one_data_set_reads_as_plain_values(lab, no_figures, entries):
    lab.study(FITS, replicates=1, methods=dict.fromkeys("AB", "study.py:fit"), report=entries)
    texts = [lab.cli("run", "study.yaml").stdout]
    texts.append((lab.out / "report.md").read_text("utf-8").split("## Design")[0])
    page = (lab.out / "report.html").read_text("utf-8")
    texts.append(page[page.index("<h2") : page.rindex(">Design</h2>")])
    for suffix in ("tex", "csv"):
        files = set(lab.out.glob(f"tables/*.{suffix}"))
        files -= {lab.out / "tables" / f"{stem}.{suffix}" for stem in ("failures", "steps")}
        texts.append("".join(file.read_text("utf-8") for file in files))
    for text in texts:
        assert "0.25" in text
        for words in ("n/a", "Monte Carlo", "MCSE", "replicate", "Mean", "(value)", "0.25**"):
            assert words not in text
    assert ("Nothing is in bold" in texts[0]) == bool(entries)
    assert lab.summary().query("measure == 'mean'").mc_lower.isna().all()


def test_a_simulation_with_one_replicate_left_is_not_read_as_one_data_set(lab, no_figures):
    lab.study(FITS, replicates=2, factors={"n": [*range(1, 9)]}, methods={"A": "study.py:once"})
    page = report(lab)
    assert 1 in set(lab.summary().replicates)
    assert "0.25 (n/a)" in page
    lab.config(methods={"A": "study.py:mean"})
    trial = lab.cli("run", "study.yaml", "--replicates", 1, "--out", "trial").stdout
    assert "Mean of x" in trial
    assert "(n/a)" in trial
