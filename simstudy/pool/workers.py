"""Manage all of a study's worker processes: for rows, set-up, `derive` and audits."""

import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from queue import LifoQueue
from typing import Any

from simstudy.core.errors import Notify, RunError
from simstudy.core.messages import Target
from simstudy.core.tasks import Errand, Outcome, Task
from simstudy.pool.interface import Pool
from simstudy.pool.local import LocalPool
from simstudy.pool.supervisor import Supervisor


class Workers:
    """This provides the processes in which a study's code runs.

    `first` has imported the study. `cluster` is a Dask scheduler's address, a client, or None for
    this machine.
    """

    def __init__(self, first: Supervisor, count: int, cluster: Any, notify: Notify) -> None:
        self.first, self.count, self.cluster = first, count, cluster
        self._notify, self._opened = notify, ExitStack()
        self._auditors: set[Supervisor] = set()
        self._prepared: list[Supervisor] = []  # auditors that have not yet been given tasks
        self._lock, self._is_stopped = threading.Lock(), False

    @property
    def scratch(self) -> Path:
        """A temporary folder that lasts until every worker has ended."""
        return Path(self.first.job.scratch)

    @cached_property
    def pool(self) -> Pool:
        """Return the pool that computes rows, which is started only when first needed."""
        if not self.cluster:
            return self._opened.enter_context(closing(LocalPool(self.first, self.count)))
        from simstudy.pool.dask import DaskPool

        pool = DaskPool(self.first, self.cluster, self._notify)
        return self._opened.enter_context(closing(pool))

    def run_apart(self, tasks: Sequence[Errand]) -> list[Outcome]:
        """Run functions in new workers, so that what they leave behind reaches no replicate.

        The outcomes end with the first that failed.
        """
        supervisors = [Supervisor(self.first.job, self.first.launcher) for _ in range(self.count)]
        idle, threads, outcomes = LifoQueue[Supervisor](), ThreadPoolExecutor(self.count), []
        for supervisor in supervisors:
            supervisor.turns = self.first.turns
            idle.put(supervisor)

        def run(task: Errand) -> Outcome:
            supervisor = idle.get()
            try:
                return supervisor.once(task)
            finally:
                idle.put(supervisor)

        try:
            for outcome in threads.map(run, tasks):
                outcomes.append(outcome)
                if outcome.stop:
                    break
            return outcomes
        finally:
            for supervisor in supervisors:
                supervisor.interrupt()
            threads.shutdown(cancel_futures=True)
            for supervisor in supervisors:
                supervisor.close()

    def prepare_to_recompute(self, *upcoming: Collection[Target]) -> None:
        """Start a process on its imports for each of the next calls of `recompute`."""
        with self._lock:
            if self._is_stopped:
                return
            ready = []
            for targets in upcoming:
                auditor = self._take_prepared(targets)
                if not auditor:
                    auditor = self._new_auditor(targets)
                    auditor.start_loading()
                ready.append(auditor)
            self._prepared += ready

    def recompute(
        self,
        tasks: Sequence[Task | Errand],
        targets: Collection[Target],
        budget: float,
        advance: Callable[[int], None],
    ) -> list[Outcome]:
        """Run tasks in order in a new process on this machine, which imports only `targets`."""
        with self._lock:
            auditor = self._take_prepared(targets) or self._new_auditor(targets)
            self._auditors.add(auditor)
        try:
            if self._is_stopped:
                raise RunError("the run was stopped")
            return auditor.run_in_order(tasks, budget, advance)
        finally:
            self._auditors.remove(auditor)
            auditor.close()

    def stop(self) -> None:
        """End the pool's work and any audit, from any thread. Only `run_apart` works afterwards."""
        self._is_stopped = True
        for auditor in list(self._auditors):
            auditor.interrupt()
        with self._lock:
            while self._prepared:
                self._prepared.pop().close()
        self._opened.close()

    def _new_auditor(self, targets: Collection[Target]) -> Supervisor:
        return self.first.another(replace(self.first.job, only=frozenset(targets)))

    def _take_prepared(self, targets: Collection[Target]) -> Supervisor | None:
        for auditor in self._prepared:
            if auditor.job.only == frozenset(targets):
                self._prepared.remove(auditor)
                return auditor
        return None
