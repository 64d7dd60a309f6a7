"""Keep the workers busy with scheduled tasks, and pass on their outcomes."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from time import monotonic
from typing import Any, NamedTuple

from simstudy.core.errors import duration
from simstudy.core.listener import Progress
from simstudy.core.tasks import Outcome, Task, Timing
from simstudy.graph.failures import Messenger
from simstudy.pool.interface import Pool
from simstudy.runner.schedule import Group, Schedule

# A call is named as slow once it exceeds both these seconds and this multiple of its step's mean.
_LONG_SECONDS, _LONG_TIMES = 3.0, 20
_POLL_SECONDS = 0.1
_FORECAST_SECONDS = 1.0  # between two estimates of the time that is left


class Outside(NamedTuple):
    """Counts a run's rows outside one schedule, so that progress can cover all its rounds."""

    before: int = 0
    after: int = 0  # as far as can be told


NO_OTHER_ROUNDS = Outside()


def compute(
    schedule: Schedule,
    pool: Pool,
    messenger: Messenger,
    take: Callable[[Group, Outcome], None],
    between: Callable[[], None],
    outside: Outside = NO_OTHER_ROUNDS,
) -> None:
    """Run the schedule's tasks on the pool until none is left, and report progress.

    Each outcome goes to `take`, and `between` is called several times a second.
    """
    listener = messenger.listener

    def receive(group: Group, outcome: Outcome) -> None:
        take(group, outcome)
        schedule.record(group, outcome)
        if outcome.stop:
            raise messenger.stopped(outcome.stop, group.cells[0])

    running: dict[Future[Outcome], tuple[Group, Task]] = {}
    meter = _Meter(schedule, pool, outside)
    with deferred_signals() as raise_if_signalled:
        while True:
            while len(running) < pool.capacity and (upcoming := schedule.next()):
                group, task = upcoming
                running[pool.submit(task)] = group, task
            if not running:
                raise_if_signalled()  # in case one came during the last checkpoint
                return
            finished = wait(running, _POLL_SECONDS, FIRST_COMPLETED).done
            for task, outcome in pool.early_outcomes():
                receive(next(group for group, sent in running.values() if sent is task), outcome)
            # Failures come last, so that the rows which finished beside them are kept.
            for future in sorted(filter(finished.__contains__, running), key=_has_failed):
                group, task = running.pop(future)
                receive(group, pool.outcome(future, task))
            try:
                raise_if_signalled()
            except BaseException:
                if long_call := _long_call(schedule, pool):
                    listener.notify(f"Stopping while {long_call}.")
                raise
            pool.require_alive()
            between()
            listener.progress(meter.progress())


class _Meter:
    """Measures a schedule's progress, and estimates the time left from the time taken so far."""

    def __init__(self, schedule: Schedule, pool: Pool, outside: Outside) -> None:
        self._schedule, self._pool, self._outside = schedule, pool, outside
        self._started = self._looked = monotonic()
        self._seconds_left: float | None = None
        self._long_call = ""

    def progress(self) -> Progress:
        schedule = self._schedule
        n_done = schedule.n_shown - schedule.shown_left
        if monotonic() - self._looked > _FORECAST_SECONDS:
            self._looked, self._long_call = monotonic(), _long_call(schedule, self._pool)
            if schedule.seconds_spent:
                self._seconds_left = self._forecast(n_done)
        before, after = self._outside
        total = before + schedule.n_shown + after
        return Progress(before + n_done, total, self._seconds_left, self._long_call)

    def _forecast(self, n_done: int) -> float:
        elapsed = self._looked - self._started
        this_round = self._schedule.seconds_left() * elapsed / self._schedule.seconds_spent
        later_rounds = self._outside.after * elapsed / max(n_done, 1)
        return this_round + later_rounds if this_round else 0.0


def _has_failed(future: Future[Outcome]) -> bool:
    return future.cancelled() or future.exception() is not None


def _long_call(schedule: Schedule, pool: Pool) -> str:
    """Describe the longest-running call that is far slower than usual, or return ""."""
    for call in sorted(pool.calls_in_progress(), key=lambda call: -call.seconds):
        usual = schedule.timings.get(call.step, Timing()).mean
        if call.seconds > max(_LONG_SECONDS, _LONG_TIMES * usual):
            levels = f" with {call.where}" if call.where else ""
            where = f"replicate {call.replicate:,}{levels}"
            return f"{call.name} has spent {duration(call.seconds)} on {where}"
    return ""


@contextmanager
def deferred_signals() -> Iterator[Callable[[], None]]:
    """Delay Ctrl-C and SIGTERM until the run can stop without losing rows.

    Yields a function that calls the original handlers for the signals received so far.
    """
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
