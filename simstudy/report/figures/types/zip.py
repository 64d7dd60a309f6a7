"""Draw the zip plot of Morris, White and Crowther (2019)."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import to_rgb

from simstudy.analysis.estimator import CellRows, Measured
from simstudy.core import digits
from simstudy.report.figures.plot_type import THIN, Look, OfReplicates, Panel
from simstudy.report.figures.scales import Line, Scale
from simstudy.report.figures.subject import Block, Subject
from simstudy.stats.estimate import finite

_MOST_INTERVALS = 400  # in a panel
_MISSED = "#222222"


class Zip(OfReplicates):
    """This plot ranks the replicates' intervals by how near they come to missing the truth."""

    suffix, value_axis, least_width = "zip", "x", 1.0

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.inside, self.level = [], 0.95

    def draw(self, panel: Panel) -> None:
        (measured,) = panel.values
        cell = self.subject.entry.sample(CellRows(self.rows(measured), None))
        self.level = cell.level
        error, lower, upper = (at - cell.truth for at in (cell.estimate, cell.lower, cell.upper))
        missed = (lower > 0) | (upper < 0)
        # The error is measured in lengths of the interval's arm that points towards the truth.
        distance = np.abs(error / (error - np.where(error > 0, lower, upper)))
        order = np.lexsort([distance, missed])
        order = order[~np.isnan(lower[order]) & ~np.isnan(upper[order])]
        count = min(order.size, _MOST_INTERVALS)
        centiles = (np.arange(count) + 0.5) / max(count, 1)
        picks = order[(centiles * order.size).astype(int)]
        (ends,) = finite(np.abs([*lower[picks], *upper[picks]]))
        # The axis holds nearly all the limits, unless a few wild ones would squeeze the rest.
        reach = 1.1 * float(min(np.quantile(ends, 0.99), 4 * np.median(ends))) if ends.size else 0
        reach = reach or 1
        left, right = (
            np.clip(column[picks], -1e3 * reach, 1e3 * reach) for column in (lower, upper)
        )
        # Pale and opaque, since overlapping lines would otherwise be as dark as a miss.
        pale = tuple(0.6 + 0.4 * np.array(to_rgb(self.look(measured.method)["color"])))
        colours = [_MISSED if miss else pale for miss in missed[picks]]
        panel.axes.hlines(
            100 * centiles, left, right, colours, linewidth=np.clip(130 / max(count, 1), 0.5, 2)
        )
        panel.axes.axvline(0, **THIN | {"zorder": 3})
        panel.axes.set_xlim(-reach, reach)

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        nominal = Line(100 * self.level, f"Nominal ({digits.given(100 * self.level)}%)")
        return Scale("Interval less the truth"), Scale("Centile", limits=(0, 100), lines=[nominal])

    def legend(self, drawn: list[Measured]) -> Iterator[tuple[str, Look]]:
        yield "Misses the truth", {"color": _MISSED, "linewidth": 2}

    def caption(self) -> str:
        return (
            "Zip plot: intervals ranked by how far the truth is from the estimate, relative to the "
            "limit on that side. With nominal coverage the dark ones start at the horizontal line."
        )
