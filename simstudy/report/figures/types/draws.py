"""Draw estimated curves against the truth, for estimands that are numbers."""

from collections.abc import Iterator

import numpy as np

from simstudy.analysis.estimator import Measured
from simstudy.core.design import ESTIMAND
from simstudy.report.figures.plot_type import GREY, TRUTH, Look, OfReplicates, Panel
from simstudy.report.figures.scales import Scale
from simstudy.report.figures.subject import Block, Subject
from simstudy.report.figures.types.curves import numeric_scale

_SHOWN = 10  # replicates
_REPLICATE: Look = {"color": GREY, "linewidth": 0.35, "alpha": 0.6}


class Draws(OfReplicates):
    """This plot shows the mean curve, the middle 90% of replicates, and the first few of them."""

    suffix = "draws"

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.inside = [ESTIMAND]
        self.numbers = subject.numbers(ESTIMAND, even_if_positions=True) or []

    @classmethod
    def obstacle(cls, subject: Subject) -> str:
        suits = ESTIMAND in subject.varying and subject.numbers(ESTIMAND, even_if_positions=True)
        return "" if suits else "a vector output whose estimands are numbers"

    def draw(self, panel: Panel) -> None:
        cells, entry = sorted(panel.values, key=self._x), self.subject.entry
        x, first = [*map(self._x, cells)], self.rows(cells[0]).replicate[:_SHOWN]
        summaries = np.full((len(cells), 4), np.nan)
        shown = np.full((len(cells), len(first)), np.nan)
        for at, measured in enumerate(cells):
            rows = self.rows(measured)
            values, truths = self.column(measured), self.column(measured, "truth")
            _, here, there = np.intersect1d(
                first, rows.replicate, assume_unique=True, return_indices=True
            )
            shown[at, here] = rows.column(entry.output)[there]
            if values.size:
                truth = truths.mean() if truths.size else np.nan
                summaries[at] = values.mean(), *np.quantile(values, [0.05, 0.95]), truth
        mean, lower, upper, truth = summaries.T
        colour = self.look(cells[0].method)["color"]
        panel.axes.fill_between(x, lower, upper, color=colour, alpha=0.22, linewidth=0)
        panel.axes.plot(x, mean, color=colour, linewidth=1.6, zorder=3)
        panel.axes.plot(x, truth, **TRUTH, gapcolor="white")  # which shows on a black mean
        panel.axes.autoscale_view()
        # Fix a linear axis now, so that one wild replicate does not flatten the rest.
        panel.axes.set_autoscaley_on(panel.block.is_log)
        panel.axes.plot(x, shown, **_REPLICATE)
        if np.isfinite(truth).any():
            self.has_truth = True

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        x = numeric_scale(self.subject, self.subject.word(ESTIMAND), self.numbers)
        return x, Scale(block.label, is_log=block.is_log)

    def legend(self, drawn: list[Measured]) -> Iterator[tuple[str, Look]]:
        if self.has_truth:
            yield "Truth", TRUTH
        yield "Mean", {"color": GREY, "linewidth": 1.6}
        yield "Middle 90%", {"color": GREY, "linewidth": 6, "alpha": 0.22}
        yield "Replicates", _REPLICATE

    def caption(self) -> str:
        return (
            f"{self.subject.measures}: the mean of the replicates, the middle 90% of them at each "
            f"point, and the first {_SHOWN}."
        )

    def _x(self, measured: Measured) -> float:
        return self.numbers[self.subject.rank(measured.levels, [ESTIMAND])[0]]
