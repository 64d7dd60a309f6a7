"""Notice a worker's scratch files, such as the `input.txt` that a step writes for a program.

A scratch file is one that a call empties, and that is then read, or followed by a subprocess, in
the same replicate. `pool/turns.py` acts on what is found here.
"""

import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable

from simstudy.core.messages import Channel, Claim, ScratchUse


class ScratchFiles:
    """Tells the supervisor of each file that a task overwrites or removes, and of scratch files.

    `replicate` gives the number of the replicate under way, or None outside the study's calls.
    """

    def __init__(self, connection: Channel) -> None:
        self.replicate: Callable[[], int | None] = lambda: None
        self._connection, self._main = connection, (os.getpid(), threading.get_ident())
        self._claimed: set[str] = set()
        self._emptied: dict[int | None, set[str]] = defaultdict(set)  # and not yet used
        self._n_tasks = 0
        self._first_use: tuple[int, int] | None = None  # a task's count, and a replicate

    def end_task(self) -> None:
        self._claimed.clear()
        self._emptied.clear()
        self._n_tasks += 1

    def has_unused(self) -> bool:
        """Whether this replicate has emptied a file that it has yet to use."""
        return bool(self._emptied.get(self.replicate()))

    def emptying(self, name: str) -> None:
        if (replicate := self.replicate()) is not None:
            self._claim(name)
            self._emptied[replicate].add(name)

    def removing(self, name: str) -> None:
        if (replicate := self.replicate()) is not None:
            self._claim(name)
            self._emptied[replicate].discard(name)

    def using(self, name: str = "") -> None:
        """Hear that a file is read. With no name, a subprocess starts, which may read any."""
        if (replicate := self.replicate()) is None:
            return
        emptied = self._emptied[replicate]
        for used in sorted(emptied & {name} if name else emptied):
            emptied.remove(used)
            self._first_use = self._first_use or (self._n_tasks, replicate)
            is_habit = self._first_use != (self._n_tasks, replicate)
            self._connection.send(ScratchUse(used, replicate, is_habit, _has_our_process_id(used)))

    def _claim(self, name: str) -> None:
        """Touch no file until the supervisor knows, or it could accept a row that this spoils."""
        if name not in self._claimed:
            self._claimed.add(name)
            # Another thread, or a fork, could take a message that is meant for the main one.
            waits = (os.getpid(), threading.get_ident()) == self._main
            self._connection.send(Claim(name, waits))
            if waits:
                self._connection.recv()


def _has_our_process_id(name: str) -> bool:
    """Whether a number in the name is the id of this process, or of one that it started."""
    numbers = set(map(int, re.findall(r"[1-9]\d{2,}", name)))
    if not numbers or os.getpid() in numbers:
        return bool(numbers)
    import psutil  # few studies come this far

    return any(child.pid in numbers for child in psutil.Process().children(recursive=True))
