"""The numbers that figures draw, against those worked out here from the rows."""

import re

import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy import stats

import simstudy
from tests.support.lab import Lab

REPLICATES = 200
FIT = {"kind": "performance", "estimate": "b", "se": "se", "truth": 0}
ONE_CELL = {"n": 4, "spread": 1}


def sample(rng, n, spread):
    return spread * rng.normal() / n**0.5


def fit(data, n):
    curve = {t: t * data for t in (1, 2, 4)}
    return {"b": data, "se": 0.6 / n**0.5, "cube": data**3, "curve": curve}


@pytest.fixture(scope="module")
def study():
    entry = {"kind": "mean", "of": "b", "hide": ["mcse"], "scale": {"mean": 10}}
    return {
        "seed": 3,
        "replicates": REPLICATES,
        "factors": {"n": [4, 25], "spread": [1, 3]},
        "data": sample,
        "methods": {"A": fit},
        "report": [entry],
    }


@pytest.fixture(scope="module")
def results(study, tmp_path_factory):
    return simstudy.run(study, out=tmp_path_factory.mktemp("drawn"), workers=1)


@pytest.fixture(scope="module")
def estimates(results):
    return results.replicates.query("n == 4 and spread == 1").b.to_numpy()


@pytest.mark.parametrize(("name", "axis"), [("curves", 1), ("lollipop", 0), ("nested", 1)])
def test_intervals_reach_1_96_mcse_either_side(results, name, axis):
    figure = results.plot(kind="mean", of="b", scale={"mean": 10}, plot={"type": name})
    ends = [
        path.vertices[:, axis]
        for axes in figure.axes
        for collection in axes.collections
        for path in collection.get_paths()
    ]
    cells = results.replicates.groupby(["n", "spread"]).b
    half = stats.norm.ppf(0.975) * cells.sem()
    for limit in 10 * np.r_[cells.mean() - half, cells.mean() + half]:
        assert np.isclose(np.concatenate(ends), limit, rtol=1e-9).any()


def test_a_zip_plot_darkens_the_misses_on_both_sides_and_puts_them_on_top(results, estimates):
    (axes,) = results.plot(**FIT, where=ONE_CELL, plot={"type": "zip"}).axes
    (lines,) = axes.collections
    segments = np.array(lines.get_segments())
    is_dark = np.array([to_hex(colour) == "#222222" for colour in lines.get_colors()])
    half, ranked = stats.norm.ppf(0.975) * 0.3, np.array(sorted(estimates, key=abs))
    assert (ranked > half).any() and (ranked < -half).any()
    assert segments[:, :, 0] == pytest.approx(np.c_[ranked - half, ranked + half])
    assert segments[:, 0, 1] == pytest.approx(100 * (np.arange(REPLICATES) + 0.5) / REPLICATES)
    assert list(is_dark) == list(abs(ranked) > half)


def test_the_middle_90_per_cent_leaves_out_5_on_each_side(results, estimates):
    (axes,) = results.plot(kind="mean", of="curve", where=ONE_CELL, plot={"type": "draws"}).axes
    outline = axes.collections[0].get_paths()[0].vertices
    for t in (1, 2, 4):
        band, values = outline[outline[:, 0] == t, 1], t * estimates
        assert ((values < band.min()).sum(), (values > band.max()).sum()) == (10, 10)


def test_a_box_has_tukeys_quartiles_whiskers_and_outliers(results):
    keys = {"kind": "boxplot", "of": "cube", "where": {"n": 25, "spread": 3}}
    values = results.replicates.query("n == 25 and spread == 3").cube.to_numpy()
    low, median, high = np.percentile(values, [25, 50, 75])
    is_out = abs(values - (low + high) / 2) > 2 * (high - low)
    lines = [list(line.get_ydata()) for line in results.plot(**keys).axes[0].lines]
    whiskers = [[low, values[~is_out].min()], [high, values[~is_out].max()]]
    assert np.allclose(lines[:3], [*whiskers, [median, median]])
    assert is_out.any()
    assert lines[3] == sorted(values[is_out])


def test_the_note_gives_the_largest_mcse(results):
    page = (results.folder / "report.md").read_text("utf-8")
    (noted,) = re.findall(r"largest Monte Carlo standard error is ([\d.]+)\.", page)
    errors = 10 * results.replicates.groupby(["n", "spread"]).b.sem()
    assert float(noted) == float(f"{errors.max():.2g}")


STAGED = """
from scipy.special import ndtr
draw = lambda rng, n, spread: spread * rng.normal() / n**0.5
scaled = lambda data, by: by * data
shifted = lambda sized, by: {"b": sized + by, "p": ndtr(sized / 9 + by)}
"""


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    def steps(function, **amounts):
        return {name: {"use": function, "with": {"by": by}} for name, by in amounts.items()}

    lab = Lab(tmp_path_factory.mktemp("staged"))
    lab.study(
        STAGED,
        factors={"n": [4, 25], "spread": [1, 3]},
        data="study.py:draw",
        stages={"sized": steps("study.py:scaled", Same=1, Double=2, Triple=3)},
        methods=steps("study.py:shifted", A=0, B=1),
    )
    lab.run("--workers", 1)
    return simstudy.load(lab.out)


def colours_of(figure):
    (legend,) = figure.legends
    pairs = zip(legend.get_texts(), legend.legend_handles, strict=True)
    return {text.get_text().replace("\xa0", " "): to_hex(key.get_color()) for text, key in pairs}


@pytest.mark.parametrize("name", [None, "curves", "lollipop", "nested", "box", "violin", "qq"])
def test_color_gives_each_level_its_own_numbers_in_a_panel_for_each_method(staged, name):
    plot, rows, where = {"type": name, "color": "sized"}, staged.replicates, {}
    if name != "nested":
        rows, where = rows.query("spread == 3"), {"spread": 3}
    if name == "qq":
        rows, where = rows.query("n == 4"), where | {"n": 4}
    elif name in ("box", "violin"):
        plot["x"] = "n"
    figure = staged.plot(kind="mean", of="p", where=where, plot=plot)
    colours = colours_of(figure)
    panels = [axes for axes in figure.axes if axes.axison]
    assert len(panels) == 2
    summary = {"box": "median", "violin": "median", "qq": "min"}.get(name, "mean")
    wanted = rows.groupby(["method", "sized", "n", "spread"]).p.agg(summary)
    for (method, level, *_), value in wanted.items():
        showing = {
            (at, to_hex(line.get_color()))
            for at, axes in enumerate(panels)
            for line in axes.lines
            if np.isclose(line.get_xydata(), value, rtol=1e-12, atol=0).any()
        }
        assert showing == {("AB".index(method), colours[f"sized = {level}"])}


def test_a_level_keeps_its_colour_where_others_are_left_out(staged):
    entry = {"kind": "mean", "of": "b", "plot": {"type": "curves", "color": "sized"}}
    every = colours_of(staged.plot(**entry))
    some = colours_of(staged.plot(**entry, where={"sized": ["Double", "Triple"]}))
    assert len(set(every.values())) == 3 and len(some) == 2 and some.items() < every.items()


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        ({"color": "size"}, 'Did you mean "sized"'),
        ({"color": "sized", "type": "heat"}, '"color" is for a plot of these types: curves, '),
        ({"color": "n", "x": "n"}, '"n" is in both "color" and "x"'),
        ({"color": "n", "panels": "n"}, '"n" is in both "color" and "panels"'),
    ],
)
def test_a_color_that_cannot_be_drawn_is_refused(staged, plot, message):
    with pytest.raises(simstudy.InputError, match=message):
        staged.plot(kind="mean", of="b", plot=plot)


def test_a_caption_names_the_infinite_values_that_its_figure_lacks(lab):
    code = """
    def interval(data, n, bounded):
        half = 1 if bounded or n == 9 else np.inf
        return {"x": data.mean(), "lower": data.mean() - half, "upper": data.mean() + half}
    """
    methods = {
        name: {"use": "study.py:interval", "with": {"bounded": name == "Wald"}}
        for name in ("Wald", "Fieller")
    }
    entry = {"kind": "performance", "estimate": "x", "lower": "lower", "upper": "upper", "truth": 0}
    lab.study(code, methods=methods, report=[entry | {"measures": ["bias", "width"]}])
    lab.cli("run", "study.yaml")
    page = (lab.out / "report.md").read_text("utf-8")
    notes = set(re.findall(r"Infinite, and so not drawn: (.*?)\.", page))
    assert len(notes) == 1 and notes.pop().lower().endswith("width for fieller, n = 5")
