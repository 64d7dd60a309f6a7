"""This module turns an entry's rows into estimates, cell by cell."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simstudy.analysis.view import View
from simstudy.config.entries import Entry
from simstudy.config.printed import Printed
from simstudy.core.design import OUTPUT, Condition
from simstudy.core.rows import Rows
from simstudy.stats.error_rate import ErrorRate
from simstudy.stats.estimate import Estimate, Floats, Quantile, not_a_proportion
from simstudy.stats.joint import JointError
from simstudy.stats.measures import MEASURES
from simstudy.stats.wild import wild_rows
from simstudy.store.simulation import Simulation


def _not_known() -> JointError:
    return JointError({0: np.full(1, np.nan)})


class Obstacle(Enum):
    """An obstacle keeps a value from a conclusion, however many replicates there are."""

    NO_VALUE = auto()
    ROWS_DISAGREE = auto()  # a test on the rows that two methods share has another result
    FEW_IN_COMMON = auto()  # two methods share too few rows for a test
    NOT_ON_COMMON_ROWS = auto()  # the measure cannot be computed on the rows that they share
    ERRS_TOO_OFTEN = auto()  # narrow intervals miss, or a powerful test rejects a true null
    CANCELS = auto()  # an average is of cells that are off in opposite directions
    STOPPED_EARLY = auto()  # a cell stopped before the last look, which is valid only for shares


@dataclass(frozen=True, slots=True)
class Measured:
    """This is one reported estimate, with its condition, its method and what is said about it."""

    measure: str
    condition: int  # for a slope, the first of the conditions that it spans
    levels: Condition
    method: str
    estimate: Estimate
    marked: bool = False  # rows behind it failed, warned, did not converge or were not finite
    applies: bool = True  # false if the method never gives what the measure needs
    remark: str = ""  # why there is no value, which the report says at its top
    expected: Printed | None = None
    verdict: str = ""
    expected_z: float = math.nan
    unrounded: Estimate | None = None  # behind a value that was rounded up to a whole number
    of_shares: bool = False  # it lies between 0 and 1, although it is no plain share of replicates

    error: Callable[[], JointError] = field(default=_not_known, compare=False, repr=False)
    # The values that it is the average of, or its numerator and denominator.
    parts: tuple["Measured", ...] = field(default=(), compare=False, repr=False)
    is_ratio: bool = False
    is_best: bool | None = None
    obstacle: Obstacle | None = None  # why it takes no part in `best`, or is not beaten there
    wild: "Wild | None" = None

    @property
    def place(self) -> Condition:
        return self.levels | {"method": self.method}

    @property
    def is_share(self) -> bool:
        return self.estimate.is_share or self.of_shares

    @property
    def cells(self) -> list["Measured"]:
        """The values of single cells from which it is made, as an average or a ratio is."""
        return [cell for part in self.parts for cell in part.cells] or [self]

    @property
    def averaged(self) -> int:
        """How many cells it is the average of."""
        return self.parts[0].averaged if self.is_ratio else len(self.parts)


class Wild(NamedTuple):
    """This describes the few outlying rows of a cell that dominate a measure."""

    replicates: list[int]  # their numbers, the worst first
    worst: float
    without: float  # the measure without them


class CellRows(NamedTuple):
    """This holds the rows from which one cell's measures are computed.

    `pair` is the cell's rows and its baseline's, for the replicates that both have.
    """

    rows: Rows
    pair: tuple[Rows, Rows] | None

    def behind(self, measure: str) -> Rows:
        """The rows that a measure uses, which are only the paired ones if it needs a baseline."""
        return self.pair[0] if self.pair and "baseline" in MEASURES[measure].needs else self.rows


class Estimator(Entry):
    """An estimator is an entry that can compute its measures.

    By default each is computed cell by cell, from the values of one output.
    """

    _is_single: bool = False

    @property
    def is_single(self) -> bool:
        """Whether the study has one data set by design, so that nothing has a Monte Carlo error."""
        return self._is_single

    def for_single_data_set(self) -> Self:
        entry = self.model_copy()
        entry._is_single = True
        return entry

    @property
    def default_name(self) -> str:
        return "-".join([self.kind, *self.subjects])

    def methods_in(self, shown: list[str]) -> list[str]:
        """Choose which of the methods shown get estimates of their own."""
        return shown

    def sample(self, cell: CellRows) -> Any:
        """Build the argument that each measure's `compute` takes for a cell."""
        return cell.rows.column(self.output)

    def argument(self, measure: str, sample: Any) -> Any:
        """Take from a cell's sample what one measure's functions need, which is usually all."""
        return sample

    def by_replicate(self, simulation: Simulation, number: int, label: str) -> Floats:
        """Give the values in which `until` looks for rare events, which make MCSEs unreliable."""
        return simulation.cells[number, label].column(self.output)

    def has_needs(self, measure: str, given: Collection[str]) -> bool:
        """Whether a method that gives these of the entry's columns can have the measure."""
        return True

    def usable(self, measure: str, sample: Any) -> NDArray[np.bool_]:
        """Mark the rows of a sample that a built-in measure uses."""
        terms = MEASURES[measure].terms
        assert terms
        return np.isfinite(terms(self.argument(measure, sample)))

    def replicates_used(self, measure: str, simulation: Simulation, key: tuple[int, str]) -> Any:
        """List the numbers of a cell's replicates that a measure uses."""
        cell = self._cell(simulation, key)
        if measure not in self.built_in:
            return cell.rows.replicate[np.isfinite(cell.rows.column(self.output))]
        return cell.behind(measure).replicate[self.usable(measure, self.sample(cell))]

    def error_rate(self, value: Measured, view: View) -> ErrorRate | None:
        """Find how often a method errs, if erring more often would improve this value."""
        return None

    def measure(self, simulation: Simulation, methods: list[str]) -> Iterator[Measured]:
        """Estimate, for each cell, the built-in measures that need no other condition."""
        # Spreads come first, since a few wild rows show most in them.
        names = sorted(self.built_in, key=lambda name: not MEASURES[name].is_spread)
        computes = {name: compute for name in names if (compute := MEASURES[name].compute)}
        if not computes:
            return
        # `diff` asks for the errors of all a cell's measures in turn.
        sampled = lru_cache(1)(partial(self._sampled, simulation))
        for key in simulation.cells:
            number, label = key
            if label not in methods:
                continue
            cell = self._cell(simulation, key)
            sample = self.sample(cell)
            is_paired = (number, self.compared_with) in simulation.cells
            searched = set()  # for wild rows, which are reported once for each kind of value
            is_timed = simulation.conditions[number].get(OUTPUT, self.output) == "seconds"
            for name, compute in computes.items():
                if "baseline" in MEASURES[name].needs and not is_paired:
                    continue
                found, wild = compute(self.argument(name, sample)), None
                if self.is_single and found.is_share:
                    found = not_a_proportion(found)
                if isinstance(found, Quantile):  # or the estimates would hold every row
                    found = replace(found, sample=partial(self._ranked, name, simulation, key))
                moments_of = MEASURES[name].moments_of
                if moments_of and moments_of not in searched and not (is_timed or found.unbounded):
                    searched.add(moments_of)
                    wild = self._wild(name, cell, sample)
                error = partial(self._error, name, sampled, simulation, key, found.mcse)
                yield Measured(
                    name,
                    number,
                    simulation.conditions[number],
                    label,
                    found,
                    error=error,
                    wild=wild,
                )

    def _cell(self, simulation: Simulation, key: tuple[int, str]) -> CellRows:
        rows = simulation.cells[key]
        if not self.compared_with:
            return CellRows(rows, None)
        of_baseline = key[0], self.compared_with
        baseline = simulation.cells[of_baseline] if of_baseline in simulation.cells else rows[:0]
        return CellRows(rows, joined(rows, baseline))

    def _ranked(self, measure: str, simulation: Simulation, key: tuple[int, str]) -> Floats:
        """Read a quantile's sample again, for a test that counts the replicates on each side."""
        compute = MEASURES[measure].compute
        assert compute
        with np.errstate(all="ignore"):
            found = compute(self.argument(measure, self.sample(self._cell(simulation, key))))
        assert isinstance(found, Quantile)
        return found.sample()

    def _sampled(self, simulation: Simulation, key: tuple[int, str]) -> tuple[CellRows, Any]:
        cell = self._cell(simulation, key)
        return cell, self.sample(cell)

    def _error(
        self,
        measure: str,
        sampled: Callable[[tuple[int, str]], tuple[CellRows, Any]],
        simulation: Simulation,
        key: tuple[int, str],
        mcse: float,
    ) -> JointError:
        if not (terms := MEASURES[measure].terms):
            return _not_known()
        with np.errstate(all="ignore"):
            cell, sample = sampled(key)
            return JointError.of_terms(
                simulation.series_of(key[0]),
                cell.behind(measure).replicate,
                terms(self.argument(measure, sample)),
                mcse,
            )

    def _wild(self, measure: str, cell: CellRows, sample: Any) -> Wild | None:
        """Find a cell's wild rows, if it has any, and compute the measure without them."""
        moments_of, compute = MEASURES[measure].moments_of, MEASURES[measure].compute
        assert moments_of and compute
        values = moments_of(self.argument(measure, sample))
        if not (positions := wild_rows(values)).size:
            return None
        numbers = cell.behind(measure).replicate[positions]
        rest = cell.rows[~np.isin(cell.rows.replicate, numbers)]
        tame = self.sample(CellRows(rest, cell.pair and joined(rest, cell.pair[1])))
        without = compute(self.argument(measure, tame))
        return Wild(numbers.tolist(), float(values[positions[0]]), without.value)


def joined(left: Rows, right: Rows) -> tuple[Rows, Rows]:
    """Keep the rows of the replicates that both cells have."""
    if np.array_equal(left.replicate, right.replicate):
        return left, right
    _, in_left, in_right = np.intersect1d(
        left.replicate, right.replicate, assume_unique=True, return_indices=True
    )
    return left[in_left], right[in_right]
