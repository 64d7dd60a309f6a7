"""Run a study: check the stored rows, compute and store the missing ones, and export them all.

A study has one round, unless `until` or `solve` asks for more. Each round lays out its cells, plans
and audits what it can reuse, and computes the rest. If an audit finds rows stale, they are
condemned, and the rounds start again.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simstudy.audit.again import ComputeAgain
from simstudy.audit.of_run import RunAudit
from simstudy.audit.sample import Failures, StoredCell
from simstudy.audit.wording import Untrustworthy
from simstudy.core.design import Condition
from simstudy.core.errors import InputError, RunError
from simstudy.core.listener import Listener
from simstudy.graph.cells import Graph
from simstudy.graph.failures import EarlyWarning, Messenger, always_failed
from simstudy.graph.setups import set_up
from simstudy.pool.turns import SharedScratch, Unguarded
from simstudy.pool.workers import Workers
from simstudy.runner import keep, origins, parts
from simstudy.runner.intake import Intake
from simstudy.runner.last_run import renamings
from simstudy.runner.loop import NO_OTHER_ROUNDS, Outside, compute
from simstudy.runner.plan import Plan
from simstudy.runner.provenance import describe_run
from simstudy.runner.recall import Recall
from simstudy.runner.reuse import SHARES_A_GLOBAL, StoredSetups, audit_values, doubted_values
from simstudy.runner.schedule import Schedule
from simstudy.runner.steering import Course, Outputs, Round
from simstudy.runner.storing import Storing
from simstudy.store.cache import Index
from simstudy.store.folder import Folder
from simstudy.store.jobs import Part


@dataclass(frozen=True)
class RunOptions:
    """These options say where and how a study is run, and which stored rows it may reuse."""

    out: Path
    workers: int | None
    fresh: bool
    keep: bool
    retry_failed: bool
    part: Part | None  # for a job of an array
    cluster: Any  # a Dask scheduler's address, a client, or None


class Run:
    """A run takes a study through its rounds, reusing, computing, auditing and storing rows."""

    def __init__(
        self,
        graph: Graph,
        workers: Workers,
        folder: Folder,
        options: RunOptions,
        listener: Listener,
    ) -> None:
        self._graph, self._workers, self._folder = graph, workers, folder
        self._options, self._listener = options, listener
        if options.fresh:
            folder.start_afresh()
        self._setups = StoredSetups(graph, folder.log)
        self._unstored = {  # why steps with `store` are not stored
            name: SHARES_A_GLOBAL
            for name, role in graph.to_store.items()
            if not graph.can_store(role)
        }
        self._set_up(graph.conditions)  # before any data file is looked at, as it may write one
        self._messenger = Messenger(graph.code.config, listener)
        self._early_warning = EarlyWarning(self._messenger)
        record = describe_run(graph, folder.path, listener)
        self.store = Storing(graph, folder, record, workers.first.written)
        self._audit = RunAudit(graph, workers, self._messenger, self.store.notes)
        self._unguarded = Unguarded(bool(options.part)) if options.part or options.cluster else None
        self._may_mention_turns = workers.count > 1 and not self._unguarded
        self._audited: set[str] = set()  # the methods whose earlier rows have been checked
        self._retried = set(graph.study.methods if options.retry_failed else ())
        self._seconds_spent, self._n_reused, self._has_restarted = 0.0, 0, False

    def execute(self, rounds: Course, check: Callable[[Graph, Index], Outputs]) -> str:
        """Compute and export the rows, and return a message about what fell short, or else ""."""
        self._rounds, self._new_check = rounds, check
        try:
            if self._options.keep:
                self._keep_stale_rows()
            while not self._completed():
                self._has_restarted = True
        except Untrustworthy as error:
            self.store.end_untrusted(error.labels)
            raise
        except SharedScratch:
            self.store.end_untrusted(None)
            raise
        except (InputError, RunError, KeyboardInterrupt) as error:
            self._end_work()
            is_worth_storing = not (self._options.fresh or isinstance(error, InputError))
            if self.store.has_begun or (self.store.has_rows and is_worth_storing):
                self._stop()
            raise
        finally:
            self._end_work()
        return self._finish()

    def _completed(self) -> bool:
        """Go through the rounds and the last audit. Return False if some rows must be redone."""
        try:
            for number, current in enumerate(self._rounds):
                self._lay_out(current.conditions, current.counts)
                self._compute(current, self._reusable_rows(current, is_first=not number))
            self._audit.finish(self.store.new_rows(), self._seconds_spent)
        except ComputeAgain as again:
            self._audit.start_again()
            self.store.start_again(again.reasons)
            if values := doubted_values(self._graph, again.reasons):
                self.store.condemn(values)
            self._retried, self._audited = again.mended | self._retried, set(again.mended)
            return False
        return True

    def _set_up(self, conditions: list[Condition]) -> None:
        folder = self._folder
        floats = folder.floats if self._options.part or folder.new_jobs else None
        self._setups.outcomes |= set_up(
            self._graph,
            conditions,
            folder.scratch,
            self._workers.run_apart,
            floats,
            self._setups.look_up,
        )

    def _lay_out(
        self, conditions: list[Condition], counts: dict[tuple[int, str], int], to_keep: bool = False
    ) -> None:
        graph, part = self._graph, self._options.part
        self._set_up(conditions)
        graph.lay_out(conditions, counts)
        if part:
            graph.cells = parts.cells_of(part, graph.cells, graph.study.replicates)
        self.store.start_round(in_rounds=bool(counts), with_every_version=to_keep)
        self._setups.log(self.store, self._audit, self._unstored)

    def _candidates(self) -> list[list[origins.Candidate]]:
        exported = origins.Exported.at(self._folder.path, self._folder.record_without_cache())
        return origins.candidates(self._graph, self.store.earlier, exported)

    def _keep_stale_rows(self) -> None:
        """Keep a method's stale rows, as the user asked, if a recomputed sample agrees."""
        conditions = origins.conditions_to_keep(self._graph, self._folder.record())
        self._lay_out(conditions, {}, to_keep=True)
        store, n_exported = self.store, 0
        with self._audit.showing_progress():
            findings = list(keep.checked(self._candidates(), self._audit.auditor))
        copies = Counter(cell.id for cell in self._graph.cells)
        for finding, kept in findings:
            account = keep.account(finding, kept, copies)
            self._listener.notify(account)
            if not finding.holds:
                continue
            store.inputs.add(finding.reads)
            for candidate in kept:
                store.inputs.add_for(candidate.rows.cell.roles, candidate.inputs)
                if candidate.is_exported:
                    n_exported += candidate.rows.n_rows
            cells = [candidate.rows for candidate in kept]
            parts = (
                (stored.cell, rows, " and ".join(sorted(stored.processors)))
                for stored in cells
                for rows in keep.rows_to_add(stored, store.earlier.index)
            )
            store.add_kept(parts, account)
            if not any(stored.cell.block for stored in cells):  # or its blocks are checked next
                self._audited.add(finding.label)
        self._folder.adopt_export(n_exported)

    def _mention_keep(self) -> None:
        if hint := keep.hint(versions[0] for versions in self._candidates()):
            self._listener.notify(hint)

    def _reusable_rows(self, current: Round, is_first: bool) -> Plan:
        """Look up the round's rows, audit those of earlier runs, and say what is to be done."""
        plan = self._plan()
        if self._audit_stored_values(plan):
            plan = self._plan()
        if self._audit_stored_rows(plan):
            plan = self._plan()
        if not (self._options.fresh or self._has_restarted):
            parts.refuse_stale_jobs(self._graph, self._folder.new_jobs, self.store.earlier, plan)
        self._describe(plan, in_rounds=bool(current.counts), is_first=is_first)
        self.store.work.follow(plan)
        self.store.inputs.know(plan.inputs)
        if not self._has_restarted:
            self._n_reused = plan.n_reused
        return plan

    def _plan(self) -> Plan:
        return Plan(self._graph, self.store.earlier, self.store.new_rows(), self._retried)

    def _audit_stored_values(self, plan: Plan) -> bool:
        """Check the values that new rows would be made from. Return whether any proved stale."""
        graph, earlier = self._graph, self.store.earlier
        given = self._audit.built_on_values
        self._recall = Recall(graph, earlier, self.store.inputs, self._retried, given)
        lacking = [cell for cell in graph.cells if graph.values and plan.lacks(cell)]
        stale = audit_values(graph, earlier, self._audit, self._recall, lacking, self._audited)
        if stale:
            self.store.condemn(stale)
        return bool(stale)

    def _audit_stored_rows(self, plan: Plan) -> bool:
        """Recompute a sample of the rows to be reused. Return whether the plan must change."""
        graph, index = self._graph, self.store.earlier.index
        cells = [cell for cell in graph.cells if cell.label not in self._audited]
        in_cache = (StoredCell.in_cache(cell, index) for cell in cells)
        with_rows = [stored for stored in in_cache if stored.n_rows]
        if not (with_rows and plan.n_reused):
            return False
        self._audited |= {stored.cell.label for stored in with_rows}
        growing = {cell.label for cell in cells if plan.lacks(cell)}
        share = plan.n_reused / (plan.n_reused + plan.n_missing)
        seconds = plan.seconds + share * sum(graph.total_step_seconds().values())
        failures = Failures()
        for cell in (cell for cell in plan.with_failures if cell.label not in self._retried):
            for rows in index.rows(cell.id, cell.replicates, cell.first):
                failures.add(cell, rows[plan.done[cell.id][rows.replicate - 1]])
        stale, mended = self._audit.of_stored(with_rows, failures, seconds, growing)
        self._retried |= mended
        if stale:
            self.store.condemn(stale | doubted_values(graph, stale))
        return bool(stale or mended)

    def _describe(self, plan: Plan, in_rounds: bool, is_first: bool) -> None:
        """Tell the user what will be computed, and how some of that might be avoided."""
        options = self._options
        if not in_rounds or plan.finds_stale_rows:
            self._listener.notify(plan.summary(options.fresh and not self._has_restarted))
        elif is_first:
            self._listener.notify("Computing in rounds, as far as the rows show to be needed.")
        wants_hints = not (options.keep or options.fresh or self._has_restarted)
        if is_first and plan.n_missing and wants_hints:
            self._mention_keep()
            for hint in renamings(self._graph, self._folder, self.store.earlier.last_run):
                self._listener.notify(hint)

    def _audit_spared_rows(self) -> None:
        """Audit spared rows as old ones. If they differ, they are computed again."""
        labels, index = self.store.settle_spared(), self.store.earlier.index
        cells = [
            StoredCell.in_cache(cell, index) for cell in self._graph.cells if cell.label in labels
        ]
        if not cells:
            return
        self._audited |= labels
        stale, _ = self._audit.of_stored(cells, Failures(), self._seconds_spent, ())
        if stale:
            self.store.condemn(stale)
            raise ComputeAgain(stale)

    def _compute(self, current: Round, plan: Plan) -> None:
        """Compute the round's missing rows, checking and storing them as they arrive."""
        graph, store = self._graph, self.store
        outputs = self._new_check(graph, store.all_rows())
        self._early_warning.know_to_work(graph.study.methods.keys() - outputs.silent_methods())
        if plan.n_missing:
            pool, planned = self._workers.pool, store.record.rows_planned
            schedule = Schedule(
                graph.cells, plan.done, self._audit.data_vary, pool.size, self._recall.prepared
            )
            intake = Intake(
                schedule,
                store,
                outputs,
                self._audit,
                self._early_warning,
                self._unguarded,
                self._recall,
            )
            has_every_cell = all(cell.n_rows for cell in graph.cells) or not self._options.part

            def between() -> None:
                self._mention_turns()
                intake.now_and_then(has_every_cell, self._seconds_spent)

            outside = NO_OTHER_ROUNDS
            if current.counts:
                outside = Outside(
                    planned - schedule.n_shown, max(current.rows_expected - planned, 0)
                )
            compute(schedule, pool, self._messenger, intake.take, between, outside)
            self._seconds_spent += schedule.seconds_spent
            self._unstored |= intake.unstored
            intake.finish()
        if not self._options.part:  # one job of an array may not have met a rare output
            outputs.require_all()
        store.checkpoint()
        self._audit_spared_rows()

    def _mention_turns(self) -> None:
        if self._may_mention_turns and (turns := self._workers.first.turns).shared:
            self._may_mention_turns = False
            self._listener.notify(turns.notice())

    def _end_work(self) -> None:
        self._workers.stop()
        self._audit.close()
        self._listener.computed()

    def _stop(self) -> None:
        """Store the rows of a run that cannot finish, and leave the last finished files alone."""
        self._audit.note_unrepeatable()
        tally, record = self.store.stop(), self.store.record
        done = f"{tally.rows.total():,} of {record.rows_planned:,} rows"
        closing = f"{done} are stored in {self._place}. Run again to go on from there."
        for paragraph in [*self._messenger.summary(tally, record.design), closing]:
            self._listener.notify(paragraph)

    def _finish(self) -> str:
        """Export the rows, sum up the run for the user, and return what fell short."""
        store, unmet, notices = self.store, self._rounds.unmet, self._audit.notices()
        checks = [*store.accounts_of_kept_rows(), *self._audit.gaps()]
        self._audit.note_unrepeatable()
        tally = store.finish([*notices, _sentence(unmet)] if unmet else notices, checks)
        record = store.record
        reused = f", {self._n_reused:,} of them reused" if record.counts and self._n_reused else ""
        closing = f"All {record.rows_done:,} rows are stored in {self._place}{reused}."
        said = [*self._messenger.summary(tally, record.design), *notices, *store.work.summary()]
        said += [_sentence(f"{name} is not stored: {why}") for name, why in self._unstored.items()]
        for paragraph in [*said, closing]:
            self._listener.notify(paragraph)
        silent = [label for label, names in record.outputs.items() if not names]
        return "" if self._options.part else always_failed(tally, silent) or unmet

    @property
    def _place(self) -> Path:
        return self._folder.cache if self._options.part else self._folder.path


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
