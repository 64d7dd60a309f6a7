"""One run: check what is stored, compute what is missing, store it as it comes, and export it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from simstudy.engine.audit.auditor import Untrustworthy
from simstudy.engine.audit.of_run import RunAudit
from simstudy.engine.code.steps import StudyCode
from simstudy.engine.compute import Pool, compute
from simstudy.engine.derive import derive
from simstudy.engine.failures import EarlyWarning, Messenger, always_failed
from simstudy.engine.inputs import InputsRead
from simstudy.engine.outputs import OutputCheck
from simstudy.engine.plan import Plan
from simstudy.engine.pool.cores import usable_cores
from simstudy.engine.pool.launcher import Launcher
from simstudy.engine.pool.local import LocalPool
from simstudy.engine.pool.supervisor import Supervisor
from simstudy.engine.provenance import describe_run
from simstudy.engine.reuse import Reuse, format_1_codes
from simstudy.engine.schedule import ConditionWork, Schedule
from simstudy.engine.setups import in_new_workers, set_up
from simstudy.engine.tasks import Outcome, Task
from simstudy.errors import InputError, RunError
from simstudy.listener import Listener
from simstudy.store.cache import Index, Writer
from simstudy.store.folder import SCRATCH, Folder, locked
from simstudy.store.notes import Notes, piece_name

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

        def start_pool() -> Pool:
            if not options.cluster:
                return LocalPool(first, options.workers or usable_cores())
            from simstudy.engine.pool.dask import DaskPool

            return DaskPool(first, options.cluster, code.imports, listener.notify)

        with locked(options.out, code.config.document.path, listener.notify) as folder:
            with in_new_workers(first, options.workers or usable_cores()) as run_all:
                set_up(plan, plan.conditions, folder.cache / SCRATCH, run_all)
            broken = Run(plan, folder, options, listener).execute(start_pool)
            with in_new_workers(first, options.workers or usable_cores()) as run_all:
                derive(plan, folder.path, run_all, listener.notify)
            yield broken


class Run:
    def __init__(self, plan: Plan, folder: Folder, options: RunOptions, listener: Listener) -> None:
        self._plan, self._folder, self._options, self._listener = plan, folder, options, listener
        self._record = describe_run(plan, folder.path, listener)
        self._messenger = Messenger(plan.code.config, listener)
        self._ids = [cell.id for cell in plan.cells]
        self._stored = [] if options.fresh else folder.shards
        self._notes = Notes() if options.fresh else Notes.read(folder.cache)
        self._notes.recoded |= format_1_codes(plan, self._stored)
        self._notes.codes |= {
            code: plan.codes[code] for code in plan.codes.keys() & self._notes.recoded.values()
        }
        self._writer = Writer(folder.cache, folder.next_shard_number, plan.codes)
        self._begun, self._saved, self._heard = False, 0.0, False

    def execute(self, start: Callable[[], Pool]) -> str:
        stopped_by: BaseException | None = None
        with ExitStack() as opened:
            pool = cache(lambda: opened.enter_context(closing(start())))
            recompute = lambda tasks, budget: self._recomputed(pool(), tasks, budget)  # noqa: E731
            self._audit = RunAudit(
                self._plan, recompute, self._notes, self._folder.next_shard_number
            )
            opened.callback(self._audit.close)
            self._decide_what_stands()
            try:
                self._compute(pool)
            except Untrustworthy:
                self._set_aside_new_rows()
                raise
            except (InputError, RunError, KeyboardInterrupt) as error:
                if not self._begun and (
                    not self._heard or self._options.fresh or isinstance(error, InputError)
                ):
                    raise
                stopped_by = error
            finally:
                self._listener.computed()
        return self._finish(stopped_by)

    def _decide_what_stands(self) -> None:
        plan, retry = self._plan, self._options.retry_failed
        reuse = Reuse(plan, self._notes.applied(self._stored), retry, {})
        growing = {cell.label for cell in plan.cells if not np.all(reuse.done.get(cell.id, False))}
        if reuse.n_reused and (
            stale := self._audit.of_stored(plan.cells, reuse.index, reuse.seconds, growing)
        ):
            self._notes.set_aside += [
                piece_name(shard, piece)
                for cell in plan.cells
                if cell.label in stale
                for shard, piece in reuse.index.pieces(cell.id)
            ]
            self._folder.disown_export()
            reuse = Reuse(plan, self._notes.applied(self._stored), retry, stale)
        self._reuse, self._inputs = reuse, InputsRead(plan, reuse.inputs)
        self._outputs = OutputCheck(plan)
        for cell in plan.cells:
            self._outputs.add(cell, reuse.index.outputs(cell.id), reuse.index.vectors(cell.id))
        self._schedule = Schedule(plan.study, plan.cells, reuse.done, self._audit.data_vary)
        working = plan.study.methods.keys() - self._outputs.silent_methods()
        self._early_warning = EarlyWarning(self._messenger, working)
        self._listener.notify(reuse.summary(self._options.fresh))

    def _compute(self, pool: Callable[[], Pool]) -> None:
        if self._schedule.rows_left:
            compute(
                self._plan, self._schedule, pool(), self._listener, self._take, self._now_and_then
            )
        self._outputs.require_all()
        self._checkpoint()
        self._audit.finish(Index(self._writer.shards), self._schedule.seconds_spent)

    def _take(self, work: ConditionWork, outcome: Outcome) -> None:
        self._inputs.add(outcome.reads, outcome.changed)
        for index, rows in outcome.rows.items():
            cell, self._heard = work.cells[index], True
            self._outputs.add(cell, rows.outputs, rows.vectors)
            self._writer.add(cell.id, rows, cell.label, outcome.processor)
            self._early_warning.add(cell.condition, cell.label, rows)
            self._audit.add(cell, rows)
        self._schedule.record(work, outcome)
        if outcome.stop:
            raise self._messenger.stopped(outcome.stop, work.cells[0])

    def _now_and_then(self) -> None:
        schedule, due = (
            self._schedule,
            monotonic() - self._saved > _CHECKPOINT_SECONDS or self._writer.is_full,
        )
        if self._heard and (due if self._begun else self._outputs.settled()):
            if all(work.seconds for work in schedule.conditions):
                self._outputs.require_plausible()
            self._checkpoint()
            self._audit.meanwhile(
                lambda: Index(self._writer.shards),
                lambda: schedule.seconds_spent + schedule.seconds_left(),
            )

    def _recomputed(self, pool: Pool, tasks: Sequence[Task], budget: float) -> list[list[Outcome]]:
        found = pool.recompute(tasks, budget)
        for task, outcomes in zip(tasks, found, strict=False):
            if stop := outcomes[-1].stop:
                cell = next(cell for cell in self._plan.cells if cell.condition == task.condition)
                raise self._messenger.stopped(stop, cell)
        return found

    def _checkpoint(self) -> None:
        if not self._begun:
            self._folder.begin(
                self._record, self._ids, self._reuse.stale, self._notes, self._options.fresh
            )
            self._begun = True
        self._writer.checkpoint(self._inputs.by_method)
        self._saved = monotonic()

    def _set_aside_new_rows(self) -> None:
        if self._begun:
            shards = self._writer.shards
            self._notes.set_aside += [
                piece_name(shard, piece) for shard in shards for piece in shard.pieces
            ]
            self._folder.abandon(self._notes)

    def _finish(self, stopped_by: BaseException | None) -> str:
        self._checkpoint()
        learnt = {
            "inputs": dict(sorted(self._inputs.everything.items())),
            "notices": self._audit.notices(),
        }
        shards, notify = self._reuse.valid + self._writer.shards, self._listener.notify
        record, tally = self._folder.finish(
            self._record.model_copy(update=learnt), self._ids, shards, self._notes
        )
        for paragraph in [*self._messenger.summary(tally), *record.notices]:
            notify(paragraph)
        if stopped_by:
            notify(
                f"{record.rows_done:,} of {record.rows_planned:,} rows are stored in "
                f"{self._folder.path}. Run again to go on from there."
            )
            raise stopped_by
        notify(f"All {record.rows_done:,} rows are stored in {self._folder.path}.")
        return always_failed(tally, self._outputs.silent_methods())
