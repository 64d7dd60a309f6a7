"""Say what a run needs of a pool."""

from collections.abc import Iterator
from concurrent.futures import Future
from typing import Protocol

from simstudy.core.messages import CallInProgress
from simstudy.core.tasks import Outcome, Task


class Pool(Protocol):
    """A pool runs tasks in parallel, on this machine or on a cluster."""

    @property
    def capacity(self) -> int: ...
    @property
    def size(self) -> int:
        """The number of workers, as far as it is known."""

    def submit(self, task: Task) -> Future[Outcome]: ...
    def outcome(self, future: Future[Outcome], task: Task) -> Outcome: ...
    def early_outcomes(self) -> Iterator[tuple[Task, Outcome]]:
        """Yield what long tasks have computed so far, which their own outcomes will not repeat."""

    def unlike_home(self) -> list[str]:
        """List the files and environment variables that may differ for the pool's workers."""

    def require_alive(self) -> None:
        """Raise a RunError if a cluster has vanished, which it can do without failing its tasks."""

    def calls_in_progress(self) -> list[CallInProgress]: ...
    def close(self) -> None: ...
