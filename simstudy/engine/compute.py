"""Keep the workers busy with scheduled tasks, and pass on their outcomes."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from time import monotonic
from typing import Any, Protocol, runtime_checkable

from simstudy.design import describe
from simstudy.engine.again import ComputeAgain
from simstudy.engine.plan import Plan
from simstudy.engine.schedule import ConditionWork, Schedule
from simstudy.engine.tasks import CallInProgress, Outcome, Task
from simstudy.errors import duration
from simstudy.listener import Listener, Progress

# A call is reported as slow once it exceeds both these seconds and this multiple of a usual row.
_LONG_SECONDS, _LONG_TIMES = 3.0, 20


class Pool(Protocol):
    """A pool runs tasks in parallel, on this machine or on a cluster."""

    @property
    def capacity(self) -> int: ...
    def submit(self, task: Task) -> Future[Outcome]: ...
    def outcome(self, future: Future[Outcome], task: Task) -> Outcome: ...
    def unlike_home(self) -> list[str]:
        """List the files and environment variables that may differ for the pool's workers."""

    def calls_in_progress(self) -> list[CallInProgress]: ...
    def close(self) -> None: ...


@runtime_checkable
class Remote(Protocol):
    """A remote pool must be watched, since it can vanish without failing its tasks."""

    def require_alive(self) -> None:
        """Raise a RunError if there is no sense in waiting any longer."""


def compute(
    plan: Plan,
    schedule: Schedule,
    pool: Pool,
    listener: Listener,
    take: Callable[[ConditionWork, Outcome], None],
    between: Callable[[], None],
    outside: tuple[int, int],
) -> None:
    """Run the schedule's tasks on the pool until none is left, and report progress.

    Each outcome goes to `take`, and `between` is called several times a second. So that progress
    covers the whole run, `outside` counts the rows before this schedule and those expected after
    it.
    """
    running: dict[Future[Outcome], tuple[ConditionWork, Task]] = {}
    started = looked = monotonic()
    seconds_left, long_call, pace = None, "", 0.0
    remote = pool if isinstance(pool, Remote) else None

    @contextmanager
    def finishing_tasks() -> Iterator[None]:
        """Before a run starts again, take the outcomes of the tasks that are under way."""
        try:
            yield
        except ComputeAgain as again:
            for future, (work, task) in running.items():
                try:
                    take(work, pool.outcome(future, task))
                except ComputeAgain as more:
                    again.reasons |= more.reasons
            raise

    with finishing_tasks(), deferred_signals() as raise_if_signalled:
        while True:
            while len(running) < pool.capacity and (upcoming := schedule.next()):
                running[pool.submit(upcoming[1])] = upcoming
            if not running:
                raise_if_signalled()  # in case one came during the last checkpoint
                return
            finished = wait(running, 0.1, FIRST_COMPLETED).done
            # Failures come last, so that the rows which finished beside them are kept.
            for future in sorted((one for one in running if one in finished), key=_has_failed):
                work, task = running.pop(future)
                take(work, pool.outcome(future, task))
            try:
                raise_if_signalled()
            except BaseException:
                if long_call := _long_call(plan, schedule, pool):
                    listener.notify(f"Stopping while {long_call}.")
                raise
            if remote:
                remote.require_alive()
            between()
            if monotonic() - looked > 1:
                looked, long_call = monotonic(), _long_call(plan, schedule, pool)
                if schedule.seconds_spent:
                    pace = (looked - started) / max(schedule.n_rows - schedule.rows_left, 1)
                    seconds_left = (
                        schedule.seconds_left() * (looked - started) / schedule.seconds_spent
                    )
            (before, after), left = outside, schedule.rows_left
            done, whole = (
                before + schedule.n_rows - left,
                seconds_left and seconds_left + after * pace,
            )
            listener.progress(Progress(done, done + left + after, whole, long_call))


def _has_failed(future: Future[Outcome]) -> bool:
    return future.cancelled() or future.exception() is not None


def _long_call(plan: Plan, schedule: Schedule, pool: Pool) -> str:
    """Describe the longest-running call that is far slower than usual, or return ""."""
    for call in sorted(pool.calls_in_progress(), key=lambda call: -call.seconds):
        if call.seconds > _LONG_SECONDS and call.seconds > _LONG_TIMES * schedule.usual_seconds(
            call.condition
        ):
            levels = describe(plan.conditions[call.condition])
            where = f"replicate {call.replicate:,}" + (f" with {levels}" if levels else "")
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
