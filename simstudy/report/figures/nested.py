"""The nested-loop plot of Rücker and Schwarzer (2014): every condition along one axis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from simstudy.drawing import wrapped
from simstudy.errors import listing
from simstudy.report.figures import parts
from simstudy.report.figures.facets import facets_of
from simstudy.report.figures.layout import Layout, key_of
from simstudy.report.figures.measure_grid import MeasureGrid
from simstudy.report.figures.parts import Drawn


def nested_loop(layout: Layout, loops: list[str]) -> Drawn:
    """The factors that are not among the `loops` are panels."""
    others = [name for name in layout.varying if name not in loops]
    facets = facets_of(layout, others, 4 // len(layout.measures))
    if len(facets.panels) * len(layout.measures) <= 4:  # each gets the page's whole width
        facets = facets._replace(rows=[[levels] for levels in facets.panels])
    ranks = {key_of(levels, loops): layout.rank(levels, loops) for levels in layout.conditions}
    position = {key: index for index, key in enumerate(sorted(ranks, key=ranks.__getitem__))}
    steps = np.arange(len(ranks) + 1).repeat(2)[1:-1]
    grid = MeasureGrid(layout, facets, stacked=True, foot=0.28 * len(loops))
    every = max(1, len(ranks) * grid.columns // 12)
    for axes, plotted, by_method, logarithmic in grid.panels.values():
        for label, own in by_method.items():
            found, look = np.full((3, len(ranks)), np.nan), layout.look(label)
            at = [position[key_of(one.levels, loops)] for one in own]
            found[:, at] = plotted.limits(own, logarithmic)
            value, lower, upper = found.repeat(2, axis=1)
            axes.fill_between(steps, lower, upper, color=look["color"], alpha=0.13, linewidth=0)
            axes.plot(steps, value, color=look["color"], linestyle=look["linestyle"], linewidth=0.8)
            marked = np.sort(at)[layout.methods.index(label) % every :: every]
            axes.plot(marked + 0.5, found[0, marked], **layout.marks(label), markersize=3)
        axes.set(xticks=[], xlim=(0, len(ranks)))
    for axes in grid.foot:
        _draw_key(axes, layout, loops, steps, np.array(sorted(ranks.values())), grid.columns)
    grid.finish("")
    keys = parts.keys_of(layout, grid.drawn, layout.look)
    parts.add_legend(grid.figure, [key for key in keys if "markersize" not in key[1]])
    caption = (
        f"{parts.caption_of(layout)} in {len(ranks):,} conditions, with 95% Monte Carlo bands. "
        "The steps underneath climb through each factor's levels, in the order listed."
    )
    return Drawn("nested-loop", caption + facets.note + layout.left_out, grid.figure)


def _draw_key(
    axes: Axes, layout: Layout, loops: list[str], steps: Any, ranks: Any, columns: int
) -> None:
    for row, name in enumerate(loops):
        levels = [layout.word(level) for level in layout.levels[name]]
        heights = -row + 0.35 * ranks[:, row] / (len(levels) - 1)
        axes.plot(steps, heights.repeat(2), color="#555555", linewidth=0.7)
        text = wrapped(f"{layout.word(name)}: {listing(levels, most=12)}", 108 // columns, 1)
        axes.text(0, 0.42 - row, text, fontsize="small", va="bottom", in_layout=False)
    axes.set_ylim(0.9 - len(loops), 0.9)
    axes.set_axis_off()
