"""This module defines the `paired` kind of entry."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import CellRows, joined
from simstudy.config.document import Problem
from simstudy.config.entries import ExpectedValue, Outputs
from simstudy.config.keys import unknown
from simstudy.design import Design
from simstudy.report.display import Labels, Shown
from simstudy.report.kinds.base import Kind
from simstudy.stats.estimate import Floats
from simstudy.stats.measures import family
from simstudy.stats.pairs import Pairs
from simstudy.store.simulation import Simulation


class Paired(Kind):
    """A `paired` entry compares each method with a baseline, on the same replicates."""

    of: Outputs
    baseline: str
    better: Literal["lower", "higher"]
    test: Literal["exact", "z"] = "exact"

    @property
    def offered(self) -> tuple[str, ...]:
        return family("pairs")

    @property
    def compared_with(self) -> str:
        return self.baseline

    def subject(self, labels: Labels) -> str:
        return f"{self.titled('Paired comparison', labels)} with {labels(self.baseline)}"

    def note(self, measure: str, labels: Labels) -> str:
        test = "exact sign" if self.test == "exact" else "z"
        output, baseline = self.named(labels), labels(self.baseline)
        return {
            "win_rate": f"The win rate is the share of replicates in which {output} is "
            f"{self.better} than under {baseline}, with a tie as half.",
            "p_value": f"p is from the two-sided {test} test.",
            "difference": f"The difference is the mean of {output} less that of {baseline}.",
        }.get(measure, "")

    def problems(self, design: Design) -> Iterator[Problem]:
        yield from unknown("method", self.baseline, design.methods, "baseline")
        if len(design.methods) == 1:
            yield Problem((), "a paired entry needs a second method to compare")

    def expected_problems(self, value: ExpectedValue) -> Iterator[Problem]:
        if value.method == self.baseline:
            yield Problem((), f'"{value.method}" is the baseline, so it has no such value')

    def methods_in(self, shown: list[str]) -> list[str]:
        return [label for label in shown if label != self.baseline]

    def by_replicate(self, simulation: Simulation, number: int, label: str) -> Floats:
        own, baseline = joined(
            simulation.cells[number, label], simulation.cells[number, self.baseline]
        )
        return own.column(self.output) - baseline.column(self.output)

    def sample(self, cell: CellRows) -> Pairs:
        assert cell.pair
        values, baseline = (rows.column(self.output) for rows in cell.pair)
        return Pairs.of(values, baseline, self.better == "lower", self.test == "exact")

    def axis(self, title: str, labels: Labels) -> str:
        measure, per_cent, _ = title.partition(", %")
        against = f"{measure} against {labels(self.baseline)}{per_cent}"
        return super().axis(against, labels) if self.quantity else against

    def shown(self, measure: str, estimates: Estimates[Kind], labels: Labels) -> Shown:
        return replace(super().shown(measure, estimates, labels), nominal_label="As often as not")
