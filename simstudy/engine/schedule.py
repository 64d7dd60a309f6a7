"""Cut the missing rows into tasks, sized by how long earlier ones took."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from simstudy.config.study import Study
from simstudy.engine.messages import BLOCK, Outcome, Task
from simstudy.engine.plan import Cell
from simstudy.store.shard import CellId

_TASK_SECONDS = 0.2
_MOST_ROWS = 20_000


@dataclass(eq=False)
class Group:
    """The cells of one condition that can share each draw of the data."""

    cells: list[Cell]
    block: int
    rows_left: int = 0
    next_replicate: int = 1
    rows_timed: int = 0
    seconds: float = 0.0


class Schedule:
    """First one replicate of every condition, so that trouble shows early, and then the rest."""

    def __init__(
        self, study: Study, cells: Sequence[Cell], done: Mapping[CellId, NDArray[np.bool_]]
    ) -> None:
        self._replicates, self._done = study.replicates, done
        groups: dict[tuple[int, int], Group] = {}
        for cell in reversed({cell.id: cell for cell in reversed(cells)}.values()):
            if left := study.replicates - (int(done[cell.id].sum()) if cell.id in done else 0):
                block = BLOCK if study.methods[cell.label].batch else 0
                group = groups.setdefault((cell.condition, block), Group([], block))
                group.cells.append(cell)
                group.rows_left += left
        self.groups = [groups[key] for key in sorted(groups)]
        self.rows_left = self.n_rows = sum(group.rows_left for group in self.groups)
        self.seconds_spent = 0.0
        self._again: deque[tuple[Group, Task]] = deque()
        self._new = self._tasks()

    def next(self) -> tuple[Group, Task] | None:
        return self._again.popleft() if self._again else next(self._new, None)

    def record(self, group: Group, outcome: Outcome) -> None:
        rows = sum(map(len, outcome.rows.values()))
        group.rows_left -= rows
        self.rows_left -= rows
        self.seconds_spent += outcome.seconds
        # Older timings fade, and with them the first call's imports and compilation.
        group.rows_timed = group.rows_timed // 2 + rows
        group.seconds = group.seconds / 2 + outcome.seconds
        for task in outcome.unfinished:
            self._again.extend((group, half) for half in _halves(task))

    def seconds_left(self) -> float:
        """Of work, as if on one core."""
        usual = self.seconds_spent / max(self.n_rows - self.rows_left, 1)
        return sum(
            group.rows_left * (group.seconds / group.rows_timed if group.rows_timed else usual)
            for group in self.groups
        )

    def _tasks(self) -> Iterator[tuple[Group, Task]]:
        # The last condition comes second, since outputs often grow with a level.
        for group in [*self.groups[:1], *self.groups[1:][-1:], *self.groups[1:-1]]:
            if task := self._cut(group, 1):
                yield group, task
        for group in self.groups:
            while task := self._cut(group, self._size(group)):
                yield group, task

    def _size(self, group: Group) -> int:
        rows = _TASK_SECONDS * group.rows_timed / max(group.seconds, 1e-9)
        return max(1, int(min(rows, _MOST_ROWS) / len(group.cells)))

    def _cut(self, group: Group, size: int) -> Task | None:
        masks, step = [self._done.get(cell.id) for cell in group.cells], group.block or 1
        start = group.next_replicate - 1
        if start < self._replicates:
            start += min(0 if mask is None else _first_missing(mask[start:]) for mask in masks)
        if start >= self._replicates:
            return None
        start -= start % step
        end = min(start + -(-size // step) * step, self._replicates)
        group.next_replicate = end + 1
        wanted = [
            np.ones(end - start, bool) if mask is None else ~mask[start:end] for mask in masks
        ]
        one, methods = group.cells[0], tuple(cell.method for cell in group.cells)
        return Task(one.data, methods, one.score, start + 1, np.array(wanted), group.block)


def _first_missing(done: NDArray[np.bool_]) -> int:
    index = int(done.argmin())
    return len(done) if done[index] else index


def _halves(task: Task) -> list[Task]:
    """So that one worker is not left alone with a task that proved too long."""
    step = task.block or 1
    middle = int(np.median(np.flatnonzero(task.wanted.any(axis=0))) + 0.5) // step * step
    left = replace(task, wanted=task.wanted[:, :middle])
    right = replace(task, first=task.first + middle, wanted=task.wanted[:, middle:])
    return [half for half in (left, right) if half.wanted.any()]
