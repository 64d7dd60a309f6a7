"""The entry that `solve` makes: where each curve meets the target."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Measured
from simstudy.config.amount import Solve
from simstudy.design import level_text
from simstudy.report.display import Display, Labels, Shown
from simstudy.report.kinds.base import Kind
from simstudy.stats.estimate import estimate
from simstudy.store.simulation import Simulation

if TYPE_CHECKING:
    from simstudy.report.figures.parts import Drawn


class Solution(Kind):
    of: str
    solve: Solve

    @classmethod
    def of_study(cls, solve: Solve) -> "Solution":
        return cls(kind="solve", of=solve.of, solve=solve, expected=solve.expected)

    @property
    def offered(self) -> tuple[str, ...]:
        return ("solution", "smallest") if self.solve.is_whole else ("solution",)

    def subject(self, labels: Labels) -> str:
        return f"Where the mean of {labels(self.of)} is {self.solve.target:g}"

    def note(self, measure: str, labels: Labels) -> str:
        if measure == "smallest":
            return (
                f"The smallest is the least whole {labels(self.solve.argument)} that meets "
                "the target."
            )
        return (
            "The solution is from a curve fitted near it, and the interval is its 95% Monte "
            "Carlo one."
        )

    def shown(self, measure: str, estimates: Estimates[Kind], labels: Labels) -> Shown:
        shown = super().shown(measure, estimates, labels)
        return replace(
            shown,
            title=f"{shown.title} {labels(self.solve.argument)}",
            with_limits=measure == "solution",
        )

    def measure(self, simulation: Simulation, methods: list[str]) -> Iterator[Measured]:
        from simstudy.analysis.solutions import curves  # which imports SciPy

        for number, levels, label, curve in curves(self.solve, simulation):
            found, obstacle = curve.solution()
            yield Measured(
                "solution", number, levels, label, found, remark=self._explained(obstacle)
            )
            if "smallest" in self.built_in:
                least = math.nan if obstacle else math.ceil(found.value)
                yield Measured(
                    "smallest", number, levels, label, estimate(least, math.nan, found.replicates)
                )

    def figures(self, display: Display) -> Iterator["Drawn"]:
        from simstudy.report.figures.search import search_plot

        yield search_plot(display, self.solve)

    def _explained(self, obstacle: str) -> str:
        low, high = map(level_text, self.solve.between)
        mean, span = f"the mean of {self.of}", f"{self.solve.argument} from {low} to {high}"
        outside = f"the target for {span}, so there is no solution in that range"
        return {
            "above": f"{mean} stays above {outside}",
            "below": f"{mean} stays below {outside}",
            "not monotone": f"{mean} both rises and falls for {span}, so no solution is given",
            "flat": f"{mean} changes too little for {span} to say where it meets the target",
            "failed": "too few replicates gave a value to fit a curve",
        }.get(obstacle, "")
