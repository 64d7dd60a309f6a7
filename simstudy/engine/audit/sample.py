"""Which rows to recompute, how to ask for them, and what counts as a difference."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.design import level_text
from simstudy.engine.plan import Cell, task_for
from simstudy.engine.tasks import BLOCK, Outcome, Task
from simstudy.store.rows import SKETCH, Rows, Status, concatenate

STATUS = "status"  # no output can have this name
_ROUNDING, _NOISE = 1e-9, 1e-14
_CLEARLY = 0.25  # of an output's SD

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Known:
    """Some of a cell's rows as they were stored, less timeouts and crashes."""

    cell: Cell
    rows: Rows
    processors: frozenset[str]

    @property
    def is_discrete(self) -> bool:
        """Then a single row may repeat by luck."""
        columns = [values for name, values in self.rows.outputs.items() if name != SKETCH]
        return any(np.unique(values).size < 0.9 * values.size for values in columns[:50])

    def pick(self, count: int) -> list[int]:
        """Late ones, on which state has had time to act, and one with a sketch or an error."""
        rows = self.rows
        special = [~np.isnan(rows.column(SKETCH)), ~rows.ok]
        picks = [rows.replicate[-1], *(rows.replicate[kind][-1] for kind in special if kind.any())]
        return list(dict.fromkeys(map(int, [*picks, *rows.replicate[-count:]])))[: max(count, 1)]

    def stored(self, replicates: Sequence[int]) -> Rows:
        return self.rows[np.searchsorted(self.rows.replicate, replicates)]


def comparable(rows: Rows) -> Rows:
    return rows[rows.status <= Status.error]


def by_coverage(cells: Sequence[Cell], seed: int) -> list[Cell]:
    """Shuffled, with those first that between them have every level of every factor."""
    seen: set[tuple[str, str]] = set()
    first, rest = list[Cell](), list[Cell]()
    for index in np.random.default_rng(seed).permutation(len(cells)).tolist():
        levels = {(k, level_text(v)) for k, v in cells[index].levels.items()}
        (rest if levels <= seen else first).append(cells[index])
        seen |= levels
    return first + rest


def tasks_for(cell: Cell, replicates: Sequence[int]) -> list[Task]:
    """In the order given, as far as neighbours do not share a task."""
    tasks, block = [], cell.block or 1
    for _, group in itertools.groupby(replicates, lambda replicate: (replicate - 1) // BLOCK):
        near = np.array(list(group))
        first = (near.min() - 1) // block * block + 1
        wanted = np.isin(np.arange(first, near.max() + 1), near)[None]
        tasks.append(replace(task_for([cell], int(first), wanted), audited=True))
    return tasks


def rows_of(outcomes: Sequence[Outcome]) -> Rows:
    return concatenate([rows for outcome in outcomes for rows in outcome.rows.values()])


def table(rows: Rows, replicates: Sequence[int], names: Sequence[str]) -> tuple[Floats, Any]:
    """A row for each replicate and a column for each name, and where those can be compared."""
    values = np.full((len(replicates), len(names)), np.nan)
    known = np.zeros(values.shape, bool)
    rows = comparable(rows)
    position = dict(zip(rows.replicate.tolist(), itertools.count()))
    there = [index for index, replicate in enumerate(replicates) if replicate in position]
    rows = rows[np.array([position[replicates[index]] for index in there], int)]
    for column, name in enumerate(names):
        values[there, column] = rows.status if name == STATUS else rows.column(name)
        known[there, column] = name == STATUS or (
            ~np.isnan(rows.column(name)) if name == SKETCH else rows.ok
        )
    return values, known


def differ(left: Floats, right: Floats, slack: Floats | float = _NOISE) -> Any:
    return ~np.isclose(left, right, rtol=_ROUNDING, atol=slack, equal_nan=True)


def differ_finely(left: Floats, right: Floats) -> Any:
    """Among large values, such as times since 1970, what `differ` allows for rounding is much."""
    return (np.abs(right) > 1e6) & ~np.isclose(left, right, rtol=1e-13, atol=0)


def slack(known: Known, names: Sequence[str], lenient: bool) -> Floats:
    """How far each column may move. On another processor an optimiser may magnify rounding."""
    room = np.full(len(names), _NOISE)
    for column, name in enumerate(names):
        values = known.rows.column(name)
        if name not in (SKETCH, STATUS) and (values := values[np.isfinite(values)]).size:
            typical = float(np.median(np.abs(values)))
            room[column] += (
                _CLEARLY * values.std() + 1e-6 * typical if lenient else _ROUNDING * typical
            )
    return room
