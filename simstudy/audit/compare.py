"""Set recomputed rows beside the stored ones, and say which values differ."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from simstudy.audit.sample import LAST_BITS, ROUNDING, Shuffled, comparable, rows_of
from simstudy.core.rows import SKETCH, Rows, Status
from simstudy.core.tasks import Outcome, Task

STATUS = "status"  # no output can have this name
NOTICEABLY = 0.01  # of an output's SD
_NOISE = 1e-14  # the rounding error allowed around zero

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Likeness(Enum):
    """Says how a recomputed row compares with the stored one. Only the first two are the same."""

    identical = "identical"
    within_rounding = "within rounding"
    different = "different"
    not_repeatable = "not repeatable"
    not_compared = "not compared"


def table(rows: Rows, replicates: Sequence[int], names: Sequence[str]) -> tuple[Floats, Flags]:
    """Arrange rows as a matrix of replicates by `names`, with a mask of the comparable values."""
    values = np.full((len(replicates), len(names)), np.nan)
    known = np.zeros(values.shape, bool)
    rows = comparable(rows)
    position = {replicate: index for index, replicate in enumerate(rows.replicate.tolist())}
    there = [index for index, replicate in enumerate(replicates) if replicate in position]
    rows = rows[np.array([position[replicates[index]] for index in there], int)]
    for column, name in enumerate(names):
        if name == STATUS:
            values[there, column], known[there, column] = rows.status, True
        else:
            values[there, column] = rows.column(name)
            known[there, column] = ~np.isnan(rows.column(name)) if name == SKETCH else rows.ok
    return values, known


def summary(rows: Rows, names: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    """Return each column's median, median absolute value and SD, over its finite values."""
    found = np.zeros((3, len(names)))
    for column, name in enumerate(names):
        values = rows.column(name)
        if (values := values[np.isfinite(values)]).size:
            with np.errstate(over="ignore"):
                found[:, column] = np.median(values), np.median(np.abs(values)), values.std()
    return found[0], found[1], found[2]


def differ(left: Floats, right: Floats, typical: Floats, tolerance: float) -> Flags:
    """Mark the values that differ by more than the relative `tolerance`.

    A value near zero may move as far as a `typical` value of its column may.
    """
    room = _NOISE + tolerance * typical
    apart = ~np.isclose(left, right, rtol=tolerance, atol=room, equal_nan=True)
    if tolerance <= LAST_BITS:  # even that is too lax for large values, such as times since 1970
        apart |= (np.abs(right) > 1e6) & ~np.isclose(left, right, rtol=1e-13, atol=0)
    return apart


@dataclass(frozen=True, eq=False)
class Compared:
    """This sets one task's recomputed rows (`again`) beside the `stored` ones.

    Each array has a row for each of the `replicates`, and a column for each of the `names`.
    """

    shuffled: Shuffled
    task: Task
    outcome: Outcome
    replicates: list[int]
    names: list[str]
    stored: Floats
    again: Floats
    known: Flags  # where both values can be compared
    tolerance: float
    apart: Flags  # where they differ by more than the tolerance

    @classmethod
    def of(cls, shuffled: Shuffled, task: Task, outcome: Outcome, tolerance: float) -> "Compared":
        """Compare a task's outcome with the stored rows, allowing more for another processor."""
        again = rows_of(outcome)
        replicates = again.replicate.tolist()
        names = list(dict.fromkeys([SKETCH, STATUS, *shuffled.rows.outputs, *again.outputs]))
        old, is_old = table(shuffled.rows, replicates, names)
        new, is_new = table(again, replicates, names)
        if shuffled.processors != {outcome.processor}:
            tolerance = max(tolerance, ROUNDING)
        known = is_old & is_new
        if (apart := known & (new != old)).any():  # mostly the rows are identical
            apart &= differ(new, old, summary(shuffled.rows, names)[1], tolerance)
        return cls(shuffled, task, outcome, replicates, names, old, new, known, tolerance, apart)

    @property
    def is_from_elsewhere(self) -> bool:
        """Say whether another kind of processor made some of the cell's stored rows."""
        return self.shuffled.processors != {self.outcome.processor}

    @property
    def differing(self) -> list[str]:
        return [self.names[column] for column in np.flatnonzero(self.apart.any(axis=0))]

    @property
    def only_failures_differ(self) -> bool:
        """Say whether every row whose status has changed is stored as a failure."""
        column = self.names.index(STATUS)
        return bool((self.stored[self.apart[:, column], column] != Status.ok).all())

    def likeness(self, unrepeatable: Collection[str]) -> list[Likeness]:
        """Give each row the worst outcome among its status and its outputs that repeat."""
        repeats = np.array([name not in unrepeatable for name in self.names])
        status = self.names.index(STATUS)
        is_missing = np.isnan(self.stored) & np.isnan(self.again)
        moved = self.known & (self.stored != self.again) & ~is_missing
        has_value = self.known & ~is_missing & [name not in (STATUS, SKETCH) for name in self.names]
        has_only_unrepeatable = has_value.any(axis=1) & ~has_value[:, repeats].any(axis=1)
        rules = {
            Likeness.not_compared: ~self.known[:, status],
            Likeness.different: self.apart[:, repeats].any(axis=1),
            Likeness.not_repeatable: has_only_unrepeatable | moved[:, status],
            Likeness.within_rounding: moved[:, repeats].any(axis=1),
            Likeness.identical: np.ones(len(moved), bool),
        }
        outcomes = list(rules)
        return [outcomes[first] for first in np.argmax(list(rules.values()), axis=0)]

    def replicates_differing_in(self, names: Sequence[str]) -> list[int]:
        columns = [self.names.index(name) for name in names]
        return np.compress(self.apart[:, columns].any(axis=1), self.replicates).tolist()
