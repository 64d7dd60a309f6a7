"""Run tasks on this machine: a thread here supervises each worker process."""

from concurrent.futures import Future, ThreadPoolExecutor
from queue import LifoQueue

from simstudy.engine.lane import Lane
from simstudy.engine.messages import Outcome, Task


class LocalWorkers:
    def __init__(self, first: Lane, count: int) -> None:
        self.capacity = 2 * count  # a task in waiting for each, so that none idles at a checkpoint
        self._lanes = [Lane(first.job) for _ in range(count - 1)] + [first]
        self._idle: LifoQueue[Lane] = LifoQueue()
        for lane in self._lanes:
            self._idle.put(lane)
        self._threads = ThreadPoolExecutor(count)

    def submit(self, task: Task) -> Future[Outcome]:
        return self._threads.submit(self._run, task)

    def outcome(self, future: Future[Outcome], task: Task) -> Outcome:
        return future.result()

    def close(self) -> None:
        for lane in self._lanes:
            lane.close()
        self._threads.shutdown(cancel_futures=True)

    def _run(self, task: Task) -> Outcome:
        lane = self._idle.get()
        try:
            return lane.run(task)
        finally:
            self._idle.put(lane)
