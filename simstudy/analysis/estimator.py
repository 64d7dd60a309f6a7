"""How an entry turns rows into estimates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simstudy.config.entries import Entry
from simstudy.config.printed import Printed
from simstudy.design import Condition
from simstudy.stats.estimate import Estimate
from simstudy.stats.measures import MEASURES
from simstudy.store.rows import Rows
from simstudy.store.simulation import Simulation


@dataclass(frozen=True, slots=True)
class Measured:
    """One reported number, and how many rows it had to leave out."""

    measure: str
    condition: int  # for a slope, the first of the conditions that it spans
    levels: Condition
    method: str
    estimate: Estimate
    failed: int
    not_finite: int
    expected: Printed | None = None
    verdict: str = ""


class CellRows(NamedTuple):
    """`pair` is the cell's rows and its baseline's, for the replicates that both have."""

    rows: Rows
    levels: Condition
    pair: tuple[Rows, Rows] | None


class Estimator(Entry):
    """By default each measure is computed cell by cell, from the values of one output."""

    @property
    def compared_with(self) -> str | None:
        """The method that each is paired with."""
        return None

    def methods_in(self, simulation: Simulation) -> list[str]:
        return [label for label in simulation.methods if label in simulation.outputs]

    def sample(self, cell: CellRows) -> Any:
        """What the measures' `compute` takes."""
        return cell.rows.column(self.output)

    def measure(self, simulation: Simulation, methods: list[str]) -> Iterator[Measured]:
        for number, label in simulation.cells:
            if label not in methods:
                continue
            cell = self.cell_rows(simulation, number, label)
            sample = self.sample(cell)
            is_paired = (number, self.compared_with) in simulation.cells
            for name in self.offered:
                measure = MEASURES[name]
                if measure.family != "trend" and (is_paired or "baseline" not in measure.needs):
                    found, ok = measure.compute(sample), cell.rows.ok
                    if cell.pair and "baseline" in measure.needs:
                        ok = cell.pair[0].ok & cell.pair[1].ok
                    left_out = len(ok) - int(ok.sum()), int(ok.sum()) - found.replicates
                    yield Measured(name, number, cell.levels, label, found, *left_out)

    def cell_rows(self, simulation: Simulation, number: int, label: str) -> CellRows:
        rows, pair = simulation.cells[number, label], None
        if self.compared_with is not None:
            pair = joined(rows, simulation.cells.get((number, self.compared_with), rows[:0]))
        return CellRows(rows, simulation.conditions[number], pair)


def joined(left: Rows, right: Rows) -> tuple[Rows, Rows]:
    """The rows of the replicates that both have."""
    if np.array_equal(left.replicate, right.replicate):
        return left, right
    _, in_left, in_right = np.intersect1d(left.replicate, right.replicate, True, True)
    return left[in_left], right[in_right]
