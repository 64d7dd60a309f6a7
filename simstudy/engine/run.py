"""Run a study: check the stored rows, compute and store the missing ones, and export them all."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simstudy.design import Condition
from simstudy.engine import parts
from simstudy.engine.again import ComputeAgain
from simstudy.engine.audit.of_run import RunAudit
from simstudy.engine.audit.sample import StoredCell
from simstudy.engine.audit.wording import Untrustworthy
from simstudy.engine.compute import compute
from simstudy.engine.derive import derived_columns, derived_from
from simstudy.engine.failures import EarlyWarning, Messenger, always_failed
from simstudy.engine.output_check import OutputCheck
from simstudy.engine.plan import Cell, Plan
from simstudy.engine.pool.launcher import Launcher
from simstudy.engine.pool.turns import SharedScratch, Unguarded
from simstudy.engine.pool.workers import Workers, started
from simstudy.engine.provenance import describe_run
from simstudy.engine.rounds import Round, Rounds
from simstudy.engine.schedule import ConditionWork, Schedule
from simstudy.engine.setups import set_up
from simstudy.engine.staleness import keep, origins
from simstudy.engine.staleness.reads import InputChanged, InputsRead
from simstudy.engine.staleness.reuse import Reuse
from simstudy.engine.steps import StudyCode
from simstudy.engine.storing import Storing
from simstudy.engine.tasks import Outcome
from simstudy.errors import InputError, RunError
from simstudy.listener import Listener
from simstudy.store.folder import REPLICATES, Folder, locked
from simstudy.store.job_folder import for_a_job
from simstudy.store.jobs import Part
from simstudy.store.simulation import Simulation, exported_simulation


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


@contextmanager
def running(
    code: StudyCode, launcher: Launcher, options: RunOptions, listener: Listener
) -> Iterator[str]:
    """Complete the study's rows, and keep its folder locked while the caller uses them.

    Yields a message about what fell short, such as a missed target MCSE, or else "".
    """
    config, out, notify = code.config.document.path, options.out, listener.notify
    with started(code, launcher, notify, options.workers, options.cluster) as workers:
        plan = Plan(workers.code, workers.first.load())
        if options.part:
            parts.refuse_rounds(plan.study)
        opened = (
            for_a_job(out, options.part, config, notify)
            if options.part
            else locked(out, config, notify)
        )
        with opened as folder:
            # This comes before any data file is looked at, since it may write one.
            _set_up(plan, plan.conditions, workers, folder, options)
            shortcoming = Run(plan, workers, folder, options, listener).execute()
            if not options.part:
                derived_from(plan, out, workers.run_apart).write(out, out / REPLICATES, notify)
            yield shortcoming


def _set_up(
    plan: Plan, conditions: list[Condition], workers: Workers, folder: Folder, options: RunOptions
) -> None:
    floats = folder.floats if options.part or folder.new_jobs else None
    set_up(plan, conditions, folder.scratch, workers.run_apart, floats)


class Run:
    """A run takes a study through its rounds, reusing, computing, auditing and storing rows."""

    def __init__(
        self, plan: Plan, workers: Workers, folder: Folder, options: RunOptions, listener: Listener
    ) -> None:
        self._plan, self._workers, self._folder = plan, workers, folder
        self._options, self._listener = options, listener
        self._messenger = Messenger(plan.code.config, listener)
        self._early_warning = EarlyWarning(self._messenger)
        self._inputs = InputsRead(plan, workers.first.written)
        record = describe_run(plan, folder.path, listener)
        self._store = Storing(plan, folder, record, self._inputs, options.fresh)
        self._audit = RunAudit(plan, workers, self._messenger, self._store.notes)
        self._rounds = Rounds(plan.study, self._rows_so_far)
        self._unguarded = Unguarded(bool(options.part)) if options.part or options.cluster else None
        self._may_mention_turns = workers.count > 1 and not self._unguarded
        self._audited: set[str] = set()  # the methods whose earlier rows have been checked
        self._retried = set(plan.study.methods if options.retry_failed else ())
        self._seconds_spent, self._n_reused, self._has_restarted = 0.0, 0, False

    def execute(self) -> str:
        """Compute and export the rows, and return a message about what fell short, or else ""."""
        try:
            if self._options.keep:
                self._keep_stale_rows()
            while not self._completed():
                self._has_restarted = True
        except Untrustworthy as error:
            self._store.end_untrusted(error.labels)
            raise
        except SharedScratch:
            self._store.end_untrusted(None)
            raise
        except (InputError, RunError, KeyboardInterrupt) as error:
            self._end_work()
            is_worth_storing = not (self._options.fresh or isinstance(error, InputError))
            if self._store.has_begun or (self._store.has_rows and is_worth_storing):
                with suppress(InputChanged):
                    self._store.checkpoint()
                self._export(is_stopped=True)
            raise
        finally:
            self._end_work()
        return self._export(is_stopped=False)

    def _completed(self) -> bool:
        """Go through the rounds and the last audit. Return False if some rows must be redone."""
        try:
            for number, current in enumerate(self._rounds):
                self._lay_out(current.conditions, current.counts)
                self._compute(current, self._reusable_rows(current, is_first=not number))
            self._audit.finish(self._store.new_rows(), self._seconds_spent)
        except ComputeAgain as again:
            self._audit.start_again()
            self._store.start_again(again.reasons)
            self._retried, self._audited = again.mended | self._retried, set(again.mended)
            return False
        return True

    def _lay_out(self, conditions: list[Condition], counts: dict[tuple[int, str], int]) -> None:
        plan, part = self._plan, self._options.part
        _set_up(plan, conditions, self._workers, self._folder, self._options)
        plan.lay_out(conditions, counts)
        if part:
            plan.cells = parts.cells_of(part, plan.cells, plan.study.replicates)
        self._store.start_round(in_rounds=bool(counts), is_a_part=bool(part))

    def _rows_so_far(self) -> Simulation:
        """Return the rows that decide the next round, with derived columns for a target MCSE."""
        if not self._plan.study.derive or self._plan.study.solve:
            return self._store.simulation()
        file = self._folder.scratch / REPLICATES
        record = self._store.export_so_far(file)
        columns = derived_columns(self._plan, file, self._workers.run_apart)
        return exported_simulation(file, record, columns)[1]

    def _candidates(self) -> list[list[origins.Candidate]]:
        exported = origins.Exported.at(self._folder.path, self._folder.record_without_cache())
        return origins.candidates(self._plan, self._store.earlier, exported)

    def _keep_stale_rows(self) -> None:
        """Keep a method's stale rows, as the user asked, if a recomputed sample agrees."""
        self._lay_out(origins.conditions_to_keep(self._plan, self._folder.record()), {})
        store, n_exported = self._store, 0
        with self._audit.showing_progress():
            findings = list(keep.checked(self._candidates(), self._audit.auditor))
        for finding, kept in findings:
            self._listener.notify(account := keep.account(finding))
            if not kept:
                continue
            self._inputs.add(finding.reads)
            self._inputs.add_for(finding.label, set().union(*(one.inputs for one in kept)))
            shards = store.add_as_earlier(
                (one.rows.cell, rows, " and ".join(sorted(one.rows.processors)))
                for one in kept
                for rows in keep.rows_to_add(one.rows, store.earlier.index)
            )
            if self._plan.study.methods[finding.label].batch is not True:  # or its blocks are next
                self._audited.add(finding.label)
            if shards:
                key = self._plan.note_key(finding.label)
                store.notes.kept[key] = account
                store.notes.kept_in[key] = [shard.path.name for shard in shards]
            n_exported += sum(one.rows.n_rows for one in kept if one.is_exported)
        self._folder.adopt_export(n_exported, store.earlier.valid)

    def _mention_keep(self) -> None:
        if hint := keep.hint(versions[0] for versions in self._candidates()):
            self._listener.notify(hint)

    def _reusable_rows(self, current: Round, is_first: bool) -> Reuse:
        """Look up the round's rows, audit those of earlier runs, and say what is to be done."""
        plan, earlier = self._plan, self._store.earlier

        def look_up() -> Reuse:
            return Reuse(plan, earlier, self._store.new_rows(), self._retried)

        reuse = look_up()
        cells = [cell for cell in plan.cells if cell.label not in self._audited]
        stored = [one for cell in cells if (one := StoredCell.in_cache(cell, earlier.index)).n_rows]
        if stored and reuse.n_reused:
            self._audited |= {one.cell.label for one in stored}
            growing = {cell.label for cell in cells if reuse.lacks(cell)}
            stale, mended = self._audit.of_stored(stored, reuse.failures, reuse.seconds, growing)
            self._retried |= mended
            if stale:
                earlier.set_aside(stale)
                self._folder.disown_export()
            if stale or mended:
                reuse = look_up()
        is_fresh = self._options.fresh and not self._has_restarted
        if not (self._options.fresh or self._has_restarted):
            parts.refuse_stale_jobs(plan, self._folder.new_jobs, earlier, reuse)
        if not current.counts or reuse.finds_stale_rows:
            self._listener.notify(reuse.summary(is_fresh))
        elif is_first:
            self._listener.notify("Computing in rounds, as far as the rows show to be needed.")
        if (
            is_first
            and reuse.n_missing
            and not (self._options.keep or self._options.fresh or self._has_restarted)
        ):
            self._mention_keep()
        self._inputs.know(reuse.inputs)
        if not self._has_restarted:
            self._n_reused = reuse.n_reused
        return reuse

    def _compute(self, current: Round, reuse: Reuse) -> None:
        """Compute the round's missing rows, checking and storing them as they arrive."""
        plan, store = self._plan, self._store
        outputs = OutputCheck(plan, store.all_rows())
        self._early_warning.know_to_work(plan.study.methods.keys() - outputs.silent_methods())
        schedule = Schedule(plan.cells, reuse.done, self._audit.data_vary)

        has_every_cell = not self._options.part or all(cell.n_rows for cell in plan.cells)

        # Only a later replicate shows whether a scratch file is shared. Until then, the rows that
        # used it stay out of the cache, where they would outlive a kill.
        in_doubt: dict[Cell, tuple[ConditionWork, Outcome]] = {}

        def add_to_store(work: ConditionWork, outcome: Outcome) -> None:
            for index, rows in outcome.rows.items():
                store.add(work.cells[index], rows, outcome.processor)

        def take(work: ConditionWork, outcome: Outcome) -> None:
            self._inputs.add(outcome.reads)
            self._mention_turns()
            for index, rows in outcome.rows.items():
                cell = work.cells[index]
                outputs.add(cell, rows)
                self._early_warning.add(cell, rows)
                self._audit.add(cell, rows)
            cell = work.cells[0]
            if self._unguarded and self._unguarded.is_exposed(outcome, cell.data.stream):
                if cell in in_doubt:
                    add_to_store(*in_doubt[cell])
                in_doubt[cell] = work, outcome
            else:
                add_to_store(work, outcome)
            schedule.record(work, outcome)
            if outcome.stop:
                raise self._messenger.stopped(outcome.stop, work.cells[0])

        def now_and_then() -> None:
            if schedule.is_ending:
                self._audit.prepare_to_finish()
            if store.has_rows and (store.is_due if store.has_begun else outputs.settled()):
                if has_every_cell and all(work.seconds for work in schedule.conditions):
                    outputs.require_plausible()
                store.checkpoint()
                self._audit.meanwhile(
                    store.new_rows,
                    lambda: self._seconds_spent + schedule.seconds_spent + schedule.seconds_left(),
                )

        if schedule.rows_left:
            planned = store.record.rows_planned
            outside = (planned - schedule.n_rows, max(current.rows_expected - planned, 0))
            pool, outside = self._workers.pool, outside if current.counts else (0, 0)
            compute(plan, schedule, pool, self._listener, take, now_and_then, outside)
        for work, outcome in in_doubt.values():
            add_to_store(work, outcome)
        if not self._options.part:  # one job of an array may not have met a rare output
            outputs.require_all()
        store.checkpoint()
        self._seconds_spent += schedule.seconds_spent

    def _mention_turns(self) -> None:
        if self._may_mention_turns and (turns := self._workers.first.turns).shared:
            self._may_mention_turns = False
            self._listener.notify(turns.notice())

    def _end_work(self) -> None:
        self._workers.stop()
        self._audit.close()
        self._listener.computed()

    def _export(self, is_stopped: bool) -> str:
        """Export the rows, sum up the run for the user, and return what fell short."""
        store, unmet, notices = self._store, self._rounds.unmet, self._audit.notices()
        checks = [*store.accounts_of_kept_rows(), *self._audit.gaps()]
        self._audit.note_unrepeatable()
        tally = store.export([*notices, f"A{unmet[1:]}."] if unmet else notices, checks, is_stopped)
        record, part = store.record, self._options.part
        path = self._folder.cache if part else self._folder.path
        if is_stopped:
            done = f"{record.rows_done:,} of {record.rows_planned:,} rows"
            closing = f"{done} are stored in {path}. Run again to go on from there."
        else:
            reused = (
                f", {self._n_reused:,} of them reused" if record.counts and self._n_reused else ""
            )
            closing = f"All {record.rows_done:,} rows are stored in {path}{reused}."
        for paragraph in [*self._messenger.summary(tally, record.design), *notices, closing]:
            self._listener.notify(paragraph)
        silent = [label for label, names in record.outputs.items() if not names]
        return "" if part else always_failed(tally, silent) or unmet
