"""One run: check what is stored, compute what is missing, store it as it comes, and export it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from simstudy.design import Condition
from simstudy.engine.audit.auditor import Untrustworthy
from simstudy.engine.audit.of_run import RunAudit
from simstudy.engine.compute import Pool, compute
from simstudy.engine.derive import derive
from simstudy.engine.failures import EarlyWarning, Messenger, always_failed
from simstudy.engine.outputs import OutputCheck
from simstudy.engine.plan import Plan
from simstudy.engine.pool.cores import usable_cores
from simstudy.engine.pool.launcher import Launcher
from simstudy.engine.pool.local import LocalPool
from simstudy.engine.pool.supervisor import Supervisor
from simstudy.engine.provenance import describe_run, with_cells
from simstudy.engine.rounds import Round, rounds
from simstudy.engine.schedule import ConditionWork, Schedule
from simstudy.engine.setups import in_new_workers, set_up
from simstudy.engine.staleness.reads import InputsRead
from simstudy.engine.staleness.reuse import Reuse
from simstudy.engine.staleness.stored import Standing
from simstudy.engine.steps import StudyCode
from simstudy.engine.tasks import Outcome, Task
from simstudy.errors import InputError, RunError
from simstudy.listener import Listener
from simstudy.store.cache import Index, Writer
from simstudy.store.folder import SCRATCH, Folder, locked
from simstudy.store.notes import Notes, piece_name
from simstudy.store.record import Record
from simstudy.store.simulation import Simulation, cached_simulation

_CHECKPOINT_SECONDS = 1.0


@dataclass(frozen=True)
class RunOptions:
    out: Path
    workers: int | None
    fresh: bool
    retry_failed: bool
    cluster: Any  # a Dask scheduler's address, a client, or None


@contextmanager
def running(
    code: StudyCode, launcher: Launcher, options: RunOptions, listener: Listener
) -> Iterator[str]:
    """Complete the study's rows, and then hold its folder. Yields what always failed, if any."""
    with closing(Supervisor(code.job(), launcher)) as first:
        plan = Plan(code, first.load())

        count = options.workers or usable_cores()

        def start_pool() -> Pool:
            if not options.cluster:
                return LocalPool(first, count)
            from simstudy.engine.pool.dask import DaskPool

            return DaskPool(first, options.cluster, code.imports, listener.notify)

        def prepare(conditions: list[Condition]) -> None:
            with in_new_workers(first, count) as run_all:
                set_up(plan, conditions, folder.cache / SCRATCH, run_all)

        with locked(options.out, code.config.document.path, listener.notify) as folder:
            broken = Run(plan, folder, options, listener).execute(start_pool, prepare)
            with in_new_workers(first, count) as run_all:
                derive(plan, folder.path, run_all, listener.notify)
            yield broken


class Run:
    def __init__(self, plan: Plan, folder: Folder, options: RunOptions, listener: Listener) -> None:
        self._plan, self._folder, self._options, self._listener = plan, folder, options, listener
        self._record = describe_run(plan, folder.path, listener)
        self._messenger = Messenger(plan.code.config, listener)
        self._notes = Notes() if options.fresh else Notes.read(folder.cache)
        self._writer = Writer(folder.cache, folder.next_shard_number, plan.codes)
        self._inputs, self._early_warning = InputsRead(plan), EarlyWarning(self._messenger)
        self._begun = self._heard = self._is_audited = False
        self._announced: Record | None = None
        self._saved = self._seconds = 0.0

    def execute(self, start: Callable[[], Pool], prepare: Callable[[list[Condition]], None]) -> str:
        """Return what could not be done, although the run came to its end."""
        stopped_by: BaseException | None = None
        unmet, seed = "", self._folder.next_shard_number
        with ExitStack() as opened:
            self._pool = cache(lambda: opened.enter_context(closing(start())))
            self._audit = RunAudit(self._plan, self._recomputed, self._notes, seed)
            opened.callback(self._audit.close)
            try:
                unmet = self._all_rounds(prepare)
            except Untrustworthy:
                self._set_aside_new_rows()
                raise
            except (InputError, RunError, KeyboardInterrupt) as error:
                is_worth_keeping = self._heard and not (
                    self._options.fresh or isinstance(error, InputError)
                )
                if not (self._begun or is_worth_keeping):
                    raise
                stopped_by = error
            finally:
                self._listener.computed()
        return self._finish(stopped_by, unmet)

    def _all_rounds(self, prepare: Callable[[list[Condition]], None]) -> str:
        remaining, is_first = rounds(self._plan.study, self._rows_so_far), True
        while True:
            try:
                current = next(remaining)
            except StopIteration as end:
                self._audit.finish(Index(self._writer.shards), self._seconds)
                return end.value
            prepare(current.conditions)
            self._plan.lay_out(current.conditions, current.counts)
            self._record = with_cells(self._record, self._plan, is_fixed=not current.counts)
            if is_first:
                stored = [] if self._options.fresh else self._folder.shards
                self._standing = Standing(self._plan, stored, self._notes)
            self._one_round(current, is_first)
            is_first = False

    def _one_round(self, current: Round, is_first: bool) -> None:
        plan, reuse = self._plan, self._audited_reuse()
        self._inputs.know(reuse.inputs)
        self._outputs, index = OutputCheck(plan), self._index()
        for cell in plan.cells:
            self._outputs.add(cell, index.outputs(cell.id), index.vectors(cell.id))
        self._early_warning.know_to_work(plan.study.methods.keys() - self._outputs.silent_methods())
        self._schedule = Schedule(plan.cells, reuse.done, self._audit.data_vary)
        if not current.counts or reuse.finds_stale_rows:
            self._listener.notify(reuse.summary(self._options.fresh))
        elif is_first:
            self._listener.notify("Computing in rounds, as far as the rows show to be needed.")
        if self._schedule.rows_left:
            outside = (
                self._record.rows_planned - self._schedule.n_rows,
                max(current.rows_expected - self._record.rows_planned, 0),
            )
            compute(
                plan,
                self._schedule,
                self._pool(),
                self._listener,
                self._take,
                self._now_and_then,
                outside if current.counts else (0, 0),
            )
        self._outputs.require_all()
        self._checkpoint()
        self._seconds += self._schedule.seconds_spent
        self._n_reused = reuse.n_reused

    def _audited_reuse(self) -> Reuse:
        """The first rows to be reused are audited for all of them."""
        plan, standing, own = self._plan, self._standing, Index(self._writer.shards)
        reuse = Reuse(plan, standing, own, self._options.retry_failed)
        if self._is_audited or not reuse.n_reused:
            return reuse
        self._is_audited = True
        growing = {cell.label for cell in plan.cells if not np.all(reuse.done.get(cell.id, False))}
        if not (stale := self._audit.of_stored(plan.cells, standing.index, reuse.seconds, growing)):
            return reuse
        standing.set_aside(stale)
        self._folder.disown_export()
        return Reuse(plan, standing, own, self._options.retry_failed)

    def _index(self) -> Index:
        return Index(self._standing.valid + self._writer.shards)

    def _rows_so_far(self) -> Simulation:
        return cached_simulation(
            self._record, [cell.id for cell in self._plan.cells], self._index()
        )[1]

    def _take(self, work: ConditionWork, outcome: Outcome) -> None:
        self._inputs.add(outcome.reads, outcome.changed)
        for index, rows in outcome.rows.items():
            cell, self._heard = work.cells[index], True
            self._outputs.add(cell, rows.outputs, rows.vectors)
            self._writer.add(cell.id, rows, cell.label, outcome.processor)
            self._early_warning.add(cell, rows)
            self._audit.add(cell, rows)
        self._schedule.record(work, outcome)
        if outcome.stop:
            raise self._messenger.stopped(outcome.stop, work.cells[0])

    def _now_and_then(self) -> None:
        schedule = self._schedule
        due = monotonic() - self._saved > _CHECKPOINT_SECONDS or self._writer.is_full
        if self._heard and (due if self._begun else self._outputs.settled()):
            if all(work.seconds for work in schedule.conditions):
                self._outputs.require_plausible()
            self._checkpoint()
            self._audit.meanwhile(
                lambda: Index(self._writer.shards),
                lambda: self._seconds + schedule.seconds_spent + schedule.seconds_left(),
            )

    def _recomputed(self, tasks: Sequence[Task], budget: float) -> list[list[Outcome]]:
        found = self._pool().recompute(tasks, budget)
        for task, outcomes in zip(tasks, found, strict=False):
            if stop := outcomes[-1].stop:
                raise self._messenger.stopped(
                    stop, next(c for c in self._plan.cells if c.data == task.data)
                )
        return found

    def _checkpoint(self) -> None:
        if not self._begun:
            self._folder.begin(self._options.fresh)
            self._begun = True
        if self._announced is not self._record:
            self._announced, ids = self._record, [cell.id for cell in self._plan.cells]
            self._folder.announce(self._record, ids, self._standing.stale, self._notes)
        self._writer.checkpoint(self._inputs.by_method)
        self._saved = monotonic()

    def _set_aside_new_rows(self) -> None:
        if self._begun:
            shards = self._writer.shards
            self._notes.set_aside += [
                piece_name(shard, piece) for shard in shards for piece in shard.pieces
            ]
            self._folder.abandon(self._notes)

    def _finish(self, stopped_by: BaseException | None, unmet: str) -> str:
        self._checkpoint()
        notify, notices, path = self._listener.notify, self._audit.notices(), self._folder.path
        learnt = {
            "inputs": dict(sorted(self._inputs.everything.items())),
            "notices": [*notices, f"A{unmet[1:]}."] if unmet else notices,
            "may_grow": self._record.may_grow and stopped_by is not None,
        }
        ids, shards = (
            [cell.id for cell in self._plan.cells],
            self._standing.valid + self._writer.shards,
        )
        record, tally = self._folder.finish(
            self._record.model_copy(update=learnt), ids, shards, self._notes
        )
        for paragraph in [*self._messenger.summary(tally, record.design), *notices]:
            notify(paragraph)
        if stopped_by:
            done = f"{record.rows_done:,} of {record.rows_planned:,} rows"
            notify(f"{done} are stored in {path}. Run again to go on from there.")
            raise stopped_by
        reused = f", {self._n_reused:,} of them reused" if record.counts and self._n_reused else ""
        notify(f"All {record.rows_done:,} rows are stored in {path}{reused}.")
        return always_failed(tally, self._outputs.silent_methods()) or unmet
