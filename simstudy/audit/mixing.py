"""Find a batched method whose rows depend on the rest of their block, as when it lacks an `axis=`.

Every second member of a block keeps its data, and the rest get copies of one data set. The rows of
those that kept theirs must not move. The size of the block and its random streams stay, so a
bootstrap that shares its indices is not disturbed.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from simstudy.audit.compare import NOTICEABLY, differ, summary, table
from simstudy.audit.sample import ROUNDING, Shuffled, rows_of
from simstudy.core.rows import SKETCH, Rows
from simstudy.core.tasks import Call, Outcome, Task, block_start, in_order
from simstudy.graph.cells import task_for

_ENOUGH_ROWS = 600  # to see that an output of 0s and 1s has moved
_SMALLEST_BLOCK = 3  # which has a member to keep, one to replace and one to copy
_CONFIRMATIONS = 3

# Runs tasks in order in a new process for about so many seconds, and gives each one's outcome.
Recompute = Callable[[Sequence[Task], float], list[Outcome]]


def mixed_outputs(
    cells: Sequence[Shuffled],
    steps: Collection[str],
    ignored: Collection[str],
    recompute: Recompute,
    seconds: float,
) -> list[str] | None:
    """List the outputs that move when the rest of the block is replaced for those `steps`.

    Return None if no row could be compared. At least one block is tried, whatever the `seconds`.
    """
    trials = list(_trials(cells, steps, seconds))
    if not trials:
        return None
    has_compared = False
    done = recompute([task for _, task in trials], seconds)
    for (cell, task), outcome in zip(trials, done, strict=False):
        mixed = rows_of(outcome)
        has_compared |= bool(mixed.ok.any())
        names = [name for name in mixed.outputs if name not in (SKETCH, *ignored)]
        has_moved = _moved(cell.rows, mixed, names, cell.rows).any()
        if has_moved and (found := _confirmed(cell, task, names, recompute)):
            return found
    return [] if has_compared else None


def _trials(
    cells: Sequence[Shuffled], steps: Collection[str], seconds: float
) -> Iterator[tuple[Shuffled, Task]]:
    """Yield a task for one stored block of each cell in turn, until there are enough rows."""
    firsts = {}  # for each cell, the first replicates of the blocks that are yet to be tried
    for cell in cells:
        size, replicates = cell.cell.block, cell.rows.replicate.tolist()
        if size >= _SMALLEST_BLOCK and _tested(cell.cell.end, steps):
            firsts[cell] = list(dict.fromkeys(block_start(number, size) for number in replicates))
    n_rows = 0
    while any(firsts.values()):
        for cell in filter(firsts.__getitem__, firsts):
            seconds -= cell.seconds_a_call
            if n_rows and (seconds < 0 or n_rows >= _ENOUGH_ROWS):
                return
            places = np.arange(cell.cell.block)
            is_kept = places % 2 == 1
            if cell.cell.n_rows == 1:  # only the first place is stored
                is_kept = ~is_kept
            task = task_for([cell.cell], firsts[cell].pop(0), is_kept[None])
            yield cell, replace(task, replaced=_tested(cell.cell.end, steps))
            n_rows += min(int(is_kept.sum()), len(cell.rows))


def _tested(end: Call, steps: Collection[str]) -> frozenset[Call]:
    """Find the calls of those steps, but for any that a coupled step takes, as that would move."""
    coupled = [call for call in end.chain if call.batch and call.inputs and call.name not in steps]
    return frozenset(call for call in end.chain if call.name in steps) - set(in_order(coupled))


def _confirmed(cell: Shuffled, task: Task, names: list[str], recompute: Recompute) -> list[str]:
    """Compute the block as it is and as rearranged, several times, so that luck accuses nobody.

    The stored rows are no yardstick here, as they may come from a block that was split up.
    """
    as_it_is = replace(task, replaced=frozenset())
    done = list(map(rows_of, recompute([as_it_is, task] * _CONFIRMATIONS, np.inf)))
    plain, mixed = done[::2], done[1::2]
    moved = _moved(plain[0], mixed[0], names, cell.rows)
    for first, *repeats in (plain, mixed):
        for again in repeats:
            moved &= ~_moved(first, again, names, cell.rows)
    return np.compress(moved, names).tolist()


def _moved(before: Rows, after: Rows, names: list[str], stored: Rows) -> np.ndarray:
    """Mark the outputs that moved in any row, by more than both rounding and 1% of their SD."""
    replicates = after.replicate.tolist()
    (old, has_old), (new, has_new) = (table(rows, replicates, names) for rows in (before, after))
    typical, sd = np.maximum(summary(stored, names), summary(before, names))[1:]
    with np.errstate(invalid="ignore"):
        is_slight = np.abs(new - old) <= NOTICEABLY * sd
    return (differ(new, old, typical, ROUNDING) & ~is_slight & has_old & has_new).any(axis=0)
