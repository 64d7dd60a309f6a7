"""Estimates with their Monte Carlo intervals, on stems from the nominal value."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from simstudy.drawing import label_logarithmic, wrapped
from simstudy.report.figures import parts
from simstudy.report.figures.parts import Drawn, Layout, Plotted

PAGE = 72  # estimates in one figure
_PAGE_CONDITIONS = 40
_MOST_PAGES = 6


def lollipops(layout: Layout, measures: Sequence[Plotted]) -> Iterator[Drawn]:
    methods, expected = layout.methods, layout.expected
    everything = sorted({one.condition for plotted in measures for one in plotted.values})
    size = max(1, min(_PAGE_CONDITIONS, PAGE // len(methods)))
    conditions = parts.spread(everything, size * _MOST_PAGES)
    caption = "Estimates with 95% Monte Carlo intervals."
    if any(plotted.reference is not None for plotted in measures):
        caption += " A vertical line marks the nominal value."
    caption += parts.selection_note(len(conditions), len(everything))
    for page, start in enumerate(range(0, len(conditions), size), start=1):
        shown, lone = conditions[start : start + size], len(everything) == 1
        texts = methods if lone else map(layout.condition_name, shown)
        names = [wrapped(text, 30 if len(measures) > 2 else 44) for text in texts]
        lines = max(name.count("\n") + 1 for name in names)
        pitch = max(0.15 * lines + 0.06, 0 if lone else 0.085 * len(methods) + 0.08)
        titles, height = [plotted.label for plotted in measures], max(0.8, pitch * len(names))
        figure, grid = parts.panels([""] * len(titles), height, len(titles), sharey=True)
        rows = {number: row for row, number in enumerate(shown)}
        for axes, plotted in zip(grid, measures, strict=True):
            axes.set_xlabel(wrapped(plotted.label, 64 // len(grid)))
            _draw(axes, layout, methods, plotted, rows, lone)
            if len(grid) > 2 and axes.get_xscale() == "linear":
                axes.xaxis.set_major_locator(MaxNLocator(2, min_n_ticks=2))
        grid[0].set_yticks(range(len(names)), names)
        grid[0].set_ylim(len(names) - 0.5, -0.5)
        legend = [] if lone else [(label, layout.marks(label)) for label in methods]
        legend += parts.expected_entry(expected, (v for one in measures for v in one.values))
        if legend:
            parts.add_legend(figure, legend)
        yield Drawn("lollipop" + (f"-{page}" if page > 1 else ""), caption, figure)


def _draw(
    axes: Axes,
    layout: Layout,
    methods: list[str],
    plotted: Plotted,
    rows: dict[int, int],
    lone: bool,
) -> None:
    logarithmic = parts.spans_decades(plotted)
    for index, label in enumerate(methods):
        own = [one for one in plotted.values if one.method == label and one.condition in rows]
        offset = index if lone else 0.8 * ((index + 0.5) / len(methods) - 0.5)
        y = np.array([rows[one.condition] for one in own]) + offset
        (value, lower, upper), marks = parts.limits(own, logarithmic), layout.marks(label)
        if plotted.reference is not None:
            axes.hlines(y, plotted.reference, value, marks["color"], linewidth=0.5, alpha=0.5)
        axes.hlines(y, lower, upper, marks["color"], linewidth=1.5)
        axes.plot(value, y, **marks)
        axes.plot(parts.expectations(own), y, **marks, **parts.EXPECTED)
    if plotted.reference is not None:
        axes.axvline(plotted.reference, **parts.REFERENCE)
    for row in range(1, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0, linewidth=0)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    axes.margins(x=0.08)
    if logarithmic:
        axes.set_xscale("log")
        label_logarithmic(axes.xaxis)
