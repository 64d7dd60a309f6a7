"""Run tasks on this machine: a thread here supervises each worker process."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import LifoQueue, SimpleQueue

from simstudy.core.messages import CallInProgress
from simstudy.core.tasks import Outcome, Task
from simstudy.pool.supervisor import Supervisor


class LocalPool:
    """This pool runs tasks in `count` workers on this machine, one of which is `first`."""

    def __init__(self, first: Supervisor, count: int) -> None:
        self.size = count
        self._early: SimpleQueue[tuple[Task, Outcome]] = SimpleQueue()
        self.capacity = 2 * count  # a task in waiting for each, so that none idles at a checkpoint
        self._supervisors = [first.another() for _ in range(count - 1)] + [first]
        self._idle: LifoQueue[Supervisor] = LifoQueue()
        for supervisor in self._supervisors:
            self._idle.put(supervisor)
        self._threads = ThreadPoolExecutor(count)

    def submit(self, task: Task) -> Future[Outcome]:
        return self._threads.submit(self._run, task)

    def outcome(self, future: Future[Outcome], task: Task) -> Outcome:
        return future.result()

    def early_outcomes(self) -> Iterator[tuple[Task, Outcome]]:
        while not self._early.empty():
            yield self._early.get()

    def require_alive(self) -> None:
        """A supervisor replaces its own dead worker."""

    def unlike_home(self) -> list[str]:
        return []

    def calls_in_progress(self) -> list[CallInProgress]:
        return [call for supervisor in self._supervisors for call in supervisor.call_in_progress()]

    def close(self) -> None:
        for supervisor in self._supervisors:
            supervisor.interrupt()
        self._threads.shutdown(cancel_futures=True)
        for supervisor in self._supervisors:
            supervisor.close()

    def _run(self, task: Task) -> Outcome:
        supervisor = self._idle.get()
        try:
            return supervisor.run(task, lambda outcome: self._early.put((task, outcome)))
        finally:
            self._idle.put(supervisor)
