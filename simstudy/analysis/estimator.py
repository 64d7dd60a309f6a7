"""How an entry turns rows into estimates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simstudy.config.entries import Entry
from simstudy.config.printed import Printed
from simstudy.design import Condition
from simstudy.stats.estimate import Estimate, Floats, Quantile
from simstudy.stats.measures import MEASURES
from simstudy.store.rows import Rows
from simstudy.store.simulation import Simulation


@dataclass(frozen=True, slots=True)
class Measured:
    """One reported number."""

    measure: str
    condition: int  # for a slope, the first of the conditions that it spans
    levels: Condition
    method: str
    estimate: Estimate
    marked: bool = False  # rows behind it failed, warned, did not converge or were not finite
    applies: bool = True  # false where the method or condition lacks what the measure needs
    remark: str = ""  # why there is no value, which the report says at its top
    expected: Printed | None = None
    verdict: str = ""
    expected_z: float = math.nan
    unrounded: Estimate | None = None  # behind a value that was rounded up to a whole number
    averaged: int = 0  # how many cells it is the average of
    of_shares: bool = False  # it lies between 0 and 1, although it is no plain share of replicates

    @property
    def is_share(self) -> bool:
        return self.estimate.is_share or self.of_shares


class CellRows(NamedTuple):
    """`pair` is the cell's rows and its baseline's, for the replicates that both have."""

    rows: Rows
    pair: tuple[Rows, Rows] | None


class Estimator(Entry):
    """By default each measure is computed cell by cell, from the values of one output."""

    def methods_in(self, shown: list[str]) -> list[str]:
        return shown

    def sample(self, cell: CellRows) -> Any:
        """What the measures' `compute` takes."""
        return cell.rows.column(self.output)

    def by_replicate(self, simulation: Simulation, number: int, label: str) -> Floats:
        """The values whose rarity can make a cell's MCSEs look too small."""
        return simulation.cells[number, label].column(self.output)

    def measure(self, simulation: Simulation, methods: list[str]) -> Iterator[Measured]:
        """The built-in measures that are `reported`."""
        names = [name for name in self.built_in if not MEASURES[name].spans_cells]
        for number, label in simulation.cells if names else ():
            if label not in methods:
                continue
            is_paired = (number, self.compared_with) in simulation.cells
            sample = self._sample_at(simulation, number, label)
            for name in names:
                if is_paired or "baseline" not in MEASURES[name].needs:
                    found = MEASURES[name].compute(sample)
                    if isinstance(found, Quantile):  # or the estimates would hold every row
                        again = partial(self._ranked, name, simulation, number, label)
                        found = replace(found, sample=again)
                    yield Measured(name, number, simulation.conditions[number], label, found)

    def _sample_at(self, simulation: Simulation, number: int, label: str) -> Any:
        rows, other = simulation.cells[number, label], self.compared_with
        if not other:
            return self.sample(CellRows(rows, None))
        is_paired = (number, other) in simulation.cells
        baseline = simulation.cells[number, other] if is_paired else rows[:0]
        return self.sample(CellRows(rows, joined(rows, baseline)))

    def _ranked(self, measure: str, simulation: Simulation, number: int, label: str) -> Floats:
        with np.errstate(all="ignore"):
            found = MEASURES[measure].compute(self._sample_at(simulation, number, label))
        assert isinstance(found, Quantile)
        return found.sample()


def joined(left: Rows, right: Rows) -> tuple[Rows, Rows]:
    """The rows of the replicates that both have."""
    if np.array_equal(left.replicate, right.replicate):
        return left, right
    _, in_left, in_right = np.intersect1d(left.replicate, right.replicate, True, True)
    return left[in_left], right[in_right]
