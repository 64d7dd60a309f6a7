"""What the figures hold, read from matplotlib's objects."""

import io

import numpy as np
import pytest
from matplotlib.text import Text

import simstudy

PERFORMANCE = {"kind": "performance", "estimate": "b", "se": "se", "truth": [0, 1]}
ONE_CURVE = {"shape": "flat", "noise": 1, "estimand": "u"}


def sample(rng, n, shape, noise):
    return rng.normal([0, 1], noise / np.sqrt(n))


def fit(data, n, shrink):
    b = dict(zip("uv", shrink * data, strict=True))
    return {"b": b, "se": dict.fromkeys("uv", n**-0.5), "big": data[0] > 0.2}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    study = {
        "seed": 1,
        "replicates": 20,
        "factors": {"n": [10, 20, 40], "shape": ["flat", "steep"], "noise": [1, 2]},
        "data": sample,
        "methods": {
            "Plain": {"use": fit, "with": {"shrink": 1}},
            "Shrunk": {"use": fit, "with": {"shrink": 0.5}, "when": {"shape": ["steep"]}},
        },
    }
    return simstudy.run(study, out=tmp_path_factory.mktemp("figures"), workers=1, report=False)


def words(figure):
    return {" ".join(text.get_text().split()) for text in figure.findobj(Text)}


def test_measures_and_estimands_share_a_figure_with_a_labelled_nominal_line(results):
    figure = results.plot(
        **PERFORMANCE,
        measures=["bias", "cover"],
        percent=["cover"],
        average_over=["shape", "noise"],
        labels={"u": "β₀", "v": "β₁"},
    )
    assert [axes.get_title() for axes in figure.axes] == ["β₀", "β₁", "", ""]
    assert [axes.get_ylabel() for axes in figure.axes[::2]] == ["Bias", "Coverage, %"]
    assert list(figure.axes[3].lines[-1].get_ydata()) == [95, 95]
    assert "No bias; Nominal (95%)" in words(figure)


def test_points_are_the_means_and_the_legend_has_only_what_is_drawn(results):
    figure = results.plot(
        kind="mean",
        of="big",
        name="False alarms",
        where={"shape": "flat", "noise": 1},
        percent=["mean"],
        plot={"x": "n", "reference": 0.05},
    )
    (axes,) = figure.axes
    rows = results.replicates.query("shape == 'flat' and noise == 1")
    assert axes.lines[0].get_ydata() == pytest.approx(100 * rows.groupby("n").big.mean().to_numpy())
    assert list(axes.lines[-1].get_ydata()) == [5, 5]
    assert axes.get_ylabel().startswith("False alarms")
    assert [text.get_text() for text in figure.legends[0].texts] == ["Plain", "Reference (5)"]


@pytest.mark.parametrize("kind", ["mean", "boxplot"])
@pytest.mark.parametrize(
    ("x", "ticks"), [("method", ["Plain", "Shrunk"]), ("shape", ["flat", "steep"])]
)
def test_x_and_panels_are_obeyed(results, kind, x, ticks):
    where = {"noise": 1, "estimand": "u"} | ({"shape": "steep"} if x == "method" else {})
    figure = results.plot(kind=kind, of="b", where=where, plot={"x": x, "panels": ["n"]})
    assert [axes.get_title() for axes in figure.axes] == [f"n\xa0=\xa0{n}" for n in (10, 20, 40)]
    assert [text.get_text() for text in figure.axes[0].get_xticklabels()] == ticks


def test_a_nested_loop_has_a_band_for_each_method(results):
    figure = results.plot(**PERFORMANCE, plot={"panels": ["estimand"]})
    assert [len(axes.collections) for axes in figure.axes] == [2] * 8 + [0, 0]
    assert "shape: flat, steep" in words(figure)


def test_a_figure_keeps_its_style_and_shows_in_a_notebook(results):
    figure = results.plot(kind="mean", of="b", where=ONE_CURVE, labels={"n": r"$\nosuch$"})
    assert figure._repr_png_().startswith(b"\x89PNG")
    pdf = io.BytesIO()
    figure.savefig(pdf, format="pdf")
    assert b"/Type3" not in pdf.getvalue()
    assert r"$\nosuch$" in words(figure)
