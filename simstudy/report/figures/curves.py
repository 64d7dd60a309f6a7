"""Estimates over one factor or over the methods, with the other factors as panels."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from simstudy.design import is_number
from simstudy.drawing import label_logarithmic
from simstudy.report.figures import parts
from simstudy.report.figures.facets import facets_of
from simstudy.report.figures.layout import METHOD, Layout, place
from simstudy.report.figures.measure_grid import MeasureGrid, Panel
from simstudy.report.figures.parts import Drawn

_GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 0.8, "linestyle": (0, (6, 3))}
_EXACT: dict[str, Any] = {"linewidth": 4.5, "alpha": 0.22, "zorder": 1}


class Theory(NamedTuple):
    """What a rate is drawn beside."""

    guide: float | None  # a slope
    exact: str  # an output's label
    averages: dict[tuple[int, str], float]  # of that output, by cell


def is_numeric(layout: Layout, factor: str) -> bool:
    return all(is_number(level) and math.isfinite(level) for level in layout.levels[factor])


def curves(layout: Layout, factor: str, rate: Theory | None = None) -> Drawn:
    """Only numeric levels are joined by lines. A `rate` makes both scales logarithmic."""
    others = [name for name in layout.varying if name != factor]
    facets = facets_of(layout, others, {1: 4, 2: 2}.get(len(layout.measures), 1))
    grid, numeric = MeasureGrid(layout, facets, log=bool(rate)), is_numeric(layout, factor)
    look = layout.look if numeric else layout.marks
    by_colour = factor != METHOD and METHOD not in facets.factors
    for panel in grid.panels.values():
        for label, own in panel.by_method.items():
            if numeric:
                own.sort(key=lambda one: float(one.levels[factor]))
                x = np.array([float(one.levels[factor]) for one in own])
            else:
                x = np.array([layout.rank(place(one), [factor])[0] for one in own], float)
                x += parts.dodge(layout, label) if by_colour else 0
            value, lower, upper = panel.plotted.limits(own, panel.logarithmic)
            panel.axes.vlines(x, lower, upper, look(label)["color"], linewidth=0.9, alpha=0.7)
            panel.axes.plot(x, value, **look(label), markevery=max(1, numeric * len(x) // 15))
            if any(one.expected for one in own):
                expected = panel.plotted.expectations(own)
                panel.axes.plot(x, expected, **layout.marks(label), **parts.EXPECTED)
        if rate:
            _add_theory(panel, layout, factor, rate)
    axes = list(grid.grid.values())
    if numeric:
        levels = np.unique(np.array(layout.levels[factor], float))
        _scale_x(axes[0], levels, bool(rate), most_ticks=12 if grid.columns == 1 else 6)
    else:
        parts.name_ticks(axes, [*map(layout.word, layout.levels[factor])], grid.columns)
    grid.finish("" if factor == METHOD else layout.word(factor))
    legend = parts.keys_of(layout, grid.drawn, look if by_colour else None)
    if rate and rate.averages:
        legend.append((f"Exact ({rate.exact})", _EXACT | {"color": "#000000"}))
    if rate and rate.guide is not None:
        legend.append((f"Slope {rate.guide:g}", _GUIDE))
    parts.add_legend(grid.figure, legend)
    caption = (
        f"{parts.caption_of(layout)} by {layout.display.labels(factor)}, "
        f"with 95% Monte Carlo intervals.{facets.note}{layout.left_out}"
    )
    return Drawn("rate" if rate else "curves", caption, grid.figure)


def _add_theory(panel: Panel, layout: Layout, factor: str, rate: Theory) -> None:
    axes, scale = panel.axes, panel.plotted.scale
    for label, own in panel.by_method.items() if rate.averages else ():
        exact = [scale * rate.averages[one.condition, label] for one in own]
        levels = [float(one.levels[factor]) for one in own]
        axes.plot(levels, exact, color=layout.look(label)["color"], **_EXACT)
    points = [one for own in panel.by_method.values() for one in own if one.estimate.value > 0]
    if rate.guide is not None and points:
        x = np.unique([float(one.levels[factor]) for one in points])
        start = min(one.estimate.value for one in points if float(one.levels[factor]) == x[0])
        axes.plot(x, 0.8 * scale * start * (x / x[0]) ** rate.guide, **_GUIDE)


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
