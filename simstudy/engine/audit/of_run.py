"""Decide when a run audits its rows, and act on the findings."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from time import monotonic

from simstudy.engine.audit import wording
from simstudy.engine.audit.auditor import Auditor, Finding, by_method
from simstudy.engine.audit.confirm import GUILTY, Cause
from simstudy.engine.audit.mixing import mixed_outputs
from simstudy.engine.audit.sameness import Sameness
from simstudy.engine.audit.sample import StoredCell, Terms, usual_size
from simstudy.engine.failures import Messenger
from simstudy.engine.plan import Cell, Plan
from simstudy.engine.pool.workers import Workers
from simstudy.store.cache import Index
from simstudy.store.notes import Notes
from simstudy.store.rows import SKETCH, Rows
from simstudy.store.shard import CellId

_SHARE, _LEAST_SECONDS = 0.01, 1.0  # of the rows' time, for the sample
_FEWEST_ROWS, _MOST_ROWS = 30, 3000  # of a method, if the time allows
# New rows that will take this long in all are also audited early, after a few seconds.
_LONG_SECONDS, _FIRST_SECONDS = 60.0, 2.0


class RunAudit:
    """This audits a run's stored rows before reuse, and its new rows early on and at the end."""

    def __init__(
        self, plan: Plan, workers: Workers, messenger: Messenger, notes: Notes, seed: int
    ) -> None:
        self._plan, self._workers, self._notes = plan, workers, notes
        self._listener, self._sameness = messenger.listener, Sameness(plan)
        self.auditor = Auditor(plan, workers, messenger, seed)
        for label in plan.study.methods:
            self.auditor.unrepeatable[label] += notes.unrepeatable.get(plan.note_key(label), [])
        self._thread, self._started = ThreadPoolExecutor(1), 0.0
        self._early: Future[None] | None = None
        self._new: dict[CellId, Cell] = {}
        self._was_checked: dict[CellId, tuple[Cell, bool]] = {}
        self._shared_data: list[str] | None = None
        self._unexplained: set[str] = set()

    def data_vary(self) -> bool:
        return self._sameness.data_vary

    def showing_progress(self) -> AbstractContextManager[None]:
        return self.auditor.meter.heard_by(self._listener, 0, "rows of the audit")

    def of_stored(
        self, cells: list[StoredCell], seconds: float, growing: Collection[str]
    ) -> dict[str, str]:
        """Audit stored rows, and return the methods whose rows are stale, each with the reason.

        The time allowed depends on the `seconds` that the rows took to compute. A method that is
        too slow for it still gets one row checked if it is among the `growing`, which are due more
        rows.
        """
        stale: dict[str, str] = {}
        with self.showing_progress():
            for finding in self._findings(cells, _budget(seconds), growing, stale):
                self._refuse_dependence(finding)
                why = f"{wording.what_differs(finding)} came out differently when recomputed"
                labels = self._plan.study.methods if SKETCH in finding.causes else [finding.label]
                stale |= dict.fromkeys(labels, f"{why}, so an input changed out of sight")
        for stored in cells:
            if not self.data_vary() and stored.cell.label not in stale:
                self._sameness.add(stored.cell, next(iter(stored.read())))
        return stale

    def add(self, cell: Cell, rows: Rows) -> None:
        """Note a cell's new rows, so that later audits include it."""
        self._started = self._started or monotonic()
        self._new[cell.id] = cell
        self._sameness.add(cell, rows)

    def meanwhile(self, new_rows: Callable[[], Index], seconds: Callable[[], float]) -> None:
        """Start the early audit in the background when it is due, and later raise what it found.

        Call this as new rows are stored. `seconds` projects the time that all of them will take.
        """
        is_due = self._early is None and monotonic() - self._started > _FIRST_SECONDS
        if is_due and seconds() > _LONG_SECONDS:
            self._early = self._thread.submit(
                self._of_new, self._cells_in(new_rows()), seconds(), 0.5
            )
        if self._early and self._early.done():
            self._early.result()
            if not self.data_vary() and self._sameness.has_enough():
                self._judge_sameness()

    def prepare_to_finish(self) -> None:
        """Have the last audit's first process do its imports while the last rows are computed."""
        if cell := next(iter(self._new.values()), None):
            self._workers.prepare_to_recompute(cell.method.relies_on)

    def finish(self, new_rows: Index, seconds: float) -> None:
        """Wait for the early audit, and then make the last audit of the new rows."""
        with self.showing_progress():
            while self._early and not wait([self._early], 0.1).done:
                self.auditor.meter.advance(0)
            if self._early:
                self._early.result()
            self._of_new(self._cells_in(new_rows), seconds, 0.5 if self._early else 1)
            self._judge_sameness()

    def of_pilot(self, cells: list[StoredCell], is_whole: bool) -> None:
        """Audit a pilot's rows, and check that the data vary if there are enough (`is_whole`)."""
        with self.showing_progress():
            self._of_new(cells, 0, 1)
            if is_whole:
                self._judge_sameness()

    def notices(self) -> list[str]:
        """List the findings that a reader of the results should know."""
        return [
            *wording.unrepeatable(self.auditor.unrepeatable),
            *(self._shared_data or []),
            *map(wording.unexplained, sorted(self._unexplained)),
        ]

    def gaps(self) -> list[str]:
        """Return a notice of the cells that the audit had no time for, if there are any."""
        cells = [cell for cell, was_checked in self._was_checked.values() if not was_checked]
        return [f"The audit left out {wording.skipped(cells)}."] if cells else []

    def note_unrepeatable(self) -> None:
        """Note the outputs that do not repeat, so that a later run need not find them again."""
        for label, names in list(self.auditor.unrepeatable.items()):
            if names:
                self._notes.unrepeatable[self._plan.note_key(label)] = list(names)

    def close(self) -> None:
        self._thread.shutdown()

    def _cells_in(self, index: Index) -> list[StoredCell]:
        return [StoredCell.in_cache(cell, index) for cell in self._new.values()]

    def _of_new(self, cells: list[StoredCell], seconds: float, share: float) -> None:
        """Audit new rows with a `share` of the time budget, and raise if they cannot be trusted."""
        checked = {
            cell.label for cell, done in self._was_checked.values() if done and cell.id in self._new
        }
        if self._workers.cluster:  # its rows were computed on many cores, but are checked on one
            seconds = min(seconds, monotonic() - self._started)
        unchecked = self._plan.study.methods.keys() - checked
        for finding in self._findings(cells, share * _budget(seconds), unchecked, ()):
            self._refuse_dependence(finding)
            if self._workers.cluster:
                raise wording.on_the_cluster(self._plan, finding, self._workers.pool.unlike_home())
            if Cause.stored_differ in finding.causes.values():
                raise wording.not_independent(self._plan, finding)
            self._unexplained.add(finding.label)

    def _findings(
        self,
        cells: Iterable[StoredCell],
        seconds: float,
        need_a_row: Collection[str],
        settled: Collection[str],
    ) -> Iterator[Finding]:
        """Check the methods in turn, sharing out the time, and give those whose rows differ."""
        methods, unrepeatable = by_method(cells), self.auditor.unrepeatable
        for position, (label, own) in enumerate(methods.items()):
            if label in settled or any(SKETCH in names for names in unrepeatable.values()):
                continue
            n_rows = sum(cell.n_rows for cell in own)
            size = max(
                _FEWEST_ROWS, usual_size(n_rows), min(math.ceil(_SHARE * n_rows), _MOST_ROWS)
            )
            terms = Terms(size, max(seconds, 0.01) / (len(methods) - position), label in need_a_row)
            upcoming = list(methods.values())[position : position + 2]
            self._workers.prepare_to_recompute(*(one[0].cell.method.relies_on for one in upcoming))
            finding = self.auditor.check(own, terms)
            seconds -= finding.seconds
            for cell in {stored.cell for stored in own}.difference(finding.skipped):
                self._was_checked[cell.id] = cell, True
            for cell in finding.skipped:
                self._was_checked.setdefault(cell.id, (cell, False))
            if not finding.differs:
                self._refuse_mixing(finding, terms.seconds)
            if finding.differs:
                yield finding
            elif finding.causes:
                self._unexplained.add(label)

    def _refuse_mixing(self, finding: Finding, seconds: float) -> None:
        key = self._plan.note_key(finding.label)
        if self._plan.study.methods[finding.label].batch is not True or key in self._notes.unmixed:
            return
        cells = list(dict.fromkeys(one.shuffled for one in finding.compared))
        mixed = mixed_outputs(cells, finding.unrepeatable, self.auditor.recompute, seconds)
        if mixed:
            raise wording.mixing(self._plan, finding.label, mixed)
        if mixed is not None:
            self._notes.unmixed.append(key)

    def _refuse_dependence(self, finding: Finding) -> None:
        """Raise if computing the rows again would not cure the difference."""
        assert finding.lead
        if set(GUILTY).intersection(finding.causes.values()) - {Cause.stored_differ}:
            raise wording.not_independent(self._plan, finding)
        if other := self.auditor.other_file_at_fault(finding.lead):
            raise wording.by_another_file(self._plan, finding, other)

    def _judge_sameness(self) -> None:
        if self._shared_data is None:
            self._shared_data = self._sameness.judge(self.auditor)


def _budget(rows_seconds: float) -> float:
    return max(_LEAST_SECONDS, _SHARE * rows_seconds)
