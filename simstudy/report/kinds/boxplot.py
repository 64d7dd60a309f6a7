"""This module defines the `boxplot` kind of entry."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from simstudy.config.entries import Outputs
from simstudy.report.display import Labels
from simstudy.report.kinds.base import Kind
from simstudy.stats.measures import family

if TYPE_CHECKING:
    from simstudy.report.figures.plot_type import PlotType
    from simstudy.report.figures.subject import Subject


class Boxplot(Kind):
    """A `boxplot` entry shows the distribution of an output over the replicates."""

    of: Outputs

    @property
    def offered(self) -> tuple[str, ...]:
        return family("distribution")

    def subject(self, labels: Labels) -> str:
        return self.titled("Distribution", labels)

    def plots(self, subject: "Subject") -> Iterator["PlotType"]:
        from simstudy.report.figures.types.boxes import Boxes

        # Single replicates have no average.
        return super().plots(subject) if self.average_over else iter([Boxes(subject)])
