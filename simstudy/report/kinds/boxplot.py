"""`boxplot`: the distribution of an output."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from simstudy.report.display import Display, Labels
from simstudy.report.kinds.base import Kind
from simstudy.stats.measures import family

if TYPE_CHECKING:
    from simstudy.report.figures.parts import Drawn


class Boxplot(Kind):
    of: str

    @property
    def offered(self) -> tuple[str, ...]:
        return family("distribution")

    def subject(self, labels: Labels) -> str:
        return f"Distribution of {labels(self.of)}"

    def figures(self, display: Display) -> Iterator["Drawn"]:
        from simstudy.report.figures import boxes, layout

        if self.average_over:  # single replicates have no average
            yield from super().figures(display)
        elif found := layout.layout_of(display, list(display.measures)[:1]):
            yield boxes.boxplots(found, self.of, self.quantity or display.labels(self.of))
