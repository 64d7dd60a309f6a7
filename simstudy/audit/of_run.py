"""Decide when a run audits its rows, and act on the findings.

Stored rows that come out differently are stale, and the run computes them anew. New rows that do
so raise `Untrustworthy` if the user's code is at fault, or `ComputeAgain` if that may cure them.
A method is "mended" if a row that was stored as a failure succeeds when it is recomputed.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, suppress
from time import monotonic
from typing import TypeVar

from simstudy.audit import wording
from simstudy.audit.again import ComputeAgain
from simstudy.audit.auditor import Auditor, by_method
from simstudy.audit.compare import STATUS
from simstudy.audit.confirm import Cause
from simstudy.audit.finding import Finding
from simstudy.audit.sameness import Sameness
from simstudy.audit.sample import Failures, StoredCell, Terms, usual_size
from simstudy.audit.wording import Untrustworthy
from simstudy.core.errors import listing
from simstudy.core.rows import SKETCH, Rows
from simstudy.graph.cells import Cell, Graph
from simstudy.graph.failures import Messenger
from simstudy.pool.workers import Workers
from simstudy.store.cache import Index
from simstudy.store.cell_id import CellId
from simstudy.store.notes import Notes

_SHARE, _LEAST_SECONDS = 0.01, 1.0  # of the rows' time, for the sample
_FEWEST_ROWS, _MOST_ROWS = 30, 3000  # of a method, if the time allows
_MOST_ERRORS = 3  # methods that are named when several are at fault
# New rows that will take this long in all are also audited early, after a few seconds.
_LONG_SECONDS, _FIRST_SECONDS = 60.0, 2.0
_POLL_SECONDS = 0.1
Result = TypeVar("Result")


class RunAudit:
    """This audits a run's stored rows before reuse, and its new rows early on and at the end."""

    def __init__(self, graph: Graph, workers: Workers, messenger: Messenger, notes: Notes) -> None:
        self._graph, self._workers, self._notes = graph, workers, notes
        self._listener, self._sameness = messenger.listener, Sameness(graph)
        self.auditor = Auditor(graph, workers, messenger)
        for label in graph.study.methods:
            self.auditor.unrepeatable[label] += notes.unrepeatable.get(graph.note_key(label), [])
        # Idle workers leave their cores to the audit. A cluster's are not on this machine.
        self._at_once = 1 if workers.cluster else workers.count
        self._threads, self._started = ThreadPoolExecutor(self._at_once + 1), 0.0
        self._early: Future[None] | None = None
        self._new: dict[CellId, Cell] = {}
        self._was_checked: dict[CellId, tuple[Cell, bool]] = {}
        self._shared_data: list[str] | None = None
        self._failures = Failures()  # among the new rows
        self._retried: set[str] = set()  # the methods whose new failures were tried again
        self._of_values = Auditor(graph, workers, messenger)
        self._of_values.meter = self.auditor.meter
        self.unchecked: set[str] = set()  # the steps whose stored values are used unchecked
        self.built_on_values: set[str] = set()  # the methods that were given stored values

    def data_vary(self) -> bool:
        return self._sameness.data_vary

    def showing_progress(self) -> AbstractContextManager[None]:
        return self.auditor.meter.heard_by(self._listener, 0, "rows of the audit")

    def of_stored(
        self, cells: list[StoredCell], failures: Failures, seconds: float, growing: Collection[str]
    ) -> tuple[dict[str, str], set[str]]:
        """Audit stored rows. Return why methods' rows are stale, and whose failures to try again.

        The time allowed depends on the `seconds` that the rows took to compute. A method that is
        too slow for it still gets one row checked if it is among the `growing`, which are due more
        rows.
        """
        stale, mended = dict[str, str](), set[str]()
        with self.showing_progress():
            budget = budget_for(seconds)
            for finding in self._findings(cells, failures, budget, growing, stale, self._at_once):
                if error := self._dependence(finding):
                    raise error
                if finding.causes and not self._has_recurred(finding):
                    why = f"{wording.what_differs(finding)} came out differently when recomputed"
                    labels = (
                        self._graph.study.methods if SKETCH in finding.causes else [finding.label]
                    )
                    stale |= dict.fromkeys(labels, f"{why}, so an input changed out of sight")
                elif finding.mended:
                    mended.add(finding.label)
        for stored in cells:
            if not self.data_vary() and stored.cell.label not in stale:
                self._sameness.add(stored.cell, next(iter(stored.read())))
        return stale, mended

    def of_values(self, cells: list[StoredCell], seconds: float) -> dict[str, str]:
        """Audit the stored values that are about to be used, and say why any are stale."""
        steps, stale = by_method(cells), dict[str, str]()
        with self.showing_progress():
            for name, of_step in steps.items():
                terms = Terms(_FEWEST_ROWS, budget_for(seconds) / len(steps), at_least_one=False)
                finding = self._of_values.check(of_step, terms)
                if finding.causes:
                    stale[name] = f"{name} came out differently when recomputed"
                elif not finding.holds:
                    self.unchecked.add(name)
        return stale

    def add(self, cell: Cell, rows: Rows) -> None:
        """Note a cell's new rows, so that later audits include it."""
        self._started = self._started or monotonic()
        self._new[cell.id] = cell
        self._failures.add(cell, rows)
        self._sameness.add(cell, rows)

    def meanwhile(self, new_rows: Callable[[], Index], seconds: Callable[[], float]) -> None:
        """Start the early audit in the background when it is due, and later raise what it found.

        Call this as new rows are stored. `seconds` projects the time that all of them will take.
        """
        is_due = self._early is None and monotonic() - self._started > _FIRST_SECONDS
        if is_due and seconds() > _LONG_SECONDS:
            cells = self._cells_in(new_rows())
            self._early = self._threads.submit(self._of_new, cells, seconds(), 0.5, is_last=False)
        if self._early and self._early.done():
            self._early.result()
            if not self.data_vary() and self._sameness.has_enough():
                self._judge_sameness()

    def prepare_to_finish(self) -> None:
        """Have the last audit's first processes do their imports while the last rows come in."""
        labels = list(dict.fromkeys(cell.label for cell in self._new.values()))[: self._at_once]
        self._workers.prepare_to_recompute(*map(self._graph.targets_of, labels))

    def finish(self, new_rows: Index, seconds: float) -> None:
        """Wait for the early audit, and then make the last audit of the new rows."""
        with self.showing_progress():
            self._results([self._early] if self._early else [])
            share = 0.5 if self._early else 1
            self._of_new(self._cells_in(new_rows), seconds, share, is_last=True)
            self._judge_sameness()

    def of_pilot(self, cells: list[StoredCell], is_whole: bool) -> None:
        """Audit a pilot's rows, and check that the data vary if there are enough (`is_whole`)."""
        with self.showing_progress():
            with suppress(ComputeAgain):  # a pilot's rows are not kept
                self._of_new(cells, seconds=0, share=1, is_last=False)
            if is_whole:
                self._judge_sameness()

    def notices(self) -> list[str]:
        """List the findings that a reader of the results should know."""
        notices = [*wording.unrepeatable(self.auditor.unrepeatable), *(self._shared_data or [])]
        if self.unchecked:
            steps = listing(sorted(self.unchecked))
            notices.append(f"The audit could not check the stored values of {steps}.")
        return notices

    def gaps(self) -> list[str]:
        """Name the cells that the audit had no time for, if there are any, for the provenance."""
        cells = [cell for cell, was_checked in self._was_checked.values() if not was_checked]
        return [f"The audit left out {wording.skipped(cells)}."] if cells else []

    def note_unrepeatable(self) -> None:
        """Note the outputs that do not repeat, so that a later run need not find them again."""
        for label, names in list(self.auditor.unrepeatable.items()):
            if names:
                self._notes.unrepeatable[self._graph.note_key(label)] = list(names)

    def start_again(self) -> None:
        """Forget the new rows so far, which from now on count as those of an earlier run."""
        wait([self._early] if self._early else [])
        self._early, self._new, self._failures = None, {}, Failures()
        self.built_on_values.clear()

    def close(self) -> None:
        self._threads.shutdown()

    def _cells_in(self, index: Index) -> list[StoredCell]:
        return [StoredCell.in_cache(cell, index) for cell in self._new.values()]

    def _of_new(self, cells: list[StoredCell], seconds: float, share: float, is_last: bool) -> None:
        """Audit new rows with a `share` of the time budget, and raise if they cannot stand.

        Every method is looked at first, so that a fault costs only the rows that it touches.
        """
        checked = {
            cell.label for cell, done in self._was_checked.values() if done and cell.id in self._new
        }
        if self._workers.cluster:  # its rows were computed on many cores, but are checked on one
            seconds = min(seconds, monotonic() - self._started)
        unchecked, budget = self._graph.study.methods.keys() - checked, share * budget_for(seconds)
        errors, again = list[Untrustworthy](), ComputeAgain({})
        at_once = self._at_once if is_last else 1
        for finding in self._findings(cells, self._failures, budget, unchecked, (), at_once):
            if finding.mended and is_last and not finding.causes:
                lead, cause = finding.mended
                if finding.label not in self._retried:
                    again.mended.add(finding.label)
                elif not lead.is_from_elsewhere:  # so it was no passing trouble of the machine's
                    finding.causes, finding.lead = {STATUS: cause}, lead
            if finding.causes and finding.label in self.built_on_values:  # which may be at fault
                why = f"{wording.what_differs(finding)} came out differently without stored values"
                again.reasons[finding.label] = why
            elif error := self._dependence(finding) or self._fault_in_new_rows(finding):
                if error.labels is None:
                    raise error
                errors.append(error)
            elif _is_unexplained(finding) and not self._has_recurred(finding):
                why = f"{wording.what_differs(finding)} came out differently when recomputed"
                again.reasons[finding.label] = why
        if errors:
            together = Untrustworthy(*map(str, errors[:_MOST_ERRORS]))
            together.labels = frozenset().union(*(error.labels or () for error in errors))
            raise together
        self._retried |= again.mended
        if again.reasons or again.mended:
            raise again

    def _findings(
        self,
        cells: Iterable[StoredCell],
        failures: Failures,
        seconds: float,
        need_a_row: Collection[str],
        settled: Collection[str],
        at_once: int,
    ) -> Iterator[Finding]:
        """Check the methods, `at_once` at a time, sharing out the `seconds`.

        Those that are `settled` are skipped. Those in `need_a_row` have one row checked, however
        long it takes.
        """
        methods = by_method(cells)
        waiting = list(methods)
        while waiting := [label for label in waiting if label not in settled]:
            share = max(seconds, 0.01) / len(waiting)
            labels, waiting = waiting[:at_once], waiting[at_once:]
            upcoming = [*labels, *filter(self._may_mix, labels), *waiting[:at_once]]
            self._workers.prepare_to_recompute(*map(self._graph.targets_of, upcoming))
            checks = [
                self._threads.submit(
                    self._finding, methods[label], failures, share, label in need_a_row
                )
                for label in labels
            ]
            for finding in self._results(checks):
                seconds -= finding.seconds
                self._note(finding, methods[finding.label])
                if finding.label not in settled:
                    yield finding

    def _finding(
        self, cells: list[StoredCell], failures: Failures, seconds: float, needs_a_row: bool
    ) -> Finding:
        n_rows = sum(cell.n_rows for cell in cells)
        size = max(_FEWEST_ROWS, usual_size(n_rows), min(math.ceil(_SHARE * n_rows), _MOST_ROWS))
        finding = self.auditor.check(cells, Terms(size, seconds, needs_a_row), failures)
        if not finding.causes and self._may_mix(finding.label):
            self.auditor.look_for_mixing(finding, seconds)
        return finding

    def _may_mix(self, label: str) -> bool:
        """Whether a method takes batches, and has yet to show that it keeps replicates apart."""
        has_shown = self._graph.note_key(label) in self._notes.unmixed
        return not has_shown and bool(self.auditor.batched_steps(label))

    def _results(self, futures: list[Future[Result]]) -> list[Result]:
        """Wait for work in other threads, and meanwhile show its progress from this one."""
        while wait(futures, _POLL_SECONDS).not_done:
            self.auditor.meter.advance(0)
        return [future.result() for future in futures]

    def _note(self, finding: Finding, cells: list[StoredCell]) -> None:
        for cell in {stored.cell for stored in cells}.difference(finding.skipped):
            self._was_checked[cell.id] = cell, True
        for cell in finding.skipped:
            self._was_checked.setdefault(cell.id, (cell, False))
        if finding.mixed == []:
            self._notes.unmixed[self._graph.note_key(finding.label)] = True

    def _dependence(self, finding: Finding) -> Untrustworthy | None:
        """Return the error for a difference that computing the rows again would not cure."""
        if finding.mixed:
            return wording.mixing(self._graph, finding.label, finding.mixed)
        if {Cause.drawn_on_import, Cause.order}.intersection(finding.causes.values()):
            return wording.not_independent(self._graph, finding)
        if finding.lead and (target := self.auditor.other_file_at_fault(finding.lead)):
            return wording.by_another_file(self._graph, finding, target)
        return None

    def _fault_in_new_rows(self, finding: Finding) -> Untrustworthy | None:
        """Return the error for rows that this run computed, and that a fresh process does not."""
        causes = [why for name, why in finding.causes.items() if name not in finding.unrepeatable]
        if not {Cause.stored_differ, Cause.shifted}.intersection(causes):
            return None
        if self._workers.cluster:
            return wording.on_the_cluster(self._graph, finding, self._workers.pool.unlike_home())
        return wording.not_independent(self._graph, finding)

    def _has_recurred(self, finding: Finding) -> bool:
        """Note an unexplained difference, and mark the output as not repeatable the second time."""
        if not _is_unexplained(finding):
            return False
        earlier = self._notes.unexplained.setdefault(self._graph.note_key(finding.label), [])
        if not (recurring := [name for name in finding.causes if name in earlier]):
            earlier += finding.causes
        finding.unrepeatable += recurring
        return bool(recurring)

    def _judge_sameness(self) -> None:
        if self._shared_data is None:
            self._shared_data = self._sameness.judge(self.auditor)


def _is_unexplained(finding: Finding) -> bool:
    return set(finding.causes.values()) == {Cause.unknown}


def budget_for(rows_seconds: float) -> float:
    return max(_LEAST_SECONDS, _SHARE * rows_seconds)
