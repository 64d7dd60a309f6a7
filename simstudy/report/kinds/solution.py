"""This module defines the `solution` kind of entry."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Measured
from simstudy.config.amount import SolutionEntry
from simstudy.design import level_text
from simstudy.report.display import Labels, Shown
from simstudy.report.kinds.base import Kind
from simstudy.stats.estimate import estimate
from simstudy.stats.joint import JointError
from simstudy.store.simulation import Simulation

if TYPE_CHECKING:
    from simstudy.report.figures.plot_type import PlotType
    from simstudy.report.figures.subject import Subject


class Solution(SolutionEntry, Kind):
    """A `solution` entry reports the level at which each curve of a search meets the target."""

    def subject(self, labels: Labels) -> str:
        return f"Where the mean of {self.named(labels)} is {self.solve.target:g}"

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

    def measure(self, simulation: Simulation, methods: list[str]) -> Iterator[Measured]:
        from simstudy.analysis.solutions import curves  # which imports SciPy

        for number, levels, label, curve in curves(self.solve, simulation):
            found, obstacle = curve.solution()
            least = estimate(
                math.nan if obstacle else math.ceil(found.value), math.nan, found.replicates
            )
            # How two solutions covary is not known, so those from the same data are taken to move
            # as one.
            error = partial(
                JointError, {simulation.series_of(number): np.array([found.mcse])}, True
            )
            for position, name in enumerate(self.built_in):
                remark = "" if position else self._explained(obstacle)
                measured = Measured(name, number, levels, label, found, remark=remark, error=error)
                yield (
                    measured
                    if name == "solution"
                    else replace(measured, estimate=least, unrounded=found)
                )

    def plots(self, subject: "Subject") -> Iterator["PlotType"]:
        from simstudy.report.figures.subject import subject_of
        from simstudy.report.figures.types.search_plot import Search

        display = subject.display
        is_solved = any(math.isfinite(one.estimate.value) for one in display.estimates)
        leads = (subject.varying and is_solved) or self.average_over
        if leads:
            yield from super().plots(subject)
        if not self.average_over and (
            every := subject_of(display, display.main[:1], with_undefined=True)
        ):
            every = replace(every, is_leading=subject.is_leading and not leads)
            yield Search(every, self.solve, self.titled("Mean", display.labels))

    def _explained(self, obstacle: str) -> str:
        """Say why a search has no solution, or return "" if it has one."""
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
