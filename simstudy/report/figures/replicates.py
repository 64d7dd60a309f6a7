"""Plots of an estimator's single replicates: the zip plot, and method against method."""

from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from simstudy.analysis.estimator import joined
from simstudy.report.figures import parts
from simstudy.report.figures.parts import Drawn, Layout
from simstudy.stats.estimate import Floats, finite
from simstudy.stats.performance import Sample
from simstudy.store.rows import Rows

_MOST_INTERVALS = 400  # in a panel
_MOST_POINTS = 1500
_MISSED = "#222222"


def zip_plot(layout: Layout, level: float, sample: Callable[[int, Rows], Sample]) -> Drawn:
    """Morris, White and Crowther's: intervals ranked by how near they come to missing."""
    simulation, methods = layout.simulation, layout.methods
    everything = sorted({number for number, _ in simulation.cells})
    shown = methods[: 2 * parts.MOST_PANELS]
    conditions = parts.spread(everything, min(4, max(1, parts.MOST_PANELS // len(shown))))
    cells = [(number, label) for number in conditions for label in shown]
    titles = [f"{label}\n{layout.condition_name(number)}".strip() for number, label in cells]
    columns = len(shown) if 2 <= len(shown) <= 4 else 3
    figure, grid = parts.panels(titles, 2.4 if len(cells) <= 4 else 1.4, columns, sharey=True)
    reach: dict[int, float] = dict.fromkeys(conditions, 0.0)
    for axes, (number, label) in zip(grid, cells, strict=True):
        if rows := simulation.cells.get((number, label)):
            drawn = sample(number, rows)
            reach[number] = max(reach[number], _zip(axes, drawn, layout.look(label)["color"]))
        axes.axvline(0, **parts.REFERENCE | {"zorder": 3})
        axes.axhline(100 * level, **parts.REFERENCE | {"zorder": 3}, linestyle="--")
        axes.xaxis.set_major_locator(MaxNLocator(4, symmetric=True))
    for axes, (number, _) in zip(grid, cells, strict=True):
        axes.set(xlim=(-(reach[number] or 1), reach[number] or 1), ylim=(0, 100))
    parts.label_axes(figure, grid, "Interval less the truth", "Centile")
    parts.add_legend(figure, [("Misses the truth", {"color": _MISSED, "linewidth": 2})])
    caption = (
        "Zip plot: intervals ranked by how far the truth is from the estimate, relative to the "
        "limit on that side. With nominal coverage the dark ones start at the dashed line."
    )
    return Drawn("zip", caption + parts.selection_note(len(conditions), len(everything)), figure)


def _zip(axes: Axes, drawn: Sample, colour: str) -> float:
    """Return how far from 0 the axis should reach."""
    error, lower, upper = (one - drawn.truth for one in (drawn.estimate, drawn.lower, drawn.upper))
    missed = (lower > 0) | (upper < 0)
    distance = np.abs(error / (error - np.where(error > 0, lower, upper)))
    order = np.lexsort([distance, missed])
    order = order[~np.isnan(lower[order]) & ~np.isnan(upper[order])]
    if not order.size:
        return 0.0
    count = min(order.size, _MOST_INTERVALS)
    centiles = (np.arange(count) + 0.5) / count
    picks = order[(centiles * order.size).astype(int)]
    (ends,) = finite(np.abs([*lower[picks], *upper[picks]]))
    reach = 1.1 * float(min(np.quantile(ends, 0.99), 4 * np.median(ends))) if ends.size else 1.0
    left, right = (np.clip(one[picks], -1e3 * reach, 1e3 * reach) for one in (lower, upper))
    colours = [(_MISSED, 1.0) if miss else (colour, 0.35) for miss in missed[picks]]
    axes.hlines(100 * centiles, left, right, colours, linewidth=np.clip(130 / count, 0.5, 2))
    return reach


def against(layout: Layout, output: str, baseline: str | None) -> Iterator[Drawn]:
    methods = layout.methods
    baseline = baseline if baseline in methods else methods[0]
    others = [label for label in methods if label != baseline][: 2 * parts.MOST_PANELS]
    pairs = [_pairs(layout, output, baseline, label) for label in others]
    if not any(x.size for x, _ in pairs):
        return
    figure, grid = parts.panels(others, 3.2 if len(others) < 3 else 1.9, sharex=True, sharey=True)
    for axes, label, (x, y) in zip(grid, others, pairs, strict=True):
        axes.plot(
            x,
            y,
            **layout.marks(label),
            markersize=2.5 if x.size > 500 else 4,
            alpha=0.5,
            markeredgewidth=0,
        )
        if x.size:
            axes.axline((x[0], x[0]), slope=1, **parts.REFERENCE)
        axes.xaxis.set_major_locator(MaxNLocator(4))
    parts.label_axes(figure, grid, baseline, output)
    caption = (
        f"Each method's {output} against that of {baseline} on the same data, over all "
        f"conditions, with the line of equality. A panel shows at most {_MOST_POINTS:,} replicates."
    )
    yield Drawn("method-against-method", caption, figure)


def _pairs(layout: Layout, output: str, baseline: str, label: str) -> tuple[Floats, Floats]:
    cells, pairs = layout.simulation.cells, [np.empty((2, 0))]
    for number in range(len(layout.simulation.conditions)):
        if (number, baseline) in cells and (number, label) in cells:
            both = joined(cells[number, baseline], cells[number, label])
            pairs.append(np.array(finite(*(rows.column(output) for rows in both))))
    x, y = np.hstack(pairs)
    picks = np.array(parts.spread(range(x.size), _MOST_POINTS), int)
    return x[picks], y[picks]
