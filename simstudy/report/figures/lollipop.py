"""Estimates with their Monte Carlo intervals, on stems from the nominal value."""

import numpy as np
from matplotlib.axes import Axes

from simstudy.analysis.estimator import Measured
from simstudy.drawing import label_logarithmic, wrapped
from simstudy.report.figures import parts
from simstudy.report.figures.layout import Layout, Plotted, key_of, selection_note, spread
from simstudy.report.figures.parts import Drawn


def room(layout: Layout) -> int:
    """How many conditions fit on a page."""
    return max(1, min(40, 84 // len(layout.methods)))


def lollipops(layout: Layout) -> Drawn:
    methods, measures, lone = layout.methods, layout.measures, len(layout.conditions) == 1
    shown = spread(layout.conditions, room(layout))
    texts = map(layout.word, methods) if lone else map(layout.name, shown)
    names = [wrapped(text, 30 if len(measures) > 2 else 44) for text in texts]
    lines = max(name.count("\n") + 1 for name in names)
    pitch = max(0.15 * lines + 0.06, 0 if lone else 0.085 * len(methods) + 0.08)
    height = max(0.9, pitch * len(names)) + 0.15
    figure, grid = parts.panels([""] * len(measures), height, len(measures), sharey=True)
    rows = {key_of(levels, layout.varying): row for row, levels in enumerate(shown)}
    drawn: list[Measured] = []
    for axes, plotted in zip(grid.values(), measures, strict=True):
        axes.set_xlabel(wrapped(plotted.label, 72 // len(grid)))
        drawn += _draw(axes, layout, plotted, rows)
        if len(grid) > 3:
            axes.tick_params(axis="x", labelrotation=45)
    grid[0].set_yticks(range(len(names)), names)
    grid[0].set_ylim(len(names) - 0.5, -0.5)
    parts.name_figure(figure, layout)
    parts.add_legend(figure, parts.keys_of(layout, drawn, None if lone else layout.marks))
    caption = f"{parts.caption_of(layout)}, with 95% Monte Carlo intervals."
    caption += selection_note(len(shown), len(layout.conditions)) + layout.left_out
    return Drawn("lollipop", caption, figure)


def _draw(
    axes: Axes, layout: Layout, plotted: Plotted, rows: dict[tuple[str, ...], int]
) -> list[Measured]:
    logarithmic, varying = plotted.spans_decades, layout.varying
    drawn = [one for one in plotted.values if key_of(one.levels, varying) in rows]
    for index, label in enumerate(layout.methods):
        own = [one for one in drawn if one.method == label]
        offset = parts.dodge(layout, label) if varying else index
        y = np.array([rows[key_of(one.levels, varying)] for one in own]) + offset
        (value, lower, upper), marks = plotted.limits(own, logarithmic), layout.marks(label)
        for line in plotted.lines[:1]:
            axes.hlines(y, line.at, value, marks["color"], linewidth=0.5, alpha=0.5)
        axes.hlines(y, lower, upper, marks["color"], linewidth=1.5)
        axes.plot(value, y, **marks)
        axes.plot(plotted.expectations(own), y, **marks, **parts.EXPECTED)
    parts.draw_lines(axes, plotted.lines, labelled=True, upright=True)
    for row in range(1, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0, linewidth=0)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    axes.margins(x=0.08)
    if logarithmic:
        axes.set_xscale("log")
        label_logarithmic(axes.xaxis)
    else:
        parts.enough_ticks(axes.xaxis, 4 if len(layout.measures) > 2 else 7)
    return drawn
