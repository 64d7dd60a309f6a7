"""A grid with a block of panels for each measure, which curves and nested loops fill."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.analysis.estimator import Measured
from simstudy.drawing import WIDTH, label_logarithmic, wrapped
from simstudy.report.figures import parts
from simstudy.report.figures.facets import Facets, titles_of
from simstudy.report.figures.layout import METHOD, Layout, Plotted, key_of, place


class Panel(NamedTuple):
    axes: Axes
    plotted: Plotted
    by_method: dict[str, list[Measured]]
    logarithmic: bool


class MeasureGrid:
    """Measures stand side by side if each has one panel, and else one above another."""

    def __init__(
        self,
        layout: Layout,
        facets: Facets,
        stacked: bool = False,
        log: bool = False,
        foot: float = 0,
    ) -> None:
        """`foot` is the height of one more row, which is left to the caller."""
        size, measures = len(facets.panels), layout.measures
        abreast = size == 1 and not stacked
        self.columns = len(facets.rows[0])
        if abreast:
            self.columns = 2 if len(measures) == 4 else len(measures)
        groups = [self._grouped(plotted, facets) for plotted in measures]
        titles: list[str | None] = []
        for index, title in enumerate(titles_of(layout, facets) * len(measures)):
            is_repeat = index >= size and len(facets.rows) == 1 and titles[index - size] == title
            is_repeat |= index >= size and titles[index - size] == ""
            titles.append(
                ("" if is_repeat else title) if groups[index // size][index % size] else None
            )
        rows = -(-len(titles) // self.columns)
        height = {1: 2.8 if self.columns < 3 else 2.1, 2: 1.9, 3: 1.5}.get(rows, 1.25)
        self.figure: Figure
        self.figure, grid = parts.panels(
            titles + [""] * (self.columns if foot else 0),
            (rows * height + foot) / (rows + bool(foot)),
            self.columns,
            sharex=True,
            height_ratios=[height] * rows + [foot] * bool(foot),
            width=WIDTH if len(titles) > 1 or stacked else 5.4,
        )
        self.foot = [grid.pop(index) for index in list(grid) if index >= len(titles)]
        self.grid, self._layout = grid, layout
        logs = [
            all(one.estimate.value > 0 for one in plotted.values) if log else plotted.spans_decades
            for plotted in measures
        ]
        self.panels = {
            index: Panel(axes, measures[block], groups[block][index % size], logs[block])
            for index, axes in grid.items()
            for block in [index // size]
        }

    @property
    def drawn(self) -> list[Measured]:
        return [
            one for panel in self.panels.values() for own in panel.by_method.values() for one in own
        ]

    def finish(self, x: str) -> None:
        """Scales, lines and labels, once the estimates are drawn."""
        for plotted in self._layout.measures:
            block = {index: one for index, one in self.panels.items() if one.plotted is plotted}
            self._finish_block(plotted, block)
        lone = self._layout.measures[0].label if len(self._layout.measures) == 1 else ""
        parts.label_axes(self.figure, self.grid, self.columns, x, lone)
        parts.name_figure(self.figure, self._layout)

    def _finish_block(self, plotted: Plotted, block: dict[int, Panel]) -> None:
        """Panels share a scale unless that would flatten one. Shares and methods always do."""
        for index, (axes, _, _, logarithmic) in block.items():
            is_last = index + 1 not in block or (index + 1) % self.columns == 0
            parts.draw_lines(axes, plotted.lines, is_last)
            axes.grid(axis="y")
            axes.set_yscale("log" if logarithmic else "linear")
        limits = np.array([panel.axes.get_ylim() for panel in block.values()]).reshape(-1, 2)
        is_log = any(panel.logarithmic for panel in block.values())
        spans = np.log(limits) if is_log else limits
        shared = bool(block) and (
            METHOD in self._layout.panels
            or plotted.values[0].estimate.is_share
            or np.ptp(spans) < 12 * np.ptp(spans, axis=1).min()
        )
        for index, (axes, *_) in block.items():
            is_first = index - 1 not in block or index % self.columns == 0
            if shared:
                axes.set_ylim(limits.min(), limits.max())
                axes.tick_params(labelleft=is_first)
            (label_logarithmic if is_log else parts.enough_ticks)(axes.yaxis)
            if is_first and len(self._layout.measures) > 1:
                axes.set_ylabel(wrapped(plotted.label, 20))

    @staticmethod
    def _grouped(plotted: Plotted, facets: Facets) -> list[dict[str, list[Measured]]]:
        groups: dict[tuple[str, ...], dict[str, list[Measured]]] = defaultdict(dict)
        for one in plotted.values:
            groups[key_of(place(one), facets.factors)].setdefault(one.method, []).append(one)
        return [{} if one is None else groups[key_of(one, facets.factors)] for one in facets.panels]
