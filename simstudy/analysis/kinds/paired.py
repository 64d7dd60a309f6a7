"""Check the keys of a `paired` entry, and compute its estimates."""

from collections.abc import Iterator
from typing import Literal

from simstudy.analysis.estimator import CellRows, Estimator, joined
from simstudy.config.document import Problem
from simstudy.config.entries import ExpectedValue, Outputs
from simstudy.config.keys import unknown
from simstudy.core.design import Design
from simstudy.stats.estimate import Floats
from simstudy.stats.measures import family
from simstudy.stats.pairs import Pairs
from simstudy.store.simulation import Simulation


class Paired(Estimator):
    """A `paired` entry compares each method with a baseline, on the same replicates."""

    of: Outputs
    """The output on which the methods are compared, `seconds`, or a list of outputs."""
    baseline: str
    """The method with which each other one is compared, on the same replicates."""
    better: Literal["lower", "higher"]
    """Whether the lower or the higher value of the output wins."""
    test: Literal["exact", "z"] = "exact"
    """Whether the sign test of the wins is exact, or uses the normal approximation."""

    @property
    def offered(self) -> tuple[str, ...]:
        return family("pairs")

    @property
    def compared_with(self) -> str:
        return self.baseline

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
        rows, baseline = joined(
            simulation.cells[number, label], simulation.cells[number, self.baseline]
        )
        return rows.column(self.output) - baseline.column(self.output)

    def sample(self, cell: CellRows) -> Pairs:
        assert cell.pair
        values, baseline = (rows.column(self.output) for rows in cell.pair)
        return Pairs.of(values, baseline, self.better == "lower", self.test == "exact")
