"""Keep processes from spoiling each other's scratch files.

A worker claims a file before it overwrites it. So when a task ends, it is known whether another
task claimed one of its scratch files meanwhile. If so, its outcome is dropped before anything is
stored, and it is run again alone. If the study makes a habit of such files, all later tasks take
turns. A task waits before it is sent, so no wait counts towards a timeout or a row's seconds.
"""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath

from simstudy.core.errors import InputError
from simstudy.core.messages import ScratchUse
from simstudy.core.tasks import Outcome

_CURE = "a temporary folder, from Python's tempfile.TemporaryDirectory() or R's tempdir()"


@dataclass(eq=False)
class Turn:
    """A turn is one task's time in a worker, with the files that it overwrote and used."""

    is_alone: bool = False
    claimed: set[str] = field(default_factory=set)
    contested: set[str] = field(default_factory=set)  # claimed by another task during this one
    uses: list[ScratchUse] = field(default_factory=list)

    def spoiled(self) -> list[str]:
        """Name the files that it used and that another task may have overwritten meanwhile."""
        return sorted(self.contested.intersection(use.name for use in self.uses))


class Turns:
    """Admits the tasks of all of a run's processes on this machine, in the order of asking.

    `shared` names the scratch file for which they take turns, or is empty while they need not.
    """

    def __init__(self) -> None:
        self.shared, self._is_habit = "", False
        self._queue: list[Turn] = []  # those under way come first
        self._changed = threading.Condition()

    @contextmanager
    def taken(self, turn: Turn) -> Iterator[None]:
        """Wait until the turn may start, and let others follow when it ends."""
        with self._changed:
            self._queue.append(turn)
        try:
            with self._changed:
                self._changed.wait_for(lambda: self._may_start(turn))
            yield
        finally:
            with self._changed:
                self._queue.remove(turn)
                self._is_habit |= any(use.is_habit for use in turn.uses)
                if self._is_habit and not self.shared and (spoiled := turn.spoiled()):
                    self.shared = spoiled[0]
                self._changed.notify_all()

    def claim(self, turn: Turn, name: str) -> None:
        with self._changed:
            turn.claimed.add(name)
            for other in self._queue:
                if other is not turn and name in other.claimed:
                    other.contested.add(name)
                    turn.contested.add(name)

    def notice(self) -> str:
        return (
            f"The workers take turns, since the steps all write {self.shared} and then use it. "
            f"The study would be faster with that file in {_CURE}."
        )

    def _may_start(self, turn: Turn) -> bool:
        ahead = self._queue[: self._queue.index(turn)]
        if turn.is_alone or self.shared:
            return not ahead
        return not any(other.is_alone for other in ahead)


class SharedScratch(InputError):
    """This error says that jobs which cannot take turns may share a scratch file."""


class Unguarded:
    """Checks the outcomes of jobs that cannot take turns: those of an array, and Dask's workers."""

    def __init__(self, is_shard: bool) -> None:
        self._is_shard = is_shard
        self._first_users: dict[str, tuple[bytes, int]] = {}

    def is_exposed(self, outcome: Outcome, stream: bytes) -> bool:
        """Say whether the outcome used a scratch file that other jobs can reach.

        Raise if a second replicate has used it, since other jobs' replicates will do so too.
        """
        # A Dask worker has its own copy of the study's folder.
        uses = [
            use
            for use in outcome.scratch
            if not use.is_private and (self._is_shard or PurePath(use.name).is_absolute())
        ]
        for use in uses:
            # A name with a number may be that replicate's in every condition.
            has_a_number = re.search(r"\d", PurePath(use.name).stem)
            user = (b"" if has_a_number else stream, use.replicate)
            if self._first_users.setdefault(use.name, user) != user:
                jobs = "shards" if self._is_shard else "Dask workers"
                raise SharedScratch(
                    f"more than one replicate writes {use.name} and then uses it. The {jobs} "
                    f"cannot take turns, and would read each other's. Put that file in {_CURE}"
                )
        return bool(uses)
