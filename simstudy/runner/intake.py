"""Take in the outcomes of a round's tasks: check their rows, and store them."""

from dataclasses import replace
from typing import NamedTuple

from simstudy.audit.again import ComputeAgain
from simstudy.audit.of_run import RunAudit
from simstudy.core.rows import Rows
from simstudy.core.tasks import SPARED, Outcome
from simstudy.graph.cells import Cell
from simstudy.graph.failures import EarlyWarning
from simstudy.pool.turns import Unguarded
from simstudy.runner.recall import Recall
from simstudy.runner.schedule import Group, Schedule
from simstudy.runner.steering import Outputs
from simstudy.runner.storing import Storing


class Intake:
    """Passes new rows to those who check them and to the store, and makes the checkpoints.

    `unguarded` is for jobs that cannot take turns with a scratch file.
    """

    def __init__(
        self,
        schedule: Schedule,
        store: Storing,
        outputs: Outputs,
        audit: RunAudit,
        warning: EarlyWarning,
        unguarded: Unguarded | None,
        recall: Recall,
    ) -> None:
        self._schedule, self._store, self._outputs = schedule, store, outputs
        self._audit, self._warning, self._unguarded = audit, warning, unguarded
        self._recall = recall
        self.unstored: dict[str, str] = {}  # why steps' values could not be stored
        # Only a later replicate shows whether a scratch file is shared. Until then, the rows that
        # used it stay out of the cache, where they would outlive a kill.
        self._in_doubt: dict[Cell, tuple[Group, Outcome]] = {}
        self._again: ComputeAgain | None = None

    def take(self, group: Group, outcome: Outcome) -> None:
        self._store.inputs.add(outcome.reads)
        self._store.add_timings(outcome.timings)
        self._store.work.loaded |= outcome.loaded
        self.unstored |= outcome.unstored
        for position, rows in outcome.rows.items():
            self._outputs.add(group.cells[position], rows.without_hidden())
            computed = _split(rows).computed.without_hidden()
            if len(computed):
                self._warning.add(group.cells[position], computed)
                self._audit.add(group.cells[position], computed)
        cell = group.cells[0]
        if self._unguarded and self._unguarded.is_exposed(outcome, cell.data.stream):
            if cell in self._in_doubt:
                self._add_to_store(*self._in_doubt[cell])
            self._in_doubt[cell] = group, outcome
        else:
            self._add_to_store(group, outcome)

    def now_and_then(self, has_every_cell: bool, seconds_before: float) -> None:
        """Store the rows if that is due, and let the audit look at them."""
        schedule, store = self._schedule, self._store
        if schedule.is_ending:
            self._audit.prepare_to_finish()
        if not store.has_rows:
            return
        # The first checkpoint waits until the outputs show that the report can be made from them.
        is_due = store.is_due if store.has_begun else self._outputs.settled()
        if not is_due:
            return
        if has_every_cell and schedule.has_seen_every_cell:
            self._outputs.require_plausible()
        store.checkpoint(is_routine=True)
        try:
            self._audit.meanwhile(
                store.new_rows,
                lambda: seconds_before + schedule.seconds_spent + schedule.seconds_left(),
            )
        except ComputeAgain as again:  # the tasks under way still finish
            self._again = again
            schedule.close()

    def finish(self) -> None:
        for group, outcome in self._in_doubt.values():
            self._add_to_store(group, outcome)
        if self._again:
            raise self._again

    def _add_to_store(self, group: Group, outcome: Outcome) -> None:
        for position, rows in outcome.rows.items():
            cell, (computed, spared) = group.cells[position], _split(rows)
            if len(computed):
                self._store.add(cell, computed, outcome.processor)
            if len(spared):
                self._store.add_spared(cell, spared, self._recall.processors_of(cell))
        for position, rows in outcome.values.items():
            cell = self._recall.value_cells[group.calls[position]]
            self._store.add(cell, rows, outcome.processor)


class _Split(NamedTuple):
    computed: Rows
    spared: Rows


def _split(rows: Rows) -> _Split:
    """Separate the rows that a worker has computed from those that it has spared."""
    if SPARED not in rows.outputs:
        return _Split(rows, rows[:0])
    outputs = dict(rows.outputs)
    is_spared = outputs.pop(SPARED) == 1
    rows = replace(rows, outputs=outputs)
    return _Split(rows[~is_spared], rows[is_spared])
