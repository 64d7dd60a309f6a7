"""Notice the steps that may hand more than their value to the steps after them."""

import os
from collections.abc import Iterable

from simstudy.core.tasks import Call


class Effects:
    """Names the steps that have left a file behind in this process, or started a program.

    A program may have written a file out of our sight.
    """

    def __init__(self) -> None:
        self.writers: set[str] = set()
        self._written: list[tuple[str, str]] = []  # steps and paths

    def writing(self, step: str, path: str) -> None:
        self._written.append((step, path))

    def settle(self) -> None:
        """Look at the files written lately. One that is gone again can reach no other step."""
        while self._written:
            step, path = self._written.pop()
            if os.path.isfile(path):  # noqa: PTH113
                self.writers.add(step)

    def wrote(self, calls: Iterable[Call]) -> bool:
        return bool(self.writers) and any(call.name in self.writers for call in calls)
