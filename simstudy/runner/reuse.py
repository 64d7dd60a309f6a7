"""Audit the values and the spared rows that a run reuses, and discard what follows from a fault."""

from collections.abc import Collection, Mapping
from functools import partial

from simstudy.audit.of_run import RunAudit, budget_for
from simstudy.audit.sample import StoredCell
from simstudy.core.messages import FileRead
from simstudy.core.rows import VALUE, Rows, concatenate
from simstudy.core.tasks import Outcome
from simstudy.graph.cells import Cell, Graph
from simstudy.inputs.names import VARIABLE, in_words, input_digest
from simstudy.runner.recall import Recall
from simstudy.runner.stored import Stored
from simstudy.runner.storing import Storing
from simstudy.store.log import Log

SHARES_A_GLOBAL = "it or a step before it may share a global with another step"


class StoredSetups:
    """Looks up the values of set-ups with `store`, and logs the new ones.

    As many as fit in the audit's time are computed again. The rows depend on each value's digest,
    so they go stale if it has changed.
    """

    def __init__(self, graph: Graph, log: Log) -> None:
        self._graph, self._read = graph, set[FileRead]()
        self._earlier, self._seconds_left = Stored(graph, log), budget_for(0)
        self._found: dict[Cell, Rows] = {}
        self.outcomes: dict[Cell, Outcome] = {}  # that are yet to be logged

    def look_up(self, cell: Cell) -> Rows:
        """Return a set-up's stored value, or no rows if there is time to compute it again."""
        self._earlier.follow([cell])
        rows = self._found[cell] = concatenate(list(self._earlier.index.whole_rows(cell.id, 1)))
        if (seconds := float(rows.seconds.sum())) > self._seconds_left:
            return rows
        self._seconds_left -= seconds
        return rows[:0]

    def log(self, store: Storing, audit: RunAudit, unstored: dict[str, str]) -> None:
        """Store the new values, at once since they took long, and name those that were loaded."""
        has_new, graph = False, self._graph
        spelled = {str(role): graph.code.steps[role].spelled for role in graph.study.setups}
        # A process may keep what it has read for the next set-up that it runs.
        self._read.update(read for outcome in self.outcomes.values() for read in outcome.reads)
        names, changed = {read.name for read in self._read}, self._changed_since_read()
        while self.outcomes:
            cell, outcome = self.outcomes.popitem()
            unstored |= outcome.unstored
            if not (outcome.values or outcome.unstored):
                audit.unchecked.add(cell.label)
            old, new = self._found.pop(cell), outcome.values.get(0)
            if new and changed:
                unstored[cell.label] = f"{changed} changed after it was read"
            elif new and list(new.outputs[VALUE]) != list(old.outputs.get(VALUE, [])):
                store.inputs.add_for(cell.roles, names | spelled[cell.label])
                store.add(cell, new, outcome.processor)
                has_new = True
        if has_new:
            store.checkpoint()

    def _changed_since_read(self) -> str:
        """Name a file whose present version a new value would be wrongly filed under, if any."""
        if not self.outcomes:
            return ""
        folder = self._graph.code.config.folder
        for read in self._read:
            is_a_file = not read.name.startswith(VARIABLE)
            if is_a_file and input_digest(folder, read.name) != read.digest:
                return in_words(read.name)
        return ""


def audit_values(
    graph: Graph,
    earlier: Stored,
    audit: RunAudit,
    recall: Recall,
    lacking: Collection[Cell],
    audited: set[str],
) -> dict[str, str]:
    """Check the stored values behind the cells that lack rows. Say what is stale, and why.

    `audited` names the steps that this run has checked already, and gains these.
    """
    cells = [StoredCell.in_cache(cell, earlier.index) for cell in recall.values_behind(lacking)]
    cells = [stored for stored in cells if stored.n_rows and stored.cell.label not in audited]
    audited.update(stored.cell.label for stored in cells)
    stale = audit.of_values(cells, sum(graph.total_step_seconds().values()))
    audit.auditor.with_values = partial(recall.for_the_audit, unchecked=audit.unchecked)
    if not stale:
        return {}
    return {
        cell.label: stale[call.name]
        for cell in (*graph.cells, *graph.values)
        for call in reversed(cell.end.chain)  # so that the earliest step is named
        if call.name in stale
    }


def doubted_values(graph: Graph, reasons: Mapping[str, str]) -> dict[str, str]:
    """Extend a doubt of methods' rows to the stored values that they may have been made from."""
    return {
        str(role): why
        for label, why in reasons.items()
        for role in graph.roles_of(label)
        if str(role) in graph.to_store and role.kind != "setup"
    }
