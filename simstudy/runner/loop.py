"""Keep the workers busy with scheduled tasks, and pass on their outcomes."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from time import monotonic
from typing import Any

from simstudy.core.errors import duration
from simstudy.core.listener import Progress
from simstudy.core.tasks import Outcome, Task, Timing
from simstudy.graph.failures import Messenger
from simstudy.pool.interface import Pool, Remote
from simstudy.runner.schedule import Group, Schedule

# A call is named as slow once it exceeds both these seconds and this multiple of its step's mean.
_LONG_SECONDS, _LONG_TIMES = 3.0, 20


def compute(
    schedule: Schedule,
    pool: Pool,
    messenger: Messenger,
    take: Callable[[Group, Outcome], None],
    between: Callable[[], None],
    outside: tuple[int, int] = (0, 0),
) -> None:
    """Run the schedule's tasks on the pool until none is left, and report progress.

    Each outcome goes to `take`, and `between` is called several times a second. So that progress
    covers the whole run, `outside` counts the rows before this schedule and those expected after
    it.
    """
    listener = messenger.listener

    def receive(group: Group, outcome: Outcome) -> None:
        take(group, outcome)
        schedule.record(group, outcome)
        if outcome.stop:
            raise messenger.stopped(outcome.stop, group.cells[0])

    running: dict[Future[Outcome], tuple[Group, Task]] = {}
    started = looked = monotonic()
    seconds_left, long_call, pace = None, "", 0.0
    remote = pool if isinstance(pool, Remote) else None
    with deferred_signals() as raise_if_signalled:
        while True:
            while len(running) < pool.capacity and (upcoming := schedule.next()):
                running[pool.submit(upcoming[1])] = upcoming
            if not running:
                raise_if_signalled()  # in case one came during the last checkpoint
                return
            finished = wait(running, 0.1, FIRST_COMPLETED).done
            for task, outcome in pool.early_outcomes():
                receive(next(group for group, own in running.values() if own is task), outcome)
            # Failures come last, so that the rows which finished beside them are kept.
            for future in sorted((one for one in running if one in finished), key=_has_failed):
                group, task = running.pop(future)
                receive(group, pool.outcome(future, task))
            try:
                raise_if_signalled()
            except BaseException:
                if long_call := _long_call(schedule, pool):
                    listener.notify(f"Stopping while {long_call}.")
                raise
            if remote:
                remote.require_alive()
            between()
            if monotonic() - looked > 1:
                looked, long_call = monotonic(), _long_call(schedule, pool)
                if schedule.seconds_spent:
                    pace = (looked - started) / max(schedule.n_shown - schedule.shown_left, 1)
                    seconds_left = (
                        schedule.seconds_left() * (looked - started) / schedule.seconds_spent
                    )
            (before, after), left = outside, schedule.shown_left
            done, whole = (
                before + schedule.n_shown - left,
                seconds_left and seconds_left + after * pace,
            )
            listener.progress(Progress(done, done + left + after, whole, long_call))


def _has_failed(future: Future[Outcome]) -> bool:
    return future.cancelled() or future.exception() is not None


def _long_call(schedule: Schedule, pool: Pool) -> str:
    """Describe the longest-running call that is far slower than usual, or return ""."""
    for call in sorted(pool.calls_in_progress(), key=lambda call: -call.seconds):
        usual = schedule.timings.get(call.step, Timing()).mean
        if call.seconds > max(_LONG_SECONDS, _LONG_TIMES * usual):
            where = f"replicate {call.replicate:,}" + (call.where and f" with {call.where}")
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
