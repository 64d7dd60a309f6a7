"""Word and draw a `solution` entry."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.kinds import solution
from simstudy.core import digits
from simstudy.report.display import Labels, Shown
from simstudy.report.kinds.base import Kind

if TYPE_CHECKING:
    from simstudy.report.figures.plot_type import PlotType
    from simstudy.report.figures.subject import Subject


class Solution(solution.Solution, Kind):
    def subject(self, labels: Labels) -> str:
        return f"Where the mean of {self.named(labels)} is {digits.given(self.solve.target)}"

    def note(self, measure: str, labels: Labels) -> str:
        if measure == "smallest":
            argument = labels.quoted(self.solve.argument)
            return f"The smallest is the least whole {argument} that meets the target."
        return (
            "The solution is from a curve fitted near it, and the interval is its 95% Monte "
            "Carlo one."
        )

    def axis(self, title: str, labels: Labels) -> str:
        return title

    def shown(self, measure: str, estimates: Estimates[Kind], labels: Labels) -> Shown:
        shown = super().shown(measure, estimates, labels)
        return replace(
            shown,
            title=f"{shown.title} {labels.quoted(self.solve.argument)}",
            with_limits=measure == "solution",
        )

    def plots(self, subject: "Subject") -> Iterator["PlotType"]:
        from simstudy.report.figures.gather import subject_of
        from simstudy.report.figures.types.search_plot import Search

        display = subject.display
        is_solved = any(math.isfinite(measured.estimate.value) for measured in display.estimates)
        if (subject.varying and is_solved) or self.average_over:
            yield from super().plots(subject)
        searches = subject_of(display, display.main[:1], with_undefined=True)
        if searches and not self.average_over:
            yield Search(searches, self.solve, self.titled("Mean", display.labels))
