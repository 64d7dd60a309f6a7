"""Keep the workers busy with scheduled tasks, and pass on their outcomes."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from time import monotonic
from typing import Any

from simstudy.audit.again import ComputeAgain
from simstudy.core.design import describe
from simstudy.core.errors import duration
from simstudy.core.listener import Listener, Progress
from simstudy.core.messages import Outcome, Task
from simstudy.graph.cells import Graph
from simstudy.pool.interface import Pool, Remote
from simstudy.runner.schedule import ConditionWork, Schedule

# A call is reported as slow once it exceeds both these seconds and this multiple of a usual row.
_LONG_SECONDS, _LONG_TIMES = 3.0, 20


def compute(
    graph: Graph,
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
                if long_call := _long_call(graph, schedule, pool):
                    listener.notify(f"Stopping while {long_call}.")
                raise
            if remote:
                remote.require_alive()
            between()
            if monotonic() - looked > 1:
                looked, long_call = monotonic(), _long_call(graph, schedule, pool)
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


def _long_call(graph: Graph, schedule: Schedule, pool: Pool) -> str:
    """Describe the longest-running call that is far slower than usual, or return ""."""
    for call in sorted(pool.calls_in_progress(), key=lambda call: -call.seconds):
        if call.seconds > _LONG_SECONDS and call.seconds > _LONG_TIMES * schedule.usual_seconds(
            call.condition
        ):
            levels = describe(graph.conditions[call.condition])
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
