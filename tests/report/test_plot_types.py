"""Every type of plot, in cramped figures, and the keys of `plot`."""

import io
import itertools

import numpy as np
import pytest
from matplotlib.text import Text

import simstudy
from tests.support.figures import words_in
from tests.support.lab import ROOT
from tools import gallery

LONG = {
    **{
        f"M{k}": f"Penalised likelihood with a robust sandwich variance, version {k}"
        for k in range(8)
    },
    "n": "Number of patients per arm",
    "dist": "Distribution of the errors",
    "t": "Student's t with three degrees of freedom",
    "b": "Log odds ratio of the treatment",
}
ENTRY = {
    "kind": "performance",
    "estimate": "b",
    "se": "se",
    "p": "p",
    "truth": 0,
    "measures": ["cover"],
}
CURVE = {"kind": "performance", "estimate": "curve", "truth": "line", "measures": ["bias"]}
TYPES = {  # the keys that give each type one panel, and those that give it twelve
    "curves": (
        {"where": {"dist": "t", "rho": 0, "k": 1}},
        {"where": {"k": 1}, "plot": {"x": "n", "panels": ["rho", "dist"]}},
    ),
    "lollipop": (
        {"where": {"dist": "t", "rho": 0, "k": 1}},
        {"where": {"k": 1, "n": 20}, "plot": {"panels": ["rho", "dist"]}},
    ),
    "nested": ({"where": {"k": 1}}, {"plot": {"panels": ["rho", "dist"]}}),
    "heat": (
        {"where": {"dist": "t", "rho": 0, "k": 1}},
        {"where": {"k": 1}, "plot": {"x": "n", "y": "method"}},
    ),
    **dict.fromkeys(
        ["box", "violin", "histogram", "qq", "scatter", "zip", "draws"],
        ({"where": {"dist": "t", "rho": 0, "k": 1, "n": 20}}, {"where": {"k": 1, "n": 20}}),
    ),
}


def sample(rng, n, dist, rho, k):
    noise = rng.standard_t(3) if dist == "t" else rng.normal()
    return (noise + rho / k) / n**0.5


def fit(data, rng, n, shrink):
    from scipy.special import ndtr

    b, se = shrink * data, rng.gamma(20, 1 / 20) / n**0.5
    times = [0.5, 1, 1.5, 2, 2.5]
    curve, line = {t: t * (1 + b) for t in times}, {t: t for t in times}
    return {"b": b, "se": se, "p": 2 * ndtr(-abs(b / se)), "curve": curve, "line": line}


def study_of(out, replicates=12):
    study = {
        "seed": 1,
        "replicates": replicates,
        "factors": {
            "n": [20, 50, 200],
            "dist": ["normal", "t", "skew"],
            "rho": [0, 0.3, 0.6, 0.9],
            "k": [1, 2],
        },
        "data": sample,
        "methods": {f"M{k}": {"use": fit, "with": {"shrink": 1.3 - k / 10}} for k in range(8)},
    }
    return simstudy.run(study, out=out, workers=1, report=False)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return study_of(tmp_path_factory.mktemp("types"))


def figure_of(results, name, methods, is_crowded, size):
    keys = TYPES[name][is_crowded]
    where = keys.get("where", {}) | {"method": [f"M{k}" for k in range(methods)]}
    plot = keys.get("plot", {}) | {"type": name, "size": size}
    entry = CURVE if name == "draws" else ENTRY
    return results.plot(**entry, where=where, plot=plot, labels=LONG if methods > 2 else {})


def clashes(figure):
    """The texts that leave the figure, or overlap another."""
    figure.draw_without_rendering()
    texts = [one for one in figure.findobj(Text) if one.get_visible() and one.get_text()]
    boxes = [(one.get_text(), one.get_window_extent().padded(-0.6)) for one in texts]
    found = [
        text
        for text, box in boxes
        if not (figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1))
    ]
    return found + [
        (a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)
    ]


@pytest.mark.parametrize("name", TYPES)
def test_no_text_overlaps_or_is_clipped_in_a_journals_column(results, name):
    figure = figure_of(results, name, 8, True, 3.3)
    assert figure.get_figwidth() == 3.3
    assert figure.get_figheight() < 9.6  # a page
    assert clashes(figure) == []


@pytest.mark.parametrize("name", ["box", "heat", "histogram", "zip"])
def test_a_long_method_is_named_in_full_once(results, name):
    words = words_in(figure_of(results, name, 8, True, 7.2))
    assert [words.count(f"{'ABCDEFGH'[k]}: {LONG[f'M{k}']}") for k in range(8)] == [1] * 8
    assert {*"ABCDEFGH"} <= {*words}


@pytest.mark.parametrize("size", [3.3, 7.2])
def test_a_panel_stands_under_its_own_title_and_heading(results, size):
    figure = figure_of(results, "curves", 1, True, size)
    titles = {
        round(one.get_position().x0, 6): one.get_title().replace("\xa0", " ")
        for one in reversed(figure.axes)
    }
    headings = [one for one in figure.texts if one.get_style() == "italic"]
    assert len(figure.axes) == len(titles) * len(headings) == 12
    for axes in figure.axes:
        place = axes.get_position()
        heading = [one for one in headings if one.get_position()[1] > place.y1][-1].get_text()
        levels = dict(
            one.split(" = ") for one in (titles[round(place.x0, 6)], heading.replace("\xa0", " "))
        )
        where = {"k": 1, "method": "M0", "dist": levels["dist"], "rho": float(levels["rho"])}
        own = results.table("value", **ENTRY, where=where, rows=["n"]).to_numpy().ravel()
        assert axes.lines[0].get_ydata() == pytest.approx(own)


def test_many_methods_get_a_nested_loop_each_only_in_a_narrow_figure(results):
    panels = [len(figure_of(results, "nested", 8, False, size).axes) for size in (3.3, 7.2)]
    assert panels == [8 + 1, 1 + 1]  # with the key


def test_the_keys_set_the_size_the_axes_and_the_lines(results):
    plot = {"x": "n", "size": [3.3, 2.5], "limits": [0.5, 1], "reference": [0.925, 0.975]}
    plot |= {"title": "$A$", "x_label": "Patients", "y_label": "Share", "log": True}
    where = {"dist": "t", "rho": 0, "k": 1, "method": ["M0", "M1"]}
    figure = results.plot(**ENTRY, percent=["cover"], where=where, plot=plot)
    (axes,) = figure.axes
    assert list(figure.get_size_inches()) == [3.3, 2.5]
    assert (axes.get_xlabel(), axes.get_ylabel(), figure.get_suptitle()) == (
        "Patients",
        "Share",
        "$A$",
    )
    assert (axes.get_yscale(), axes.get_ylim()) == ("log", (50, 100))
    assert len(axes.get_yticks()) > 2
    assert [line.get_ydata()[0] for line in axes.lines[-3:]] == [95, 92.5, 97.5]
    assert clashes(figure) == []
    figure.savefig(png := io.BytesIO(), format="png")
    assert int.from_bytes(png.getvalue()[16:20]) == 990  # pixels across, at 300 dpi


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"plot": {"type": "pie"}}, "These types suit it: curves, lollipop"),
        (
            {"plot": {"type": "zip"}, "average_over": ["k"]},
            "suit it: curves, lollipop\\.$",
        ),
        ({"plot": {"type": "draws"}}, "needs a vector output .* suit it: curves"),
        ({"plot": {"type": "qq"}, "p": "b"}, "needs p-values"),
        ({"plot": {"type": "scatter", "x": "bb"}}, 'output called "bb"'),
        ({"plot": {"y": "n"}}, '"y" is for a plot of these types: heat, scatter'),
        ({"plot": {"limits": [1, 0]}}, "the lower one first"),
        ({"plot": {"size": [300, 200]}}, "1.5 to 30 inches"),
        ({"plot": {"log": True}, "measures": ["bias"]}, "needs values above 0"),
    ],
)
def test_a_plot_that_does_not_suit_is_refused(results, keys, message):
    with pytest.raises(simstudy.InputError, match=message):
        results.plot(**ENTRY | keys)


def test_what_is_drawn_is_the_rows(results):
    where = {"dist": "t", "rho": 0, "k": 1, "n": 20, "method": "M1"}
    rows = results.replicates.query(
        "dist == 't' and rho == 0 and k == 1 and n == 20 and method == 'M1'"
    )

    def lines(entry, **plot):
        return results.plot(**entry, where=where, plot=plot).axes[0].lines

    assert np.array_equal(lines(ENTRY, type="scatter")[0].get_xydata(), rows[["b", "se"]])
    assert np.array_equal(lines(ENTRY, type="scatter", x="p")[0].get_xydata(), rows[["p", "b"]])
    assert np.array_equal(lines(ENTRY, type="qq")[0].get_ydata(), np.sort(rows.p))
    mean, truth = lines(CURVE, type="draws")[:2]
    assert mean.get_ydata() == pytest.approx(truth.get_xdata() * (1 + rows.b.mean()))
    assert list(truth.get_ydata()) == list(lines(CURVE)[0].get_xdata()) == [0.5, 1, 1.5, 2, 2.5]
    keys = ENTRY | {"where": {"dist": "t", "k": 1, "method": "M1"}}
    (mesh,) = results.plot(**keys, plot={"type": "heat", "x": "n", "y": "rho"}).axes[0].collections
    assert np.array_equal(
        mesh.get_array(), results.table("value", **keys, rows=["rho"], columns=["n"])
    )
    assert mesh.norm(0.95) == pytest.approx(0.5)


def test_an_average_of_shares_has_a_linear_axis_and_rows_name_no_factor(results):
    keys = {"kind": "performance", "p": "p", "average_over": ["k", "n"], "where": {"method": "M7"}}
    axes = results.plot(**keys, name="Table 2", plot={"type": "lollipop"}).axes[0]
    assert (axes.get_xscale(), axes.figure.get_suptitle(), axes.get_ylabel()) == (
        "linear",
        "",
        "dist, rho",
    )
    assert axes.get_yticklabels()[1].get_text() == "normal, 0.3"


def test_a_half_fraction_of_a_large_design_gets_a_nested_loop(lab):
    levels = ["low", "high"]
    odd = [one for one in itertools.product(levels, repeat=7) if one.count("high") % 2]
    lab.study(
        "def draw(rng, a, b, c, d, e, f, g):\n    return rng.normal()\n"
        "def same(data):\n    return {'y': data}",
        replicates=2,
        factors=dict.fromkeys("abcdefg", levels),
        exclude=[dict(zip("abcdefg", one, strict=True)) for one in odd],
        data="study.py:draw",
        methods={"A": "study.py:same"},
    )
    lab.cli("run", "study.yaml")
    assert [one.stem.split("--")[1] for one in lab.out.glob("figures/*.png")] == ["nested-loop"]


def test_the_manual_shows_every_type(tmp_path):
    drawn = dict(gallery.figures(tmp_path, replicates=10))
    assert (
        drawn.keys()
        == TYPES.keys()
        == {one.stem for one in (ROOT / "docs/reference/figures").iterdir()}
    )


def test_a_long_curve_leads_with_a_few_points_and_keeps_them_all(lab):
    code = "def curve(data):\n    return {'y': {t / 4: data[0] * t for t in range(1, 42)}}"
    lab.study(
        code,
        factors={"n": [5]},
        methods={"A": "study.py:curve"},
        report=[{"kind": "mean", "of": "y"}],
    )
    assert "at selected points" in lab.cli("run", "study.yaml").stdout
    tables = lab.out / "tables"
    assert [
        len((tables / f"mean-y{end}.csv").read_text().splitlines()) for end in ("--selected", "")
    ] == [6, 42]
    assert {one.name for one in (lab.out / "figures").glob("*.png")} == {
        "mean-y--curves.png",
        "mean-y--draws.png",
    }


@pytest.mark.parametrize(("name", "label"), [("Bias", "Bias × 10"), ("Slope", "Slope (bias × 10)")])
def test_an_axis_does_not_repeat_a_measure_that_names_the_entry(lab, name, label):
    lab.study()
    results = simstudy.run(lab.path / "study.yaml", out=lab.out, report=False)
    entry = {"kind": "performance", "estimate": "x", "truth": 0, "measures": ["bias"]}
    figure = results.plot(name=name, scale={"bias": 10}, plot={"type": "curves"}, **entry)
    assert label in [text.get_text() for text in figure.findobj(Text)]
