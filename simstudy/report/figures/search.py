"""The search for a solution: the means at the levels tried, the fit, and the target."""

import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from simstudy.analysis.solutions import curves
from simstudy.config.amount import Solve
from simstudy.report.display import Display
from simstudy.report.figures import parts
from simstudy.report.figures.layout import Line
from simstudy.stats.estimate import mean

_MOST_PANELS = 12
_POINTS: parts.Look = {"color": "#555555", "marker": "o", "markersize": 3, "linestyle": "none"}
_FIT: parts.Look = {"color": "#0072B2"}
_SOLUTION: parts.Look = {"color": "#D55E00", "marker": "D", "markersize": 4, "zorder": 5}


def search_plot(display: Display, solve: Solve, axis: str) -> parts.Drawn:
    found, labels = list(curves(solve, display.estimates.view)), display.labels
    shown = found[:_MOST_PANELS]
    columns = min(len(shown), 2 if len(shown) == 4 else 3)
    titles = [
        ", ".join(filter(None, [labels(one), labels.of_levels(at)])) for _, at, one, _ in shown
    ]
    figure, grid = parts.panels(titles, 2.0, columns, sharex=True, sharey=True)
    for (index, axes), (*_, curve) in zip(grid.items(), shown, strict=True):
        target = Line(solve.target, f"Target {solve.target:g}")
        parts.draw_lines(axes, [target], index % columns == columns - 1)
        if curve.levels.size:
            means = [mean(curve.seen[level], binary=curve.is_share) for level in curve.levels]
            lower, upper = [one.lower for one in means], [one.upper for one in means]
            axes.vlines(curve.levels, lower, upper, _POINTS["color"], linewidth=0.6)
            axes.plot(curve.levels, [one.value for one in means], **_POINTS)
        solution, obstacle = curve.solution()
        if not obstacle:
            near = curve.root.x + np.linspace(-0.7, 0.7) / curve.root.roughness
            levels = np.clip(curve.between.to_level(near), curve.between.low, curve.between.high)
            axes.plot(levels, curve.fitted(levels), **_FIT)
            limits = [[solution.value - solution.lower], [solution.upper - solution.value]]
            axes.errorbar(solution.value, solve.target, xerr=limits, **_SOLUTION)
        if solve.between[1] >= 10 * solve.between[0] > 0:
            axes.set_xscale("log")
            is_wide = solve.between[1] > 2000 * solve.between[0]
            axes.xaxis.set_major_locator(LogLocator(subs=(1,) if is_wide else (1, 3)))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
    parts.label_axes(figure, grid, columns, labels(solve.argument), axis)
    parts.add_legend(figure, [("Level tried", _POINTS), ("Fit", _FIT), ("Solution", _SOLUTION)])
    caption = "The levels tried and the solution, with 95% Monte Carlo intervals"
    if len(found) > len(shown):
        caption += f" (first {len(shown)} of {len(found)} curves)"
    return parts.Drawn("search", caption, figure)
