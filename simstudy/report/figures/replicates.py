"""Plots of an estimator's single replicates: the zip plot, and method against method."""

from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.axes import Axes

from simstudy.analysis.estimator import joined
from simstudy.drawing import WIDTH, wrapped
from simstudy.report.figures import parts
from simstudy.report.figures.layout import METHOD, Layout, Line, first_note, spread
from simstudy.report.figures.parts import Drawn
from simstudy.stats.estimate import Floats, finite
from simstudy.stats.performance import Sample
from simstudy.store.rows import Rows

_MOST_INTERVALS = 400  # in a panel
_MOST_POINTS = 1500
_MOST_COLUMNS = 6
_MISSED = "#222222"


def zip_plot(layout: Layout, level: float, sample: Callable[[Rows], Sample]) -> Drawn:
    """Morris, White and Crowther's: intervals ranked by how near they come to missing.

    `layout` is of the coverage. Only conditions that have every method shown get a row.
    """
    view, having = layout.display.estimates.view, dict[int, list[str]]()
    for one in layout.measures[0].values:
        having.setdefault(one.condition, []).append(one.method)
    methods = max(having.values(), key=len)[:_MOST_COLUMNS]
    whole = [number for number, own in having.items() if set(own) >= set(methods)]
    conditions = spread(whole, 3 if len(methods) < 5 else 2)
    cells = [(number, label) for number in conditions for label in methods]
    names = {number: layout.name(view.conditions[number]) for number in conditions}
    titles = [layout.name({METHOD: label}) if n == conditions[0] else "" for n, label in cells]
    height, columns = 2.4 if len(conditions) == 1 else 1.5, len(methods)
    figure, grid = parts.panels(titles, height, columns, sharex="row", sharey=True)
    reach = dict.fromkeys(conditions, 0.0)
    nominal = Line(100 * level, f"Nominal ({100 * level:g}%)")
    for axes, (number, label) in zip(grid.values(), cells, strict=True):
        drawn = sample(view.cells[number, label])
        reach[number] = max(reach[number], _zip(axes, drawn, layout.look(label)["color"]))
        axes.axvline(0, **parts.REFERENCE | {"zorder": 3})
        parts.draw_lines(axes, [nominal], label == methods[-1])
        parts.enough_ticks(axes.xaxis, 3 if columns > 3 else 6)
        axes.tick_params(axis="x", labelrotation=90 if columns > 4 else 0)
        axes.set(xlim=(-(reach[number] or 1), reach[number] or 1), ylim=(0, 100))
        if label == methods[0] and len(conditions) > 1:
            axes.set_ylabel(wrapped(names[number], 22, 4), fontsize="small")
    parts.label_axes(figure, grid, columns, "Interval less the truth", "Centile")
    parts.add_legend(figure, [("Misses the truth", {"color": _MISSED, "linewidth": 2})])
    caption = (
        "Zip plot: intervals ranked by how far the truth is from the estimate, relative to the "
        "limit on that side. With nominal coverage the dark ones start at the horizontal line."
    )
    if len(conditions) < len(having):
        listed = "; ".join(names.values())
        caption += f" Shown are {len(conditions)} of {len(having):,} conditions: {listed}."
    everyone = {one.method for one in layout.display.values("cover")}
    if len(methods) < len(everyone):
        caption += f" Shown are {len(methods)} of {len(everyone):,} methods."
    return Drawn("zip", caption, figure)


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


def against(layout: Layout, output: str, axis: str, baseline: str | None) -> Iterator[Drawn]:
    methods = layout.methods
    baseline = baseline if baseline in methods else methods[0]
    others = [label for label in methods if label != baseline]
    found = {
        label: _pairs(layout, output, baseline, label) for label in others[: 2 * _MOST_COLUMNS]
    }
    if not (pairs := {label: pair for label, pair in found.items() if pair[0].size}):
        return
    titles, columns = [*map(layout.word, pairs)], 2 if len(pairs) == 4 else min(3, len(pairs))
    height, width = 2.8 if len(pairs) < 3 else 1.9, min(WIDTH, 4.0 * columns)
    figure, grid = parts.panels(titles, height, columns, sharex=True, sharey=True, width=width)
    for axes, (label, (x, y)) in zip(grid.values(), pairs.items(), strict=True):
        axes.plot(
            x,
            y,
            **layout.marks(label),
            markersize=2.5 if x.size > 500 else 4,
            alpha=0.5,
            markeredgewidth=0,
        )
        axes.axline((x[0], x[0]), slope=1, **parts.REFERENCE)
        parts.enough_ticks(axes.xaxis)
    parts.label_axes(figure, grid, columns, layout.word(baseline), axis)
    caption = (
        f"Each method's {layout.word(output)} against that of {layout.word(baseline)} on the same "
        "data, over all conditions, with the line of equality. "
        f"A panel shows at most {_MOST_POINTS:,} replicates."
    )
    caption += first_note(len(found), len(others), "other methods")
    yield Drawn("method-against-method", caption, figure)


def _pairs(layout: Layout, output: str, baseline: str, label: str) -> tuple[Floats, Floats]:
    """Evenly spaced over all conditions, whose pairs are first counted so that none is held."""
    view = layout.display.estimates.view

    def pairs_in(number: int) -> list[Floats]:
        both = joined(view.cells[number, baseline], view.cells[number, label])
        return finite(*(rows.column(output) for rows in both))

    sizes = {
        number: pairs_in(number)[0].size
        for number in range(len(view.conditions))
        if (number, baseline) in view.cells and (number, label) in view.cells
    }
    picks = np.array(spread(range(sum(sizes.values())), _MOST_POINTS), int)
    pairs = [np.empty((2, 0))]
    for number, size in sizes.items():
        if (own := picks[(picks >= 0) & (picks < size)]).size:
            pairs.append(np.array([values[own] for values in pairs_in(number)]))
        picks -= size
    x, y = np.hstack(pairs)
    return x, y
