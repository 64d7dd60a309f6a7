"""One run: compute what is missing, store it as it comes, and export the whole."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Protocol

from simstudy.engine.failures import EarlyWarning, Replay
from simstudy.engine.messages import Outcome, Task
from simstudy.engine.pilot import OutputCheck
from simstudy.engine.plan import Plan
from simstudy.engine.reuse import Reuse
from simstudy.engine.schedule import Group, Schedule
from simstudy.errors import InputError, RunError, listing
from simstudy.store.cache import Writer
from simstudy.store.files import Notify
from simstudy.store.folder import Folder
from simstudy.store.record import Record
from simstudy.store.tally import Tally

_CHECKPOINT_SECONDS = 1.0

# Rows done, rows to do in all, and the seconds left if they can be estimated yet.
ShowProgress = Callable[[int, int, float | None], None]


class Workers(Protocol):
    @property
    def capacity(self) -> int: ...
    def submit(self, task: Task) -> Future[Outcome]: ...
    def outcome(self, future: Future[Outcome], task: Task) -> Outcome: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Finished:
    """`stopped_by` is what cut the run short, to be raised once the user has seen the rest."""

    record: Record
    tally: Tally
    stopped_by: BaseException | None


class Run:
    def __init__(
        self,
        plan: Plan,
        folder: Folder,
        record: Record,
        replay: Replay,
        notify: Notify,
        *,
        fresh: bool,
        retry_failed: bool,
    ) -> None:
        self._folder, self._record, self._replay, self._fresh = folder, record, replay, fresh
        cells = plan.cells()
        self._ids = [cell.id for cell in cells]
        self._reuse = Reuse(plan, cells, [] if fresh else folder.shards, retry_failed)
        self._outputs = OutputCheck(plan.gathered, self._reuse.outputs)
        self._schedule = Schedule(plan.study, cells, self._reuse.done)
        self._writer = Writer(folder.cache, folder.next_shard_number, plan.codes)
        working = {label for label, names in self._reuse.outputs.items() if names}
        self._early_warning = EarlyWarning(replay, working, notify)
        self._inputs, self._read_now = self._reuse.inputs, dict[str, str | None]()
        self._begun = False
        notify(self._reuse.summary(fresh))

    def execute(self, start: Callable[[], Workers], show: ShowProgress) -> Finished:
        stopped_by: BaseException | None = None
        try:
            if self._schedule.rows_left:
                with closing(start()) as workers, _deferred_signals() as raise_if_signalled:
                    self._compute(workers, show, raise_if_signalled)
            self._outputs.require_all()
        except (InputError, RunError, KeyboardInterrupt) as error:
            nothing_new = self._schedule.rows_left == self._schedule.n_rows
            if not self._begun and (nothing_new or self._fresh or isinstance(error, InputError)):
                raise
            stopped_by = error
        self._checkpoint()
        record = self._record.model_copy(update={"inputs": dict(sorted(self._inputs.items()))})
        shards = self._reuse.valid + self._writer.shards
        return Finished(*self._folder.finish(record, self._ids, shards), stopped_by)

    def _compute(
        self, workers: Workers, show: ShowProgress, raise_if_signalled: Callable[[], None]
    ) -> None:
        schedule, running = self._schedule, dict[Future[Outcome], tuple[Group, Task]]()
        started = saved = monotonic()
        seconds_left = None
        while True:
            while len(running) < workers.capacity and (work := schedule.next()):
                running[workers.submit(work[1])] = work
            if not running:
                return
            finished = wait(running, 0.1, FIRST_COMPLETED).done
            for future in [future for future in running if future in finished]:
                group, task = running.pop(future)
                self._take(group, workers.outcome(future, task))
            raise_if_signalled()
            due = monotonic() - saved > _CHECKPOINT_SECONDS
            heard = schedule.rows_left < schedule.n_rows
            if heard and (due if self._begun else self._outputs.settled()):
                if all(group.seconds for group in schedule.groups):
                    self._outputs.require_plausible()
                self._checkpoint()
                saved = monotonic()
                if due:
                    pace = (saved - started) / schedule.seconds_spent
                    seconds_left = schedule.seconds_left() * pace
            show(schedule.n_rows - schedule.rows_left, schedule.n_rows, seconds_left)

    def _take(self, group: Group, outcome: Outcome) -> None:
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
            cell = group.cells[index]
            self._outputs.add(cell.label, rows.outputs)
            self._writer.add(cell.id, rows)
            self._early_warning.add(cell.condition, cell.label, rows)
        self._schedule.record(group, outcome)
        if stop := outcome.stop:
            raise self._replay.error(stop, group.cells[0])

    def _checkpoint(self) -> None:
        if not self._begun:
            self._folder.begin(self._record, self._ids, self._reuse.stale, self._fresh)
            self._begun = True
        self._writer.checkpoint(self._read_now)


@contextmanager
def _deferred_signals() -> Iterator[Callable[[], None]]:
    """Hold Ctrl-C and SIGTERM until the loop is at a point where stopping loses nothing."""
    received: list[int] = []

    def raise_if_signalled() -> None:
        if signal.SIGINT in received:
            raise KeyboardInterrupt
        if received:
            raise RunError("the run was stopped by SIGTERM")

    before = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield raise_if_signalled
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
