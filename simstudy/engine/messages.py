"""What passes between the runner and its workers."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.config.document import Place
from simstudy.engine.sources import Target
from simstudy.store.rows import Rows

BLOCK = 100  # replicates in a batch; changing it would change batched results by rounding


class Phase(IntEnum):
    idle = 0
    data = 1
    method = 2
    score = 3
    block = 4


# A worker keeps these four numbers in shared memory, where they outlive its crash or kill.
PHASE, REPLICATE, METHOD, STARTED = range(4)


@dataclass(frozen=True)
class Job:
    """The user's code, sent once to each worker."""

    folder: Path
    files: dict[str, bytes]
    targets: dict[Place, Target]
    inputs: tuple[str, ...]  # files to watch although the watcher may not see them opened
    seed: int
    timeout: float | None


@dataclass(frozen=True)
class Call:
    """One function under one condition."""

    place: Place
    arguments: dict[str, Any]
    stream: bytes
    supplied: tuple[str, ...]  # those of rng, data and result that it takes


@dataclass(frozen=True)
class Task:
    """Consecutive replicates of one condition. `wanted` has a row for each method."""

    data: Call
    methods: tuple[Call, ...]
    score: Call | None
    first: int
    wanted: NDArray[np.bool_]
    block: int = 0  # replicates that the methods take at once, or 0 if they are not batched

    def only(self, method: int, replicate: int) -> "Task":
        """That method alone on that replicate, or on the block which starts there."""
        wanted = np.zeros((len(self.methods), self.block or 1), bool)
        part = self.wanted[method, replicate - self.first :][: wanted.shape[1]]
        wanted[method, : len(part)] = part
        return replace(self, first=replicate, wanted=wanted)

    def around(self, method: int, replicate: int) -> list["Task"]:
        """What `only` leaves: the work up to that point, and the work after it."""
        start = replicate - self.first
        end, wanted = start + (self.block or 1), self.wanted.copy()
        wanted[method, start:end] = False
        before = replace(self, wanted=wanted[:, :end])
        after = replace(self, first=self.first + end, wanted=wanted[:, end:])
        return [task for task in (before, after) if task.wanted.any()]


@dataclass(frozen=True)
class Stop:
    """Why the run cannot go on."""

    message: str
    replicate: int | None = None  # None where the config is at fault


@dataclass
class Outcome:
    rows: dict[int, Rows] = field(default_factory=dict)  # by the method's index in the task
    unfinished: list[Task] = field(default_factory=list)
    seconds: float = 0.0
    inputs: dict[str, str | None] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    stop: Stop | None = None
    seconds_by_phase: dict[Phase, float] = field(default_factory=dict)
