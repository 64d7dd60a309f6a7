"""One run: compute what is missing, store it as it comes, and export the whole."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any, Protocol

from simstudy.engine.code.steps import StudyCode
from simstudy.engine.failures import EarlyWarning, Messenger, always_failed
from simstudy.engine.outputs import OutputCheck
from simstudy.engine.plan import Plan
from simstudy.engine.pool.cores import usable_cores
from simstudy.engine.pool.launcher import Launcher
from simstudy.engine.pool.local import LocalPool
from simstudy.engine.pool.supervisor import Supervisor
from simstudy.engine.provenance import describe_run
from simstudy.engine.reuse import Reuse
from simstudy.engine.schedule import ConditionWork, Schedule
from simstudy.engine.tasks import Outcome, Task
from simstudy.errors import InputError, RunError, listing
from simstudy.listener import Listener, Progress
from simstudy.store.cache import Writer
from simstudy.store.folder import Folder, locked

_CHECKPOINT_SECONDS = 1.0


class Pool(Protocol):
    @property
    def capacity(self) -> int: ...
    def submit(self, task: Task) -> Future[Outcome]: ...
    def outcome(self, future: Future[Outcome], task: Task) -> Outcome: ...
    def close(self) -> None: ...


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

        with locked(options.out, listener.notify) as folder:
            yield Run(plan, folder, options, listener).execute(start_pool)


class Run:
    def __init__(self, plan: Plan, folder: Folder, options: RunOptions, listener: Listener) -> None:
        self._folder, self._fresh, self._listener = folder, options.fresh, listener
        self._record = describe_run(plan, listener)
        self._messenger = Messenger(plan.code.config, listener)
        self._ids = [cell.id for cell in plan.cells]
        shards = [] if options.fresh else folder.shards
        self._reuse = Reuse(plan, plan.cells, shards, options.retry_failed)
        self._outputs = OutputCheck(plan.code, self._reuse.outputs)
        self._schedule = Schedule(plan.study, plan.cells, self._reuse.done)
        self._writer = Writer(folder.cache, folder.next_shard_number, plan.codes)
        working = {label for label, names in self._reuse.outputs.items() if names}
        self._early_warning = EarlyWarning(self._messenger, working)
        self._inputs, self._read_now = self._reuse.inputs, dict[str, str | None]()
        self._begun = False
        listener.notify(self._reuse.summary(options.fresh))

    def execute(self, start: Callable[[], Pool]) -> str:
        stopped_by: BaseException | None = None
        try:
            if self._schedule.rows_left:
                with closing(start()) as pool, _deferred_signals() as raise_if_signalled:
                    self._compute(pool, raise_if_signalled)
            self._outputs.require_all()
        except (InputError, RunError, KeyboardInterrupt) as error:
            nothing_new = self._schedule.rows_left == self._schedule.n_rows
            if not self._begun and (nothing_new or self._fresh or isinstance(error, InputError)):
                raise
            stopped_by = error
        finally:
            self._listener.computed()
        self._checkpoint()
        record = self._record.model_copy(update={"inputs": dict(sorted(self._inputs.items()))})
        shards, notify = self._reuse.valid + self._writer.shards, self._listener.notify
        record, tally = self._folder.finish(record, self._ids, shards)
        for paragraph in self._messenger.summary(tally):
            notify(paragraph)
        if stopped_by:
            notify(
                f"{record.rows_done:,} of {record.rows_planned:,} rows are stored in "
                f"{self._folder.path}. Run again to go on from there."
            )
            raise stopped_by
        notify(f"All {record.rows_done:,} rows are stored in {self._folder.path}.")
        return always_failed(tally)

    def _compute(self, pool: Pool, raise_if_signalled: Callable[[], None]) -> None:
        schedule, running = self._schedule, dict[Future[Outcome], tuple[ConditionWork, Task]]()
        started = saved = monotonic()
        seconds_left = None
        while True:
            while len(running) < pool.capacity and (upcoming := schedule.next()):
                running[pool.submit(upcoming[1])] = upcoming
            if not running:
                return
            finished = wait(running, 0.1, FIRST_COMPLETED).done
            for future in [future for future in running if future in finished]:
                work, task = running.pop(future)
                self._take(work, pool.outcome(future, task))
            raise_if_signalled()
            due = monotonic() - saved > _CHECKPOINT_SECONDS
            heard = schedule.rows_left < schedule.n_rows
            if heard and (due if self._begun else self._outputs.settled()):
                if all(work.seconds for work in schedule.conditions):
                    self._outputs.require_plausible()
                self._checkpoint()
                saved = monotonic()
                if due:
                    pace = (saved - started) / schedule.seconds_spent
                    seconds_left = schedule.seconds_left() * pace
            done = schedule.n_rows - schedule.rows_left
            self._listener.progress(Progress(done, schedule.n_rows, seconds_left))

    def _take(self, work: ConditionWork, outcome: Outcome) -> None:
        changed = outcome.changed + [
            name
            for name, new in outcome.inputs.items()
            if self._inputs.setdefault(name, new) != new
        ]
        if changed:
            raise RunError(
                f"{listing(sorted(set(changed)))} changed during the run, which stopped so that "
                "rows from the two versions are not mixed. Run again to use the new version"
            )
        self._read_now |= outcome.inputs
        for index, rows in outcome.rows.items():
            cell = work.cells[index]
            self._outputs.add(cell.label, rows.outputs)
            self._writer.add(cell.id, rows)
            self._early_warning.add(cell.condition, cell.label, rows)
        self._schedule.record(work, outcome)
        if stop := outcome.stop:
            raise self._messenger.stopped(stop, work.cells[0])

    def _checkpoint(self) -> None:
        if not self._begun:
            self._folder.begin(self._record, self._ids, self._reuse.stale, self._fresh)
            self._begun = True
        self._writer.checkpoint(self._read_now)


@contextmanager
def _deferred_signals() -> Iterator[Callable[[], None]]:
    """Hold the caller's handlers for Ctrl-C and SIGTERM until stopping loses nothing."""
    received: list[int] = []
    handlers: dict[int, Any] = {}

    def raise_if_signalled() -> None:
        while received:
            number = received.pop(0)
            handlers[number](number, None)

    if threading.current_thread() is threading.main_thread():  # no other one gets signals
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(signal.getsignal(number)):
                handlers[number] = signal.signal(number, lambda number, _: received.append(number))
    try:
        yield raise_if_signalled
    finally:
        for caught, handler in handlers.items():
            signal.signal(caught, handler)
