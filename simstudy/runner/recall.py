"""Give each task what the log holds for it: stored values, and stale rows that may be spared."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from simstudy.core.rows import Rows, concatenate
from simstudy.core.tasks import Call, Earlier, Memory, Task, block_start
from simstudy.graph.cells import Cell, Graph
from simstudy.runner.reads import InputsRead
from simstudy.runner.schedule import Group
from simstudy.runner.sparing import as_earlier, may_spare, unedited, worth_digesting
from simstudy.runner.stored import Stored, Version
from simstudy.store.cache import Index
from simstudy.store.cell_id import CellId

_MOST_WEIGHT = 4_000_000  # of the rows and values that one task carries
_LARGEST_UNTIMED_BLOCK = 1000  # a larger one is taken for quick until it has been timed


class Recall:
    """Looks up a round's stored values and stale rows, a task at a time.

    The methods in `retried` get none that failed. `given_values` gains the methods that get
    stored values.
    """

    def __init__(
        self,
        graph: Graph,
        earlier: Stored,
        inputs: InputsRead,
        retried: Collection[str],
        given_values: set[str],
    ) -> None:
        self._graph, self._earlier, self._inputs, self._retried = graph, earlier, inputs, retried
        self.value_cells = {cell.end: cell for cell in graph.values if cell.end.kind != "setup"}
        self._given_values = given_values
        self._names = graph.code.defined_names
        self._version_of = cache(self._version_to_spare)
        self._inherit_inputs = cache(self._inherit_inputs_of_values)

    def prepared(self, group: Group, task: Task) -> Task:
        """Add a memory to a new task, unless it would be empty."""
        digested = worth_digesting(group.calls, group.timings)
        if group.block > _LARGEST_UNTIMED_BLOCK and not group.timings:
            digested = {}
        cells = [cell for cell, row in zip(group.cells, task.wanted, strict=True) if row.any()]
        retries = any(cell.label in self._retried for cell in cells)
        value_cells = self.values_behind(cells)
        values = {cell.end: self._values(cell, task, retries) for cell in value_cells}
        stale_values = self._stale(value_cells, task, retries, values)
        stale_rows = self._stale(cells, task, retries, {})
        if not (digested or values or stale_rows):
            return task
        group.n_looked_up = len(values) + len(stale_rows)
        if stale_values or any(map(len, values.values())):
            self._given_values.update(cell.label for cell in cells if self.values_behind([cell]))
        stale = [earlier.rows for earlier in (*stale_values.values(), *stale_rows.values())]
        if weight := sum(rows.weight for rows in (*values.values(), *stale)):
            group.widest = _MOST_WEIGHT * task.wanted.shape[1] / weight
        return replace(task, memory=Memory(digested, self._names, values, stale_values, stale_rows))

    def for_the_audit(self, task: Task, unchecked: Collection[str]) -> Task:
        """Give an audit's task the values of the steps that are too slow to be checked."""
        cells = [self.value_cells.get(call) for call in task.calls if call.name in unchecked]
        values = {cell.end: self._values(cell, task, False) for cell in cells if cell}
        if not values or task.replaced is not None:
            return task
        return replace(task, memory=Memory(values=values))

    def values_behind(self, cells: Iterable[Cell]) -> list[Cell]:
        calls = {call: None for cell in cells for call in cell.end.chain}
        return [self.value_cells[call] for call in calls if call in self.value_cells]

    def processors_of(self, cell: Cell) -> str:
        """Name the processors that computed a cell's spared rows."""
        version = self._version_of(cell)
        pieces = version.index.pieces(version.cell_id) if version else []
        return " and ".join(sorted({piece.processor for _, piece in pieces}))

    def _values(self, cell: Cell, task: Task, retries: bool) -> Rows:
        self._inherit_inputs(cell)
        return self._usable(cell, self._earlier.index, cell.id, task, retries)

    def _inherit_inputs_of_values(self, cell: Cell) -> None:
        """Let the rows that are made from stored values depend on what those values read."""
        pieces = self._earlier.index.pieces(cell.id)
        reads = [log_file.inputs[piece.reads] for log_file, piece in pieces]
        for read in reads:
            self._inputs.know(read)
            self._inputs.add_for(cell.roles[-1:], read)
        if reads:
            self._inputs.excuse_outputs(cell.roles, set[str]().union(*reads))

    def _stale(
        self, cells: list[Cell], task: Task, retries: bool, current: Mapping[Call, Rows]
    ) -> dict[Call, Earlier]:
        """Find what may be spared, in the replicates that have nothing `current`."""
        found = {}
        for cell in cells:
            if version := self._version_of(cell):
                rows = self._usable(cell, version.index, version.cell_id, task, retries)
                if cell.end in current:
                    rows = rows[~np.isin(rows.replicate, current[cell.end].replicate)]
                if earlier := as_earlier(self._graph, cell, version.code, rows):
                    found[cell.end] = earlier
        return found

    def _version_to_spare(self, cell: Cell) -> Version | None:
        version = self._earlier.last_stale(cell)
        if not version or cell.label in self._earlier.doubted:
            return None
        if not version.may_spare or not may_spare(self._graph, cell, version.code):
            return None
        self._inputs.add_for(cell.roles[-1:] if cell.holds_values else cell.roles, version.inputs)
        self._inputs.excuse_outputs(unedited(self._graph, cell, version.code), version.inputs)
        return version

    def _usable(
        self, cell: Cell, index: Index, stored_as: CellId, task: Task, retries: bool
    ) -> Rows:
        """Read the rows for a task's whole blocks, less those that must be computed again."""
        size, last = task.block or 1, task.first + task.wanted.shape[1] - 1
        first, last = block_start(task.first, size), block_start(last, size) + size - 1
        rows = concatenate(list(index.whole_rows(stored_as, last, first)))
        timeouts = {call.blame: call.timeout for call in cell.end.chain if call.kind != "data"}
        is_fit = ~rows.unfit_for({"": math.inf} | timeouts)
        return rows[is_fit & rows.ok if retries else is_fit]
