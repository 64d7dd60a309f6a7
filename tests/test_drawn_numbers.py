"""The numbers that figures draw, against those worked out here from the rows."""

import re

import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy import stats

import simstudy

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
