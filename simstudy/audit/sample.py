"""Draw as many rows to recompute as the time allows, and build the tasks for them."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from simstudy.core.design import level_text
from simstudy.core.rows import SKETCH, Rows, Status, concatenate
from simstudy.core.tasks import Outcome, Task, block_start
from simstudy.graph.cells import Cell, Graph, task_for, task_for_values
from simstudy.store.cache import Index
from simstudy.store.cell_id import CellId
from simstudy.store.tally import pattern

LAST_BITS, ROUNDING = 1e-9, 1e-6  # relative tolerances: on one processor, and across two
_IN_RESERVE = 512  # rows of a cell that are held beyond its sample, to follow up a difference
_SECONDS_TO_READ = 0.002  # to read a cell and send it to a worker
_MOST_ERRORS = 50  # distinct ones of a method that are tried again
_WIDEST_TASK = 2000  # replicates


class StoredCell(NamedTuple):
    """This gives access to a cell's stored rows, wherever they are kept.

    `read` yields them a part at a time.
    """

    cell: Cell
    n_rows: int
    processors: frozenset[str]
    read: Callable[[], Iterable[Rows]]

    @classmethod
    def in_cache(cls, cell: Cell, index: Index, stored_as: CellId | None = None) -> "StoredCell":
        """Find a cell's rows in the cache, under its own id or else the id `stored_as`."""
        key = stored_as or cell.id
        pieces = [
            piece
            for _, piece in index.pieces(key)
            if piece.first <= cell.replicates and piece.last >= cell.first
        ]
        return cls(
            cell,
            min(cell.n_rows, sum(piece.size for piece in pieces)),
            frozenset(piece.processor for piece in pieces),
            lambda: index.rows_with_sketches(key, cell.replicates, cell.first),
        )


@dataclass(frozen=True, eq=False)
class Shuffled:
    """This holds a random sample of a cell's stored rows, in random order.

    Timeouts are left out. A batched method's rows stay together in their blocks.
    """

    cell: Cell
    rows: Rows
    processors: frozenset[str]
    other_seconds: float = 0.0  # that a row's other steps take
    is_a_failure: bool = False  # it is one row, which stands for all with its error

    @classmethod
    def of(cls, stored: StoredCell, count: int, rng: Generator, other_seconds: float) -> "Shuffled":
        """Sample `count` of a cell's rows, and a reserve for following up a difference.

        Each block gets a random rank, and the rows of lowest rank are kept as the parts are read.
        """
        rows, ranks = concatenate([]), np.zeros(0)
        for part in filter(len, map(comparable, stored.read())):
            blocks = (part.replicate - 1) // (stored.cell.block or 1)
            new_ranks = rng.random(blocks.max() - blocks.min() + 1)[blocks - blocks.min()]
            # Put first a row that has a sketch of its data, and that followed earlier calls.
            leaders = np.flatnonzero(~np.isnan(part.column(SKETCH)) & (blocks > 0))
            if leaders.size and not len(rows):
                new_ranks[blocks == blocks[rng.choice(leaders)]] = -1
            ranks = np.concatenate([ranks, new_ranks])
            first = np.argsort(ranks, kind="stable")[: count + _IN_RESERVE]
            rows, ranks = concatenate([rows, part])[first], ranks[first]
        return cls(stored.cell, rows, stored.processors, other_seconds)

    @property
    def seconds_a_row(self) -> float:
        return float(self.rows.seconds.mean()) + self.other_seconds

    @property
    def seconds_a_call(self) -> float:
        return self.seconds_a_row * (self.cell.block or 1)

    def replicates(self, start: int, end: int) -> list[int]:
        """List the replicates from position `start` to `end`, each rounded up to a whole block."""
        blocks = (self.rows.replicate - 1) // (self.cell.block or 1)
        edges = np.append(np.flatnonzero(np.diff(blocks, prepend=-1)), len(blocks))
        first, last = edges[np.searchsorted(edges, np.minimum([start, end], len(blocks)))]
        return self.rows.replicate[first:last].tolist()


def comparable(rows: Rows) -> Rows:
    """Drop the timeouts, which depend on the machine's load."""
    return rows[rows.status != Status.timeout]


class _Pick(NamedTuple):
    rank: float  # random, and the highest wins
    cell: CellId
    row: Rows


class Failures:
    """Picks at random one failed row for each distinct error, which a sample would mostly miss."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng()
        self._picked: dict[str, dict[str, _Pick]] = defaultdict(dict)  # by method, kind of error

    def add(self, cell: Cell, rows: Rows) -> None:
        if rows.ok.all():
            return
        picked, failed = self._picked[cell.label], comparable(rows[~rows.ok])
        ranks = self._rng.random(len(failed))
        order = np.argsort(ranks)  # so that each message is left with its highest rank
        for message, index in dict(zip(failed.message[order], order, strict=True)).items():
            kind = pattern(message)
            if kind in picked:
                is_picked = float(ranks[index]) > picked[kind].rank
            else:
                is_picked = len(picked) < _MOST_ERRORS
            if is_picked:
                picked[kind] = _Pick(float(ranks[index]), cell.id, failed[np.array([index])])

    def among(self, cells: Sequence[StoredCell], graph: Graph) -> list[Shuffled]:
        """List the picked rows of one method's cells, in random order."""
        by_id = {stored.cell.id: stored for stored in cells}
        found = []
        for pick in sorted(self._picked[cells[0].cell.label].values(), key=lambda pick: pick.rank):
            if stored := by_id.get(pick.cell):
                cell, seconds = stored.cell, graph.other_seconds(stored.cell)
                found.append(
                    Shuffled(cell, pick.row, stored.processors, seconds, is_a_failure=True)
                )
        return found


def usual_size(n_rows: int) -> int:
    """Return the usual size of a sample: a tenth of a method's rows, up to 300."""
    return min(300, math.ceil(n_rows / 10))


@dataclass(frozen=True)
class Terms:
    """The terms of an audit say how much to recompute, and what counts as a difference."""

    size: int  # rows, though every cell gets one
    seconds: float = math.inf  # for the sample
    at_least_one: bool = True  # recompute one row even if it takes longer than `seconds`
    is_exact: bool = False  # recompute `size` rows and no more, even if cells get none
    tolerance: float = LAST_BITS
    allows_for_processors: bool = True  # across processors, only a steady shift is a difference
    limits_moved_rows: bool = False  # and so is a large share of rows that moved
    compares_data: bool = True


def draw(
    cells: Sequence[StoredCell], terms: Terms, rng: Generator, graph: Graph
) -> dict[Shuffled, int]:
    """Sample the cells, and return how many rows of each to recompute.

    Each cell that the time allows gets one row. The rest of the sample is spread at random, and
    scaled down to fit the time left.
    """
    cells = _by_coverage(cells, rng)[: terms.size if terms.is_exact else None]
    if not cells:
        return {}
    size, seconds = terms.size, terms.seconds
    others = np.array([cell.n_rows - 1 for cell in cells])
    more = rng.multivariate_hypergeometric(others, np.clip(size - len(cells), 0, others.sum()))
    extras: dict[Shuffled, int] = {}
    too_slow = None
    for cell, extra in zip(cells, more.tolist(), strict=True):
        if seconds < 0:
            break
        seconds -= _SECONDS_TO_READ
        shuffled = Shuffled.of(cell, 1 + extra, rng, graph.other_seconds(cell.cell))
        if not len(shuffled.rows):
            continue
        if shuffled.seconds_a_call <= seconds:
            seconds -= shuffled.seconds_a_call
            extras[shuffled] = extra
        too_slow = too_slow or shuffled
    if not extras:
        return {too_slow: 1} if too_slow and terms.at_least_one else {}
    cost = sum(extra * shuffled.seconds_a_row for shuffled, extra in extras.items())
    share = min(1.0, max(seconds, 0) / max(cost, 1e-9))
    return {shuffled: 1 + int(share * extra) for shuffled, extra in extras.items()}


def _by_coverage(cells: Sequence[StoredCell], rng: Generator) -> list[StoredCell]:
    """Shuffle the cells, putting first some that between them have every level of every factor."""
    seen: set[tuple[str, str]] = set()
    first, rest = list[StoredCell](), list[StoredCell]()
    for index in rng.permutation(len(cells)).tolist():
        levels = {(name, level_text(level)) for name, level in cells[index].cell.levels.items()}
        (rest if levels <= seen else first).append(cells[index])
        seen |= levels
    return first + rest


def tasks_for(cell: Cell, replicates: Sequence[int]) -> list[Task]:
    """Build the audit tasks that recompute these replicates of a cell."""
    tasks, block = [], cell.block or 1
    width = max(1, _WIDEST_TASK // block) * block
    for _, group in itertools.groupby(sorted(replicates), lambda number: (number - 1) // width):
        near = np.array(list(group))
        first = block_start(int(near.min()), block)
        wanted = np.isin(np.arange(first, near.max() + 1), near)[None]
        if cell.holds_values:
            task = task_for_values(cell.end, first, wanted)
        else:
            task = task_for([cell], first, wanted)
        tasks.append(replace(task, is_audited=True))
    return tasks


def rows_of(*outcomes: Outcome) -> Rows:
    parts = [rows for outcome in outcomes for rows in outcome.rows.values()]
    return concatenate([rows.without_hidden() for rows in parts])
