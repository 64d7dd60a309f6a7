"""Boxplots, on a scale that shows both the boxes and the outliers."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, StrMethodFormatter

from simstudy.drawing import label_logarithmic, wrapped
from simstudy.report.figures import parts
from simstudy.report.figures.parts import Drawn, Layout
from simstudy.stats.estimate import Floats, finite

_MOST_OUTLIERS = 200  # drawn for one box
_CRAMPED = 5  # the ratio of the whole range to the boxes', past which a linear scale hides them


def boxplots(layout: Layout, output: str) -> Drawn:
    cells, methods = layout.simulation.cells, layout.methods
    everything = sorted({number for number, _ in cells})
    conditions = parts.spread(everything, parts.MOST_PANELS if len(methods) <= 6 else 6)
    upright = sum(len(label) + 2 for label in methods) <= 72 / min(len(conditions), 3)
    names = [wrapped(label, 30, 2) for label in methods]
    pitch = 0.1 + 0.13 * max(name.count("\n") + 1 for name in names)
    height = (3.0 if len(conditions) <= 4 else 1.9) if upright else 0.3 + pitch * len(methods)
    titles = list(map(layout.condition_name, conditions))
    figure, grid = parts.panels(titles, height, sharex=True, sharey=True)
    boxes = []
    for axes, number in zip(grid, conditions, strict=True):
        for position, label in enumerate(methods):
            rows = cells.get((number, label))
            if rows and (values := finite(rows.column(output))[0]).size:
                boxes.append(_summarise(values))
                _draw(axes, boxes[-1], position, layout.look(label), upright)
        axes.grid(axis="y" if upright else "x")
    if upright:
        grid[0].set_xticks(range(len(methods)), names)
        grid[0].set_xlim(-0.6, len(methods) - 0.4)
    else:
        grid[0].set_yticks(range(len(methods)), names)
        grid[0].set_ylim(len(methods) - 0.4, -0.6)
    scale = _set_scale(grid[0], boxes, upright)
    parts.label_axes(figure, grid, *(("", output + scale) if upright else (output + scale, "")))
    caption = f"Boxplots of {output}{scale}. Whiskers reach up to 1.5 interquartile ranges."
    return Drawn(
        "boxplot", caption + parts.selection_note(len(conditions), len(everything)), figure
    )


def _summarise(values: Floats) -> dict[str, Any]:
    q1, median, q3 = np.quantile(values, [0.25, 0.5, 0.75])
    inside = (values >= q1 - 1.5 * (q3 - q1)) & (values <= q3 + 1.5 * (q3 - q1))
    return {
        "q1": q1,
        "med": median,
        "q3": q3,
        "whislo": values[inside].min(initial=q1),
        "whishi": values[inside].max(initial=q3),
        "fliers": parts.spread(np.sort(values[~inside]).tolist(), _MOST_OUTLIERS),
    }


def _draw(axes: Axes, box: dict[str, Any], at: int, look: dict[str, Any], upright: bool) -> None:
    colour = look["color"]
    axes.bxp(
        [box],
        [at],
        widths=0.6,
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
