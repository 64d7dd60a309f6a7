"""Cut the missing rows into tasks, sized by how long earlier ones took."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simstudy.audit.sameness import ENOUGH
from simstudy.core.tasks import Call, Outcome, Task, Timing, add_timings, block_start, in_order
from simstudy.graph.cells import Cell, task_for
from simstudy.store.cell_id import CellId

_TASK_SECONDS = 0.2  # that a task should take
_ENDING_SECONDS = 3.0  # of work left, at which the last audit's process starts on its imports
_TASKS_TO_TIME = 2  # of a quick group, before any group is finished
_MOST_ROWS = 20_000  # in a task
_HAND_BACK_SECONDS = 1.0  # after which a worker returns the rest of a task, for others to share
_MANY_CELLS = 50  # above which a group's tasks are longer, as each cell adds overhead
_MANY_LOOKED_UP, _LONGEST_STRETCH = 4, 4.0  # the same for cells that are looked up in the log


@dataclass(eq=False)
class Group:
    """A group holds the cells that share each draw of the data, and the work left on them."""

    cells: list[Cell]
    rows_left: int = 0
    next_replicate: int = 1
    rows_timed: int = 0
    seconds: float = 0.0
    seen: set[int] = field(default_factory=set)  # the positions of the cells that have new rows
    timings: dict[str, Timing] = field(default_factory=dict)
    n_looked_up: int = 0  # cells of stored values or of stale rows, in its last task
    widest: float = math.inf  # the most replicates whose stored values fit in one task

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        return in_order(cell.end for cell in self.cells)

    @property
    def block(self) -> int:
        return max(cell.block for cell in self.cells) or 1

    @property
    def stretch(self) -> float:
        """How many times longer than usual its tasks are, so that their overhead stays small."""
        for_looking_up = min(self.n_looked_up / _MANY_LOOKED_UP, _LONGEST_STRETCH)
        return max(1.0, len(self.cells) / _MANY_CELLS, for_looking_up)


class Schedule:
    """A schedule hands out the tasks that compute the missing rows.

    One replicate of every group comes first, so that trouble shows early. `prepared` may add to
    each new task.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        done: Mapping[CellId, NDArray[np.bool_]],
        data_vary: Callable[[], bool],
        n_workers: int,
        prepared: Callable[[Group, Task], Task] = lambda group, task: task,
    ) -> None:
        self._data_vary, self._prepared = data_vary, prepared
        self._done = done
        longest: dict[CellId, Cell] = {}
        for cell in cells:
            if cell.replicates > longest.setdefault(cell.id, cell).replicates:
                longest[cell.id] = cell
        left = {
            cell: cell.replicates - (int(done[cell.id].sum()) if cell.id in done else 0)
            for cell in longest.values()
        }
        groups = _sharing_data({cell: count for cell, count in left.items() if count}, n_workers)
        self.groups = [Group(members, sum(left[cell] for cell in members)) for members in groups]
        # Progress counts a row once for each cell that shows it, as the run's messages do.
        self._copies = Counter(cell.id for cell in cells if cell.n_rows)
        self.n_shown = self.shown_left = sum(left[cell] * self._copies[cell.id] for cell in left)
        self.rows_left = self.n_rows = sum(group.rows_left for group in self.groups)
        self.seconds_spent, self.timings = 0.0, dict[str, Timing]()
        self._again: deque[tuple[Group, Task]] = deque()
        self._new = self._tasks()

    def next(self) -> tuple[Group, Task] | None:
        """Return the next task and the group that it belongs to, or None if none is waiting."""
        return self._again.popleft() if self._again else next(self._new, None)

    def close(self) -> None:
        """Hand out no more tasks."""
        self._new, self._again = iter(()), deque(maxlen=0)  # which drops all that is added

    def record(self, group: Group, outcome: Outcome) -> None:
        """Count an outcome's rows and time, and queue again whatever it left unfinished."""
        rows = outcome.n_rows
        add_timings(self.timings, outcome.timings)
        add_timings(group.timings, outcome.timings)
        group.seen.update(outcome.rows)
        group.rows_left -= rows
        self.rows_left -= rows
        for position, done in outcome.rows.items():
            self.shown_left -= len(done) * self._copies[group.cells[position].id]
        self.seconds_spent += outcome.seconds
        # Older timings fade, and with them the first call's imports and compilation.
        group.rows_timed = group.rows_timed // 2 + rows
        group.seconds = group.seconds / 2 + outcome.seconds
        for task in outcome.unfinished:
            self._again.extend((group, half) for half in _halves(task))

    @property
    def has_seen_every_cell(self) -> bool:
        return all(len(group.seen) == len(group.cells) for group in self.groups)

    @property
    def is_ending(self) -> bool:
        """Whether the remaining rows take only about as long as a process's imports may."""
        n_done = self.n_rows - self.rows_left
        return self.rows_left * self.seconds_spent < _ENDING_SECONDS * n_done

    def seconds_left(self) -> float:
        """Estimate the seconds that the remaining rows would take on one core."""
        usual = self.seconds_spent / max(self.n_rows - self.rows_left, 1)
        return sum(
            group.rows_left * (group.seconds / group.rows_timed if group.rows_timed else usual)
            for group in self.groups
        )

    def _tasks(self) -> Iterator[tuple[Group, Task]]:
        # The last group comes second, since outputs often grow with a level.
        order = list(self.groups)
        if order:
            order.insert(1, order.pop())
        for group in order:
            if task := self._cut(group, 1):
                yield group, task
        for group in self.groups:  # enough of each to tell that the data never vary
            if not self._data_vary() and (task := self._cut(group, ENOUGH)):
                yield group, task
        # A first call pays for imports and compilation, so it says little of the time that is left.
        for group in self.groups * _TASKS_TO_TIME:
            if group.seconds < _TASK_SECONDS and (task := self._cut(group, self._size(group))):
                yield group, task
        for group in self.groups:
            while task := self._cut(group, self._size(group)):
                yield group, task

    def _size(self, group: Group) -> int:
        rows = _TASK_SECONDS * group.rows_timed / max(group.seconds, 1e-9)
        size = min(rows, _MOST_ROWS) * group.stretch / len(group.cells)
        return max(1, int(min(size, group.widest)))

    def _cut(self, group: Group, size: int) -> Task | None:
        """Take a group's next task of about `size` replicates, or None if none is missing."""
        masks, step = [self._done.get(cell.id) for cell in group.cells], group.block
        start, last = group.next_replicate - 1, max(cell.replicates for cell in group.cells)
        if start < last:
            start += min(0 if mask is None else _first_missing(mask[start:]) for mask in masks)
        if start >= last:
            return None
        start -= start % step
        end = min(start + math.ceil(size / step) * step, last)
        group.next_replicate = end + 1
        wanted = np.arange(start, end) < np.array([[cell.replicates] for cell in group.cells])
        for row, mask in zip(wanted, masks, strict=True):
            if mask is not None:
                row[: len(mask[start:end])] &= ~mask[start:end]
        task = task_for(group.cells, start + 1, wanted)
        return self._prepared(group, replace(task, seconds=_HAND_BACK_SECONDS * group.stretch))


def _sharing_data(left: Mapping[Cell, int], n_workers: int) -> list[list[Cell]]:
    """Group the cells by their data, so that within a replicate no call is made twice.

    `left` counts each cell's missing rows. If there would be fewer tasks than workers, a group is
    split by condition, and its parts repeat the calls that they share. Stages are slow to repeat,
    so a study with any is split only if it also has fewer replicates than workers.
    """
    by_data = defaultdict(list)
    for cell in left:
        by_data[cell.data].append(cell)
    n_replicates = n_tasks = 0
    for cells in by_data.values():
        replicates = max(left[cell] for cell in cells)
        n_replicates += replicates
        n_tasks += math.ceil(replicates / Group(cells).block)
    has_few_replicates = n_replicates < n_workers
    has_stages = any(role.kind == "stage" for cell in left for role in cell.roles)
    if n_tasks >= n_workers or (has_stages and not has_few_replicates):
        return list(by_data.values())
    n_parts, parts = math.ceil(n_workers / max(n_tasks, 1)), defaultdict(list)
    for data, cells in by_data.items():
        conditions = dict.fromkeys(cell.condition for cell in cells)
        positions = {number: position for position, number in enumerate(conditions)}
        for cell in cells:
            part = positions[cell.condition] * n_parts // len(conditions)
            parts[data, part, cell.block].append(cell)
    return list(parts.values())


def _first_missing(done: NDArray[np.bool_]) -> int:
    """Return the position of the first False, or the length if there is none."""
    if not done.size:
        return 0
    index = int(done.argmin())
    return len(done) if done[index] else index


def _halves(task: Task) -> list[Task]:
    """Split a task that proved too long, so that two workers can share it."""
    middle = task.first + int(np.median(np.flatnonzero(task.wanted.any(axis=0))) + 0.5)
    return task.cut_at(block_start(middle, task.block))
