"""Estimates over a numeric factor, with a panel for each combination of the other factors."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from simstudy.analysis.estimator import Measured
from simstudy.design import is_number
from simstudy.drawing import label_logarithmic
from simstudy.report.figures import parts
from simstudy.report.figures.parts import Drawn, Layout, Plotted

_GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 0.8, "linestyle": (0, (6, 3))}
_EXACT: dict[str, Any] = {"linewidth": 4.5, "alpha": 0.22, "zorder": 1}


class Theory(NamedTuple):
    """What a rate is drawn beside."""

    guide: float | None  # a slope
    exact: str | None  # an output's name
    averages: dict[tuple[int, str], float]  # of that output, by cell


def curve_factor(layout: Layout) -> str | None:
    """The numeric factor with most levels, if it gives each panel three points on average."""
    numeric = [
        name
        for name, levels in layout.varying.items()
        if all(is_number(level) and math.isfinite(level) for level in levels)
        and len(layout.simulation.conditions) >= 3 * count_panels(layout, name)
    ]
    return min(reversed(numeric), key=lambda name: count_panels(layout, name), default=None)


def count_panels(layout: Layout, factor: str) -> int:
    return len({layout.name(levels, but=factor) for levels in layout.simulation.conditions})


def curves(layout: Layout, plotted: Plotted, factor: str, rate: Theory | None = None) -> Drawn:
    """A `rate` makes both scales logarithmic."""
    methods, expected = layout.methods, layout.expected
    groups: dict[str, dict[str, list[Measured]]] = defaultdict(lambda: defaultdict(list))
    for one in sorted(plotted.values, key=lambda one: float(one.levels[factor])):
        groups[layout.name(one.levels, but=factor)][one.method].append(one)
    in_order = dict.fromkeys(layout.name(one.levels, but=factor) for one in plotted.values)
    titles = parts.spread(list(in_order), parts.MOST_PANELS)
    levels = np.unique([float(one.levels[factor]) for one in plotted.values])
    positive = not any(one.estimate.value <= 0 for one in plotted.values)
    log_y = positive if rate else parts.spans_decades(plotted)
    height = 3.0 if len(titles) == 1 else 2.3 if len(titles) <= 6 else 1.6
    figure, grid = parts.panels(titles, height, sharex=True, sharey=not log_y)
    for axes, title in zip(grid, titles, strict=True):
        for label, own in groups[title].items():
            x = np.array([float(one.levels[factor]) for one in own])
            (value, lower, upper), look = parts.limits(own, log_y), layout.look(label)
            axes.vlines(x, lower, upper, look["color"], linewidth=0.9, alpha=0.7)
            axes.plot(x, value, **look, markevery=max(1, len(x) // 15))
            axes.plot(x, parts.expectations(own), **layout.marks(label), **parts.EXPECTED)
        if rate:
            _add_theory(axes, layout, factor, rate, groups[title])
        if plotted.reference is not None:
            axes.axhline(plotted.reference, **parts.REFERENCE)
        axes.grid()
        if log_y and axes.dataLim.y1 > 0:
            axes.set_yscale("log", nonpositive="mask")
            label_logarithmic(axes.yaxis)
    _scale_x(grid[0], levels, bool(rate), most_ticks=12 if len(grid) == 1 else 6)
    parts.label_axes(figure, grid, factor, plotted.label)
    legend = [(label, layout.look(label)) for label in methods]
    legend += parts.expected_entry(expected, plotted.values)
    if rate and rate.exact:
        legend.append((f"Exact ({rate.exact})", _EXACT | {"color": "#000000"}))
    if rate and rate.guide is not None:
        legend.append((f"Slope {rate.guide:g}", _GUIDE))
    parts.add_legend(figure, legend)
    caption = f"{plotted.label} over {factor}, with 95% Monte Carlo intervals."
    if plotted.reference is not None:
        caption += f" The horizontal line is at {plotted.reference:g}."
    caption += parts.selection_note(len(titles), len(groups), "panels")
    return Drawn("rate" if rate else "curves", caption, figure)


def _add_theory(
    axes: Axes, layout: Layout, factor: str, rate: Theory, lines: dict[str, list[Measured]]
) -> None:
    for label, own in lines.items():
        x = np.array([float(one.levels[factor]) for one in own])
        if rate.exact:
            exact = [rate.averages[one.condition, label] for one in own]
            axes.plot(x, exact, color=layout.look(label)["color"], **_EXACT)
    points = [one for own in lines.values() for one in own if one.estimate.value > 0]
    if rate.guide is not None and points:
        x = np.unique([float(one.levels[factor]) for one in points])
        start = min(one.estimate.value for one in points if float(one.levels[factor]) == x[0])
        axes.plot(x, 0.8 * start * (x / x[0]) ** rate.guide, **_GUIDE)


def _scale_x(axes: Axes, levels: Any, logarithmic: bool, most_ticks: int) -> None:
    """Logarithmic if the levels are spaced more like powers than like steps."""

    def unevenness(positions: Any) -> float:
        return float(np.diff(positions).max() / np.diff(positions).min())

    wide = len(levels) > 2 and 0 < 8 * levels[0] <= levels[-1]
    if logarithmic or (wide and unevenness(np.log(levels)) < unevenness(levels)):
        axes.set_xscale("log")
        label_logarithmic(axes.xaxis)
    positions = np.log(levels) if axes.get_xscale() == "log" else levels
    ticks = levels[:: math.ceil(len(levels) / most_ticks)]
    if 1 < len(levels) <= 2 * most_ticks and unevenness(positions) < 2.5:
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
