"""Tables and figures say what they show, under the names and in the units that were asked for."""

import re

import docx
import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.report import build
from simstudy.report.content import Column, Table
from simstudy.report.formats import latex
from tests.support.figures import words_in
from tests.support.lab import Lab

CODE = """
def fit(data, site, lift=0):
    x = data.mean() + lift
    return {"x": x, "y": 2 * x, "se": data.std(ddof=1) / data.size**0.5}

def extra(rows):
    return {"z[a]": rows.x + 1, "z[b]": rows.x + 2, "y[a]": rows.x}
"""
FACTORS = {"n": [5, 9], "shift": [0, 1], "site": list("abcdefghi")}
METHODS = {"mean": "study.py:fit", "raised": {"use": "study.py:fit", "with": {"lift": 0.5}}}
FEW = {"site": "a", "shift": 0}
MSE = {"kind": "performance", "estimate": "x", "truth": "shift", "measures": ["mse"], "where": FEW}
MEAN = {"kind": "mean", "of": "x", "where": {"site": "a"}}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("display"))
    lab.study(
        CODE,
        replicates=12,
        factors=FACTORS,
        methods=METHODS,
        derive="study.py:extra",
        labels={"mean": "Average", "shift": {"0": "None"}, "factor": {"shift": "Effect"}},
        report=[
            MSE | {"name": "Table 2", "scale": {"mse": 100}},
            {"name": "one", "kind": "mean", "of": ["x", "y"], "scale": {"y": 10}}
            | {"where": FEW | {"output": "y"}, "caption": "Doubled."},
            {"name": "z", "kind": "mean", "of": "z", "where": FEW},
        ],
    )
    lab.shown = lab.cli("run", "study.yaml", "--docx", "--workers", 1).stdout
    return lab


@pytest.fixture(scope="module")
def results(study):
    return simstudy.load(study.out)


def test_a_table_names_its_measure_and_scale_in_every_format(study):
    word = "\n".join(part.text for part in docx.Document(study.out / "report.docx").paragraphs)
    pages = [(study.out / name).read_text("utf-8") for name in ("report.html", "report.md")]
    for text in (study.shown, word, *pages):
        assert "Table 2 (MSE × 100)" in text
        assert "Doubled. y × 10: Mean." in text
    assert r"\caption{Table 2 (MSE $\times$ 100)}" in (study.out / "tables/table-2.tex").read_text()
    table = pd.read_csv(study.out / "tables/table-2.csv")
    assert list(table.Measure) == ["MSE × 100"] * 2
    rows = study.rows().query("site == 'a' and shift == 0 and method == 'raised'")
    assert list(table.raised) == pytest.approx(
        list(100 * (rows.x**2).groupby(rows.n).mean()), abs=1
    )


def test_a_methods_label_is_not_for_the_measure_of_that_name(results):
    table = results.table(**MEAN, rows=["method"], columns=["measure", "n", "shift"])
    assert list(table.index) == ["Average", "raised"]
    assert set(table.columns.get_level_values(0)) == {"Mean"}


def test_nested_labels_are_for_their_own_group_only(study, results):
    labels = {"n": {5: "Few"}, "measure": {"mean": "Level"}, "method": {"raised": "Up", "x": "No"}}
    table = results.table(**MEAN, rows=["n", "shift"], columns=["measure", "method"], labels=labels)
    assert table.index.names == ["n", "Effect"]
    assert list(table.index) == [("Few", "None"), ("Few", "1"), ("9", "None"), ("9", "1")]
    assert list(table.columns) == [("Level", "Average"), ("Level", "Up")]
    plot = {"x": "n", "panels": ["shift"]}
    words = words_in(results.plot(**MEAN, plot=plot, labels=labels))
    assert {"Effect\xa0=\xa0None", "Average", "Up", "Level of x"} <= {*words}
    assert "Effect: None, 1" in (study.out / "report.md").read_text("utf-8")


def test_one_method_against_another_has_their_labels_on_the_axes(results, monkeypatch):
    real = build.figures_of
    monkeypatch.setattr(build, "figures_of", lambda display: reversed(list(real(display))))
    figure = results.plot(**MSE, labels={"method": {"mean": "Plain", "raised": "Up"}})
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("Plain", "Up")


def test_labels_under_an_unknown_group_are_refused(lab):
    lab.study(labels={"methods": {"A": "First"}})
    message = lab.refused("check", "study.yaml")
    assert re.search(r'study.yaml:\d+: .* under "methods". Did you mean "method"', message)


def test_a_published_table_may_use_nested_labels(lab):
    lab.write("paper.csv", "n,shift,mean\nLow,Low,1\nHigh,High,0\n")
    labels = {"n": {"0.5": "Unused", "5": "Low", "9": "High"}, "shift": {"1": "Low", "0": "High"}}
    lab.study(
        factors={"n": [5, 9], "shift": [0, 1]},
        methods={"A": "study.py:mean"},
        labels=labels,
        report=[{"kind": "mean", "of": "x", "expected": {"file": "paper.csv"}}],
    )
    lab.cli("run", "study.yaml", "--workers", 1)
    compared = lab.summary().dropna(subset="expected")
    assert compared[["n", "shift", "expected"]].to_numpy().tolist() == [[5, 1, 1], [9, 0, 0]]


@pytest.mark.parametrize("panels", [["shift", "site"], ["site", "shift"]])
def test_a_figure_has_every_panel_that_plot_names(results, panels):
    keys = MSE | {"where": {}, "plot": {"x": "n", "panels": panels}}
    figure = results.plot(**keys)
    drawn = [tuple(axes.lines[0].get_ydata()) for axes in figure.axes]
    table = results.table("value", **keys, rows=["site", "shift"], columns=["method", "n"])
    assert sorted(drawn) == sorted(map(tuple, table["Average"].to_numpy()))
    assert len(drawn) == 18


def test_the_run_says_which_panels_a_figure_lacks(lab):
    entry = {"kind": "mean", "of": "x", "plot": {"panels": ["n"]}}
    lab.study(
        replicates=2,
        factors={"n": [*range(1, 102)]},
        methods={"A": "study.py:mean"},
        report=[entry],
    )
    shown = lab.cli("run", "study.yaml", "--workers", 1).stdout
    assert '77 panels that "plot" names: (n = 2), (n = 3), (n = 4), (n = 6)' in shown
    with pytest.warns(UserWarning, match="77 panels"):
        assert len(simstudy.load(lab.out).plot().axes) == 101 - 77


def test_until_and_check_take_a_percentage_in_the_same_unit(lab):
    entry = MSE | {"se": "se", "truth": 0, "measures": ["relerror"], "where": {}}
    keys = {"factors": {"n": [50], "site": ["a"]}, "methods": {"A": "study.py:fit"}}
    lab.study(CODE, **keys, replicates={"until": {"relerror": 4}, "max": 2000}, report=[entry])
    needed = re.search(r"SE, % +([\d,]+)", lab.cli("check", "study.yaml", "--mcse", 4).stdout)
    lab.run("--workers", 1)
    # The MCSE of 100 (M/E − 1) is about 100/√(2R), which is 4 at 312 replicates.
    for count in (int(needed[1].replace(",", "")), len(lab.rows())):
        assert 312 / 4 < count < 312 * 4


def test_digits_can_be_set_for_a_p_value(results):
    keys = MEAN | {"kind": "paired", "baseline": "mean", "measures": ["p_value"], "where": FEW}
    keys |= {"test": "exact", "better": "lower"}  # it loses all 12 pairs, so p is 2 / 2¹²
    for digits, text in [({"p_value": 5}, "0.00049"), ({"p_value": 2}, "<0.01"), (1, "<0.001")]:
        assert set(results.table(**keys, digits=digits).to_numpy().ravel()) == {text}


def test_latex_breaks_a_heading_only_between_words():
    headings = [("heteroscedastic", "covered[jackknife]"), ("autoregressive", "SD")]
    headings.append(("Other", "Share of the intervals that cover"))
    columns = [Column(" ".join(texts), texts) for texts in headings]
    label = "penalised_likelihood_with_offset"
    text = latex.table(Table("t", "Title", ["Method"], columns, [[label, "1", "2", "3"]]))
    for word in ("heteroscedastic", "autoregressive", "covered{[}jackknife{]}", label):
        assert word.replace("_", r"\_") in text
    assert r"Share of the\\intervals" in text


def test_derived_columns_form_a_vector(study, results):
    means = study.summary().query(
        "entry == 'z' and measure == 'mean' and method == 'mean' and n == 5"
    )
    x = study.rows().query("site == 'a' and shift == 0 and method == 'mean' and n == 5").x.mean()
    assert dict(zip(means.estimand, means.value, strict=True)) == pytest.approx(
        {"a": x + 1, "b": x + 2}
    )
    doubled = results.table("value", kind="mean", of="y", where=FEW | {"n": 5, "method": "mean"})
    assert np.ravel(doubled) == pytest.approx([2 * x])  # y[a] leaves the output y as it was


def test_every_type_of_plot_that_a_refusal_offers_can_be_drawn(results):
    keys = MEAN | {"where": FEW | {"method": "mean"}}
    with pytest.raises(simstudy.InputError) as refusal:
        results.plot(**keys, plot={"type": "pie"})
    offered = re.search(r"suit it: (.*)\.", str(refusal.value))[1].split(", ")
    assert len(offered) > 3
    for name in offered:
        assert results.plot(**keys, plot={"type": name}).axes
