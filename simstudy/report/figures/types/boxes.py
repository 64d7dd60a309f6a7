"""Draw boxplots and violins, on a scale that shows both the bulk and the outliers."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats

from simstudy.report.figures.plot_type import LEAST_WIDTH, TRUTH, Look, OfReplicates, Panel
from simstudy.report.figures.scales import Scale, number_text
from simstudy.report.figures.subject import METHOD, Block, Subject
from simstudy.report.figures.thinning import spread
from simstudy.stats.estimate import Floats

_INCHES_PER_BOX = 0.09  # at the least
_MOST_OUTLIERS = 200  # drawn for one box
_CRAMPED = 5  # the ratio of the whole range to the boxes', past which a linear scale hides them


class Boxes(OfReplicates):
    """This plot shows each cell's replicates as a box, with whiskers and outliers."""

    suffix = "boxplot"

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.factor = subject.x or subject.color
        self.inside = subject.with_color([self.factor])
        self.is_dodged = self.factor != subject.color and subject.color in self.inside
        slots = len(subject.levels[self.factor]) * (len(subject.series) if self.is_dodged else 1)
        self.least_width = max(LEAST_WIDTH, _INCHES_PER_BOX * slots)
        self.x_factor = self.factor
        self.boxes: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def look(self, series: str) -> Look:
        return self.subject.marks(series)

    def draw(self, panel: Panel) -> None:
        width = 0.7 / (len(self.subject.series) if self.is_dodged else 1)
        for measured in panel.values:
            values = self.column(measured)
            if not values.size:
                continue
            (rank,) = self.subject.rank(measured.place, [self.factor])
            series = self.subject.series_of(measured)
            at = rank + (self.subject.dodge(series) if self.is_dodged else 0.0)
            box, look = boxplot_stats(values)[0], self.look(series)
            box["fliers"] = spread(np.sort(box["fliers"]).tolist(), _MOST_OUTLIERS)
            self.boxes[panel.block.output].append(box)
            self._draw_cell(panel.axes, values, box, at, width, look)
            panel.axes.plot(
                np.full(len(box["fliers"]), at),
                box["fliers"],
                **look,
                markersize=2,
                markerfacecolor="none",
                alpha=0.6,
                markeredgewidth=0.5,
            )
            if self.is_dodged:
                panel.axes.plot(at, box["med"], **look, markersize=3.5, zorder=5)
            if (truth := self.truth(measured)) is not None:
                panel.axes.plot([at - 0.62 * width, at + 0.62 * width], [truth] * 2, **TRUTH)
                self.has_truth = True

    def _draw_cell(
        self, axes: Axes, values: Floats, box: dict[str, Any], at: float, width: float, look: Look
    ) -> None:
        colour = look["color"]
        axes.bxp(
            [box],
            [at],
            widths=width,
            patch_artist=True,
            showcaps=False,
            showfliers=False,
            manage_ticks=False,
            boxprops={"facecolor": (colour, 0.25), "edgecolor": colour},
            medianprops={"color": colour, "linewidth": 1.4},
            whiskerprops={"color": colour},
        )

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        label = "" if self.factor == METHOD else self.subject.word(self.factor)
        x = Scale(label, self.names_of(self.factor))
        return x, _value_scale(block.label, self.boxes[block.output], self.subject.plot.log)

    def caption(self) -> str:
        return (
            f"Boxplots of {self.subject.measures}. Whiskers reach up to 1.5 interquartile ranges."
        )


class Violins(Boxes):
    """This plot shows each cell's replicates as a kernel density, in place of a box."""

    suffix = "violin"

    def _draw_cell(
        self, axes: Axes, values: Floats, box: dict[str, Any], at: float, width: float, look: Look
    ) -> None:
        low, high, colour = box["whislo"], box["whishi"], look["color"]
        if low < high:
            # A normal kernel with Silverman's bandwidth, which is 0.9 IQR / 1.34 n^(-1/5). It is
            # taken over bins, so that a large cell costs little.
            counts, edges = np.histogram(values, 128, (low, high))
            places = (edges[1:] + edges[:-1]) / 2
            bandwidth = max(0.67 * (box["q3"] - box["q1"]) * values.size**-0.2, edges[1] - low)
            density = np.exp(-0.5 * (np.subtract.outer(places, places) / bandwidth) ** 2) @ counts
            half = 0.55 * width * density / density.max()
            axes.fill_betweenx(
                places,
                at - half,
                at + half,
                facecolor=(colour, 0.25),
                edgecolor=colour,
                linewidth=0.6,
            )
        axes.vlines(at, box["q1"], box["q3"], colour, linewidth=1.2)
        axes.plot(at, box["med"], **look, markersize=2.5)

    def caption(self) -> str:
        return (
            f"Densities of {self.subject.measures}, with the median and quartiles. "
            "Replicates more than 1.5 interquartile ranges beyond a quartile are points."
        )


def _value_scale(label: str, boxes: list[dict[str, Any]], is_log: bool | None) -> Scale:
    """Choose the scale: logarithmic if the entry asks, or if outliers would flatten the boxes."""
    extremes = [value for box in boxes for value in (box["whislo"], box["whishi"], *box["fliers"])]
    low, high = min(extremes, default=0), max(extremes, default=0)
    typical = float(np.median([box["q3"] - box["q1"] for box in boxes] or [0]))
    # A box with its whiskers is taken to span three interquartile ranges.
    if is_log is False or (not is_log and high - low <= _CRAMPED * 3 * typical):
        return Scale(label, always_shared=True)
    if low > 0 and (is_log or 3 * low < high):
        return Scale(f"{label} (log scale)", is_log=True, always_shared=True)
    # Values of both signs get a scale that is linear as far out as the boxes reach.
    core = max((abs(box[end]) for box in boxes for end in ("q1", "q3")), default=0)
    if not core or not (is_log or _CRAMPED * 2 * core < max(-low, high)):
        return Scale(label, always_shared=True)
    threshold = 10 ** round(np.log10(core))
    return Scale(
        f"{label} (log scale beyond ±{number_text(threshold)})",
        linear_within=threshold,
        always_shared=True,
    )
