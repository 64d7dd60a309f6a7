"""`boxplot`: the distribution of an output."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from simstudy.config.entries import Outputs
from simstudy.report.display import Display, Labels
from simstudy.report.kinds.base import Kind
from simstudy.stats.measures import family

if TYPE_CHECKING:
    from simstudy.report.figures.parts import Drawn


class Boxplot(Kind):
    of: Outputs

    @property
    def offered(self) -> tuple[str, ...]:
        return family("distribution")

    def subject(self, labels: Labels) -> str:
        return self.titled("Distribution", labels)

    def figures(self, display: Display) -> Iterator["Drawn"]:
        from simstudy.report.figures import boxes, layout

        if self.average_over:  # single replicates have no average
            yield from super().figures(display)
        elif found := layout.layout_of(display, list(display.measures)[:1]):
            yield boxes.boxplots(found, self.output, self.quantity or display.labels(self.output))
