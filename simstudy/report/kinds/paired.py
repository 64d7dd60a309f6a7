"""`paired`: each method against a baseline, on the same replicates."""

from collections.abc import Iterator
from typing import Literal

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import CellRows
from simstudy.config.document import Problem
from simstudy.config.entries import ExpectedValue, unknown
from simstudy.design import Design
from simstudy.report.content import Table
from simstudy.report.kinds.base import Kind
from simstudy.report.tables import table_of
from simstudy.stats.measures import MEASURES, family
from simstudy.stats.paired import Pairs
from simstudy.store.simulation import Simulation


class Paired(Kind):
    of: str
    baseline: str
    better: Literal["lower", "higher"]
    test: Literal["exact", "z"] = "exact"

    @property
    def offered(self) -> tuple[str, ...]:
        return family("pairs")

    @property
    def compared_with(self) -> str:
        return self.baseline

    @property
    def subject(self) -> str:
        return f"Paired comparison of {self.of} with {self.baseline}"

    @property
    def definition(self) -> str:
        test = "exact sign test" if self.test == "exact" else "z test"
        return (
            f"The win rate is the share of replicates in which {self.of} is {self.better} than "
            f"under {self.baseline}, with a tie as half. p is from the two-sided {test}."
        )

    def problems(self, design: Design) -> Iterator[Problem]:
        yield from unknown("method", self.baseline, design.methods, "baseline")
        if len(design.methods) == 1:
            yield Problem((), "a paired entry needs a second method to compare")

    def expected_problems(self, value: ExpectedValue) -> Iterator[Problem]:
        if value.method == self.baseline:
            yield Problem((), f'"{value.method}" is the baseline, so it has no such value')

    def methods_in(self, simulation: Simulation) -> list[str]:
        return [label for label in super().methods_in(simulation) if label != self.baseline]

    def sample(self, cell: CellRows) -> Pairs:
        assert cell.pair
        values, baseline = (rows.column(self.of) for rows in cell.pair)
        return Pairs.of(values, baseline, self.better == "lower", self.test == "exact")

    def axis_label(self, measure: str) -> str:
        return f"{MEASURES[measure].title} against {self.baseline}"

    def tables(self, estimates: Estimates[Kind], stem: str) -> list[Table]:
        title, main = f"Mean of {self.of} less that of {self.baseline}", ["win_rate", "p_value"]
        others = [name for name in reversed(self.offered) if name not in main]
        return [
            table_of(estimates, main, stem, self.subject, self.definition),
            table_of(estimates, others, f"{stem}--difference", title, main=False),
        ]
