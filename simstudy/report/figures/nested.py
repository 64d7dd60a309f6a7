"""The nested-loop plot of Rücker and Schwarzer (2014): every condition along one axis."""

import numpy as np

from simstudy.design import level_text
from simstudy.drawing import label_logarithmic, new_figure, wrapped
from simstudy.errors import listing
from simstudy.report.figures import parts
from simstudy.report.figures.parts import Drawn, Layout, Plotted


def nested_loop(layout: Layout, plotted: Plotted) -> Drawn:
    methods = layout.methods
    ranks = {
        name: {level_text(level): rank for rank, level in enumerate(levels)}
        for name, levels in layout.varying.items()
    }
    conditions = layout.simulation.conditions
    codes = np.array([[ranks[name][level_text(one[name])] for name in ranks] for one in conditions])
    order = np.lexsort(codes.T[::-1])
    position, edges = np.argsort(order), np.arange(len(order) + 1)
    key_height = 0.36 * len(ranks)
    figure = new_figure(3.2 + key_height)
    axes, key = figure.subplots(2, sharex=True, height_ratios=[3, key_height])
    for label in methods:
        own = [one for one in plotted.values if one.method == label]
        values, look = np.full(len(order), np.nan), layout.look(label)
        values[position[[one.condition for one in own]]] = [one.estimate.value for one in own]
        line = {"color": look["color"], "linestyle": look["linestyle"], "linewidth": 0.9}
        axes.plot(edges.repeat(2)[1:-1], values.repeat(2), **line)
        every = max(1, len(order) // 12)
        marked = slice(methods.index(label) % every, None, every)
        axes.plot(edges[:-1][marked] + 0.5, values[marked], **layout.marks(label))
    if plotted.reference is not None:
        axes.axhline(plotted.reference, **parts.REFERENCE)
    if parts.spans_decades(plotted):
        axes.set_yscale("log")
        label_logarithmic(axes.yaxis)
    axes.set_ylabel(wrapped(plotted.label, 36))
    axes.set(xticks=[], xlim=(0, len(order)))
    axes.grid(axis="y")
    for row, (name, levels) in enumerate(ranks.items()):
        steps = -row + 0.4 * codes[order, row] / (len(levels) - 1)
        key.plot(edges.repeat(2)[1:-1], steps.repeat(2), color="#555555", linewidth=0.7)
        text = wrapped(f"{name}: {listing(list(levels), most=12)}", 100, 1)
        key.text(0, 0.47 - row, text, fontsize="small", va="bottom", in_layout=False)
    key.set_ylim(0.9 - len(ranks), 0.9)
    key.set_axis_off()
    parts.add_legend(figure, [(label, layout.look(label)) for label in methods])
    caption = (
        f"{plotted.label} in all {len(order):,} conditions. "
        "The steps underneath climb through each factor's levels, in the order listed."
    )
    return Drawn("nested-loop", caption, figure)
