"""Cut the missing rows into tasks, sized by how long earlier ones took."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from simstudy.audit.sameness import ENOUGH
from simstudy.core.messages import Outcome, Task
from simstudy.graph.cells import Cell, task_for
from simstudy.store.shard import CellId

_TASK_SECONDS, _ENDING_SECONDS = 0.2, 3.0
_TASKS_TO_TIME = 2  # of a quick condition, before any condition is finished
_MOST_ROWS = 20_000


@dataclass(eq=False)
class ConditionWork:
    """This tracks the work left on the cells of one condition that share each draw of the data."""

    cells: list[Cell]
    rows_left: int = 0
    next_replicate: int = 1
    rows_timed: int = 0
    seconds: float = 0.0


class Schedule:
    """A schedule hands out the tasks that compute the missing rows.

    One replicate of every condition comes first, so that trouble shows early.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        done: Mapping[CellId, NDArray[np.bool_]],
        data_vary: Callable[[], bool],
    ) -> None:
        self._data_vary = data_vary
        self._done = done
        conditions: dict[tuple[int, int], ConditionWork] = {}
        longest: dict[CellId, Cell] = {}
        for cell in cells:
            if cell.replicates > longest.setdefault(cell.id, cell).replicates:
                longest[cell.id] = cell
        for cell in longest.values():
            if left := cell.replicates - (int(done[cell.id].sum()) if cell.id in done else 0):
                work = conditions.setdefault((cell.condition, cell.block), ConditionWork([]))
                work.cells.append(cell)
                work.rows_left += left
        self.conditions = [conditions[key] for key in sorted(conditions)]
        self.rows_left = self.n_rows = sum(work.rows_left for work in self.conditions)
        self.seconds_spent = 0.0
        self._again: deque[tuple[ConditionWork, Task]] = deque()
        self._new = self._tasks()

    def next(self) -> tuple[ConditionWork, Task] | None:
        """Return the next task and the work that it belongs to, or None if none is waiting."""
        return self._again.popleft() if self._again else next(self._new, None)

    def record(self, work: ConditionWork, outcome: Outcome) -> None:
        """Count an outcome's rows and time, and queue again whatever it left unfinished."""
        rows = sum(map(len, outcome.rows.values()))
        work.rows_left -= rows
        self.rows_left -= rows
        self.seconds_spent += outcome.seconds
        # Older timings fade, and with them the first call's imports and compilation.
        work.rows_timed = work.rows_timed // 2 + rows
        work.seconds = work.seconds / 2 + outcome.seconds
        for task in outcome.unfinished:
            self._again.extend((work, half) for half in _halves(task))

    @property
    def is_ending(self) -> bool:
        """Whether the remaining rows take only about as long as a process's imports may."""
        return self.rows_left * self.seconds_spent < _ENDING_SECONDS * (
            self.n_rows - self.rows_left
        )

    def seconds_left(self) -> float:
        """Estimate the seconds that the remaining rows would take on one core."""
        usual = self.seconds_spent / max(self.n_rows - self.rows_left, 1)
        return sum(
            work.rows_left * (work.seconds / work.rows_timed if work.rows_timed else usual)
            for work in self.conditions
        )

    def usual_seconds(self, condition: int) -> float:
        """Estimate the seconds for one row of a condition, from all rows if it has no timings."""
        own = [
            w.seconds / w.rows_timed
            for w in self.conditions
            if w.cells[0].condition == condition and w.rows_timed
        ]
        return max(own, default=self.seconds_spent / max(self.n_rows - self.rows_left, 1))

    def _tasks(self) -> Iterator[tuple[ConditionWork, Task]]:
        # The last condition comes second, since outputs often grow with a level.
        for work in [*self.conditions[:1], *self.conditions[1:][-1:], *self.conditions[1:-1]]:
            if task := self._cut(work, 1):
                yield work, task
        for work in self.conditions:  # enough of each to tell that the data never vary
            if not self._data_vary() and (task := self._cut(work, ENOUGH)):
                yield work, task
        # A first call pays for imports and compilation, so it says little of the time that is left.
        for work in self.conditions * _TASKS_TO_TIME:
            if work.seconds < _TASK_SECONDS and (task := self._cut(work, self._size(work))):
                yield work, task
        for work in self.conditions:
            while task := self._cut(work, self._size(work)):
                yield work, task

    def _size(self, work: ConditionWork) -> int:
        rows = _TASK_SECONDS * work.rows_timed / max(work.seconds, 1e-9)
        return max(1, int(min(rows, _MOST_ROWS) / len(work.cells)))

    def _cut(self, work: ConditionWork, size: int) -> Task | None:
        """Take the next task of about `size` replicates from `work`, or None if none is missing."""
        masks, step = [self._done.get(cell.id) for cell in work.cells], work.cells[0].block or 1
        start, last = work.next_replicate - 1, max(cell.replicates for cell in work.cells)
        if start < last:
            start += min(0 if mask is None else _first_missing(mask[start:]) for mask in masks)
        if start >= last:
            return None
        start -= start % step
        end = min(start + -(-size // step) * step, last)
        work.next_replicate = end + 1
        wanted = np.arange(start, end) < np.array([[cell.replicates] for cell in work.cells])
        for row, mask in zip(wanted, masks, strict=True):
            if mask is not None:
                row[: len(mask[start:end])] &= ~mask[start:end]
        return task_for(work.cells, start + 1, wanted)


def _first_missing(done: NDArray[np.bool_]) -> int:
    index = int(done.argmin()) if done.size else 0
    return len(done) if done.size and done[index] else index


def _halves(task: Task) -> list[Task]:
    """Split a task that proved too long, so that two workers can share it."""
    step = task.block or 1
    middle = int(np.median(np.flatnonzero(task.wanted.any(axis=0))) + 0.5) // step * step
    left = replace(task, wanted=task.wanted[:, :middle])
    right = replace(task, first=task.first + middle, wanted=task.wanted[:, middle:])
    return [half for half in (left, right) if half.wanted.any()]
