"""Figures that the user's functions draw, and which figures a report draws again."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import simstudy
from simstudy.report import build
from tests.support.lab import STUDY

FIGURES = """
import json
import matplotlib.pyplot as plt

def spread(summary, rows, styles, labels, shift=0):
    seen = {
        "mean": summary.set_index(["n", "method"]).value[9].to_dict(),
        "of rows": rows[rows.n == 9].groupby("method").x.mean().to_dict(),
        "styles": styles, "labels": labels, "font": plt.rcParams["font.size"],
    }
    with open("seen.json", "w") as file:
        json.dump(seen, file)
    figure, axes = plt.subplots()
    for method, own in summary.groupby("method"):
        axes.plot(own.n, own.value + shift, label=labels[method], **styles[method])
    axes.legend()
    return figure
"""
PLOT = {"use": "figures.py:spread", "size": [3, 2]}
ENTRY = {"name": "Mine", "kind": "mean", "of": "x", "plot": PLOT}
LEFT_OUT = "the figure is left out"


def figures(lab, out=None):
    return sorted(path.name for path in ((out or lab.out) / "figures").glob("*.png"))


def test_run_draws_it_and_report_keeps_it_only_while_nothing_behind_it_changes(lab):
    lab.write("figures.py", FIGURES)
    labels = {"A": "From $5 to $\\nonsense"}
    lab.study(report=[ENTRY], labels=labels)
    lab.cli("run", "study.yaml", "--docx")
    seen = json.loads((lab.path / "seen.json").read_text())
    means = lab.rows().query("n == 9").groupby("method").x.mean().to_dict()
    assert seen["mean"] == pytest.approx(means) and seen["of rows"] == pytest.approx(means)
    assert seen["styles"]["A"] == {"color": "#0072B2", "marker": "o", "linestyle": "-"}
    assert seen["font"] == 8
    assert Image.open(lab.out / "figures/mine--own.png").size == (900, 600)
    assert "figures/mine--own.png" in (lab.out / "report.md").read_text("utf-8")
    (lab.path / "seen.json").unlink()

    lab.config(report=[ENTRY | {"caption": "New"}], labels=labels)
    shutil.rmtree(lab.out / ".cache")
    assert LEFT_OUT not in lab.cli("report", "study.yaml").stdout
    lab.cli("verify", "study.yaml")
    shutil.copytree(lab.out, kept := lab.path / "kept")
    for edit in [
        lambda: lab.config(report=[ENTRY], labels={"A": "Other"}),
        lambda: lab.config(report=[ENTRY | {"where": {"n": 9}}], labels=labels),
        lambda: lab.config(report=[ENTRY | {"plot": PLOT | {"with": {"shift": 1}}}], labels=labels),
        lambda: lab.write("figures.py", FIGURES.replace("+ shift", "- shift")),
    ]:
        lab.config(report=[ENTRY], labels=labels)
        shutil.copytree(kept, lab.out, dirs_exist_ok=True)
        assert LEFT_OUT not in lab.cli("report", "study.yaml").stdout
        edit()
        assert LEFT_OUT in lab.cli("report", "study.yaml").stdout and not figures(lab)
    assert not (lab.path / "seen.json").exists()


def test_a_function_that_now_fails_does_not_leave_its_last_figure_in_the_report(lab):
    lab.write("figures.py", FIGURES)
    lab.study(report=[ENTRY])
    lab.cli("run", "study.yaml")
    lab.write("figures.py", FIGURES.replace("return figure", "return 1 / 0"))
    assert LEFT_OUT in lab.cli("run", "study.yaml", status=1).stdout and not figures(lab)


def test_a_function_that_fails_is_named_and_costs_neither_rows_nor_other_figures(lab):
    code = """
def raises(summary):
    return summary.nothing
def hangs():
    import time; time.sleep(99)
def axes():
    return plt.gca()
def crashes():
    import os; os._exit(3)
"""
    lab.write("figures.py", FIGURES + code)
    lab.write("other.py", "def f(table): pass")
    plots = {name: {"use": f"figures.py:{name}"} for name in ("raises", "hangs", "axes", "crashes")}
    plots["hangs"]["timeout"] = 0.5
    plots |= {"asks": "other.py:f", "fine": PLOT}
    lab.study(report=[ENTRY | {"name": name, "plot": plot} for name, plot in plots.items()])
    said = lab.cli("run", "study.yaml", status=1).stderr
    assert "return summary.nothing" in said and "own_drawing" not in said
    assert "figures.py:hangs, took more than the timeout of 0.5 s" in said
    assert "figures.py:axes, returned Axes, not a matplotlib Figure" in said
    assert "figures.py:crashes, ended the process" in said
    assert 'nothing fills the parameter "table"' in said
    assert figures(lab) == ["fine--own.png"] and len(lab.rows()) == 120
    assert "Nothing to compute" in lab.run()
    assert 'nothing fills the parameter "table"' in lab.refused("check", "study.yaml")


def test_rows_need_none_of_a_figures_libraries(lab):
    lab.write("figures.py", "import no_such_library\ndef spread(): pass")
    lab.study(report=[ENTRY])
    lab.run()
    assert "no_such_library" in lab.refused("run", "study.yaml", status=1)


def test_a_mapping_may_give_the_function_and_a_curve_has_a_row_for_each_estimand(lab):
    def curves(rows, summary):
        from matplotlib.figure import Figure

        assert list(rows.estimand.unique()) == ["a", "b"] and "x[a]" not in rows
        assert (rows.truth == np.where(rows.estimand == "a", 1, 2)).all()
        assert np.allclose((rows.x - rows.truth).groupby(rows.estimand).mean(), summary.value)
        return Figure()

    entry = {"kind": "performance", "estimate": "x", "truth": {"a": 1, "b": 2}, "name": "C"}
    study = {"seed": 1, "replicates": 5, "data": lambda rng: rng.normal(size=2)}
    study |= {"methods": {"M": lambda data: {"x": {"a": data[0], "b": data[1]}}}}
    report = [entry | {"measures": ["bias"], "plot": {"use": curves}}]
    results = simstudy.run(study | {"report": report}, out=lab.out, workers=1)
    assert figures(lab) == ["c--own.png"]
    with pytest.raises(simstudy.InputError, match="none of your code"):
        results.plot(name="C")
    assert results.plot(name="C", plot=True).axes


@pytest.mark.r
def test_r_returns_a_ggplot_or_draws(lab):
    if subprocess.run(["Rscript", "-e", "find.package('ggplot2')"], capture_output=True).returncode:
        pytest.skip("needs ggplot2")
    code = """
    library(ggplot2)
    gg <- function(summary, styles) ggplot(summary, aes(n, value, colour = method)) +
      geom_line(linewidth = 2) + scale_colour_manual(values = sapply(styles, "[[", "color"))
    base <- function(rows, styles, pch) plot(rows$n, rows$x, col = styles$B$color, pch = pch)
    blank <- function(summary) summary
    """
    lab.write("f.R", code)
    plots = {"gg": {"use": "f.R:gg"}, "base": {"use": "f.R:base", "with": {"pch": 16}}}
    plots["blank"] = {"use": "f.R:blank"}
    lab.study(report=[ENTRY | {"name": name, "plot": PLOT | one} for name, one in plots.items()])
    assert "returned data.frame and drew nothing" in lab.refused("run", "study.yaml", status=1)
    assert figures(lab) == ["base--own.png", "gg--own.png"]
    for name in ("base", "gg"):
        picture = Image.open(lab.out / f"figures/{name}--own.png").convert("RGB")
        assert picture.size == (900, 600)
        assert (np.array(picture) == (0xD5, 0x5E, 0)).all(axis=2).any()  # the second method's
        assert (lab.out / f"figures/{name}--own.pdf").read_bytes().startswith(b"%PDF")


def test_only_figures_whose_content_changed_are_drawn_again(lab, monkeypatch):
    drawn, real = [], build.figures_of
    monkeypatch.setattr(
        build, "figures_of", lambda one: drawn.append(one.estimates.entry.name) or real(one)
    )

    def redrawn(command="report", code="'x': data[0], 'y': data[1]", **changes):
        drawn.clear()
        report = [
            {"name": "a", "kind": "mean", "of": "x", "where": {"method": "A"}, **changes},
            {"name": "b", "kind": "mean", "of": "x", "plot": "box", "measures": ["mean"]},
            {"name": "c", "kind": "mean", "of": "x", "plot": {"type": "scatter", "y": "y"}},
        ]
        methods = {"A": "study.py:mean", "B": "study.py:own"}
        own = f"def own(data, replicate):\n    return {{{code}}}"
        lab.study(own, methods=methods, report=report, replicates=4)
        lab.cli(command, "study.yaml")
        return "".join(drawn)

    same_mean = "'x': [{}, 2, 0, 0][replicate - 1] * {}, 'y': {}".format
    assert redrawn("run", first := same_mean(-2, 1, 0)) == "abc"
    before = (lab.out / "figures/b--boxplot.png").read_bytes()
    assert redrawn(code=first, caption="New", digits=1) == ""
    assert (lab.out / "figures/b--boxplot.png").read_bytes() == before
    assert redrawn(code=first, percent=["mean"]) == "a"
    assert redrawn("run", same_mean(-2, 1, 1), percent=["mean"]) == "c"
    assert redrawn("run", last := same_mean(-2, -1, 1), percent=["mean"]) == "bc"
    (lab.out / "figures/b--boxplot.pdf").write_bytes(b"edited")
    assert redrawn(code=last, percent=["mean"]) == "b"


def test_an_entry_with_plot_gets_that_figure_alone_on_the_axes_asked_for(lab):
    entry = {"kind": "performance", "estimate": "x", "truth": 0}
    plots = {"usual": None, "box": "box", "small": {"size": 4}, "none": False}
    report = [entry | {"name": name, "plot": plot} for name, plot in plots.items()]
    lab.study(report=report, factors={"n": [2, 8, 32]}, replicates=10)
    lab.cli("run", "study.yaml")
    stems = [name.partition("--")[0] for name in figures(lab)]
    assert stems == ["box", "small", "usual", "usual"]

    def axes(**plot):
        keys = {"x": "n", "panels": ["method"]} | plot
        return simstudy.load(lab.out).plot(**entry, measures=["rmse"], plot=keys).axes

    assert [axes(**keys)[0].get_xscale() for keys in ({}, {"x_log": False})] == ["log", "linear"]
    assert len({one.get_ylim() for one in axes()}) == 1
    assert len({one.get_ylim() for one in axes(free_y=True)}) == len(STUDY["methods"])


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (PLOT | {"x": "n"}, '"x" has no effect'),
        ({"with": {"a": 1}}, '"with" is for a function of your own'),
        ("bx", 'Did you mean "box"'),
        (3, '"plot" must be a mapping'),
    ],
)
def test_keys_that_do_not_fit_are_refused(lab, plot, message):
    lab.write("figures.py", FIGURES)
    lab.study(report=[ENTRY | {"plot": plot}])
    assert message in lab.refused("run", "study.yaml")
