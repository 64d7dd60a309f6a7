"""Word and draw a `boxplot` entry."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from simstudy.analysis.kinds import boxplot
from simstudy.report.display import Labels
from simstudy.report.kinds.base import Kind

if TYPE_CHECKING:
    from simstudy.report.figures.plot_type import PlotType
    from simstudy.report.figures.subject import Subject


class Boxplot(boxplot.Boxplot, Kind):
    def subject(self, labels: Labels) -> str:
        return self.titled("Distribution", labels)

    def plots(self, subject: "Subject") -> Iterator["PlotType"]:
        from simstudy.report.figures.types.boxes import Boxes

        # Boxes show single replicates, which an average over conditions does not have.
        return super().plots(subject) if self.average_over else iter([Boxes(subject)])
