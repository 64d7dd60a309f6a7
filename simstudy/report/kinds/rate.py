"""Word and draw a `rate` entry."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.kinds import rate
from simstudy.report.display import Display, Labels
from simstudy.report.kinds.base import Kind
from simstudy.stats.estimate import plain_mean, rms
from simstudy.stats.measures import MEASURES

if TYPE_CHECKING:
    from simstudy.report.figures.canvas import Drawn
    from simstudy.report.figures.plot_type import PlotType
    from simstudy.report.figures.subject import Subject


class Rate(rate.Rate, Kind):
    def subject(self, labels: Labels) -> str:
        return f"{self.titled('Rate', labels)} over {labels.quoted(self.over)}"

    def note(self, measure: str, labels: Labels) -> str:
        average = f"{MEASURES[self.average].title.lower()} of {self.named(labels)}"
        slope = (
            f"The slope is that of log {average} on log {labels.quoted(self.over)}, with a "
            "jackknife MCSE."
        )
        return slope if measure == "slope" else ""

    def main(self, estimates: Estimates[Kind], available: list[str]) -> list[str]:
        return available[:1]

    def figures(self, display: Display) -> Iterator["Drawn"]:
        """Draw the averages from which the slopes come, unless `plot` asks for another view."""
        is_curve = self.plot.x in (None, self.over)
        shows_replicates = self.plot.type not in (None, "curves", "lollipop", "nested", "heat")
        if self.average in display.measures and (is_curve or shows_replicates):
            display = replace(display, main=[self.average])
        return super().figures(display)

    def plots(self, subject: "Subject") -> Iterator["PlotType"]:
        from simstudy.report.figures.types.curves import LogLog, Theory

        display = subject.display
        if display.main != [self.average] or self.plot.x not in (None, self.over):
            return super().plots(subject)
        exact = {}
        if self.exact and not self.average_over:
            average = rms if self.average == "rms" else plain_mean
            for key, rows in display.estimates.view.cells.items():
                exact[key] = average(rows.column(self.exact)).value
        theory = Theory(self.guide, display.labels(self.exact), exact)
        return iter([LogLog(subject, self.over, theory)])
