"""Boxplots, on a scale that shows both the boxes and the outliers."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, StrMethodFormatter

from simstudy.drawing import label_logarithmic, wrapped
from simstudy.report.figures import parts
from simstudy.report.figures.facets import facets_of, titles_of
from simstudy.report.figures.layout import METHOD, Layout, Line, key_of, place, spread
from simstudy.report.figures.parts import Drawn
from simstudy.stats.estimate import Floats, finite

_MOST_OUTLIERS = 200  # drawn for one box
_CRAMPED = 5  # the ratio of the whole range to the boxes', past which a linear scale hides them


def boxplots(layout: Layout, output: str, axis: str) -> Drawn:
    view, factor = layout.display.estimates.view, layout.x or METHOD
    others = [name for name in layout.varying if name != factor]
    facets = facets_of(layout, others, 3 if len(layout.methods) <= 6 else 2)
    columns, names = len(facets.rows[0]), [*map(layout.word, layout.levels[factor])]
    upright = bool(layout.x) or sum(len(name) + 2 for name in names) <= 72 / columns
    names = [wrapped(name, 30, 2) for name in names]
    pitch = 0.1 + 0.13 * max(name.count("\n") + 1 for name in names)
    height = (3.0 if len(facets.rows) == 1 else 1.9) if upright else 0.3 + pitch * len(names)
    figure, grid = parts.panels(
        titles_of(layout, facets), height, columns, sharex=True, sharey=True
    )
    panel_of = {key_of(facets.panels[index] or {}, facets.factors): grid[index] for index in grid}
    by_colour = factor != METHOD and METHOD not in facets.factors
    boxes, drawn, width = [], [], 0.65 / (len(layout.methods) if by_colour else 1)
    for one in layout.measures[0].values:
        levels = place(one)
        if axes := panel_of.get(key_of(levels, facets.factors)):
            (values,) = finite(view.cells[one.condition, one.method].column(output))
            at = layout.rank(levels, [factor])[0] + by_colour * parts.dodge(layout, one.method)
            boxes.append(_summarise(values))
            drawn.append(replace(one, expected=None))
            _draw(axes, boxes[-1], at, width, layout.look(one.method), upright)
    reference = layout.display.estimates.entry.plot.reference
    lines = [] if reference is None else [Line(reference, f"Reference ({reference:g})")]
    for index, axes in grid.items():
        axes.grid(axis="y" if upright else "x")
        parts.draw_lines(axes, lines, upright and (index + 1) % columns == 0, not upright)
    first = grid[min(grid)]
    if upright:
        parts.name_ticks(list(grid.values()), names, columns)
    else:
        first.set_yticks(range(len(names)), names)
        first.set_ylim(len(names) - 0.4, -0.6)
    parts.enough_ticks(first.yaxis if upright else first.xaxis)
    axis += _set_scale(first, boxes, upright)
    along = "" if factor == METHOD else layout.word(factor)
    parts.label_axes(figure, grid, columns, *((along, axis) if upright else (axis, "")))
    legend = parts.keys_of(layout, drawn, layout.marks if by_colour else None)
    parts.add_legend(
        figure, legend + [(line.label, parts.REFERENCE) for line in lines if not upright]
    )
    caption = f"Boxplots of {axis}. Whiskers reach up to 1.5 interquartile ranges."
    return Drawn("boxplot", caption + facets.note + layout.left_out, figure)


def _summarise(values: Floats) -> dict[str, Any]:
    q1, median, q3 = np.quantile(values, [0.25, 0.5, 0.75])
    inside = (values >= q1 - 1.5 * (q3 - q1)) & (values <= q3 + 1.5 * (q3 - q1))
    return {
        "q1": q1,
        "med": median,
        "q3": q3,
        "whislo": values[inside].min(initial=q1),
        "whishi": values[inside].max(initial=q3),
        "fliers": spread(np.sort(values[~inside]).tolist(), _MOST_OUTLIERS),
    }


def _draw(
    axes: Axes, box: dict[str, Any], at: float, width: float, look: dict[str, Any], upright: bool
) -> None:
    colour = look["color"]
    axes.bxp(
        [box],
        [at],
        widths=width,
        orientation="vertical" if upright else "horizontal",
        patch_artist=True,
        showcaps=False,
        manage_ticks=False,
        boxprops={"facecolor": (colour, 0.25), "edgecolor": colour},
        medianprops={"color": colour, "linewidth": 1.4},
        whiskerprops={"color": colour},
        flierprops={"marker": look["marker"], "markersize": 2.5, "markeredgecolor": (colour, 0.6)},
    )


def _set_scale(axes: Axes, boxes: list[dict[str, Any]], upright: bool) -> str:
    if not boxes:
        return ""
    extremes = [value for box in boxes for value in (box["whislo"], box["whishi"], *box["fliers"])]
    low, high = min(extremes), max(extremes)
    typical = float(np.median([box["q3"] - box["q1"] for box in boxes]))
    if high - low <= _CRAMPED * 3 * typical:
        return ""
    set_scale, axis = (axes.set_yscale, axes.yaxis) if upright else (axes.set_xscale, axes.xaxis)
    if 0 < 3 * low < high:
        set_scale("log")
        label_logarithmic(axis)
        return " (log scale)"
    core = max(abs(box[end]) for box in boxes for end in ("q1", "q3"))
    if not 0 < _CRAMPED * 2 * core < max(-low, high):
        return ""
    threshold = 10 ** np.round(np.log10(core))
    decades = np.log10(max(-low, high) / threshold)
    set_scale("symlog", linthresh=threshold, linscale=max(1, decades))
    axis.get_major_locator().set_params(numticks=5)  # type: ignore[call-arg]
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(NullLocator())
    return f" (log scale beyond ±{threshold:g})"
