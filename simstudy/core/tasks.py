"""Describe the work that a worker is asked for: a graph of calls, and which replicates to run."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.messages import FileRead, ScratchUse, Target
from simstudy.core.rows import HIDDEN, Rows, Status, concatenate

# Replicates in a batch, unless the data step sets `batch`. Changing it changes rows by rounding.
BLOCK = 100
DATA_INPUT, RESULT_INPUT = "data", "result"
SPARED = f"{HIDDEN}spared"  # a column that is 1 in stale rows that need not be computed again


@dataclass(frozen=True, eq=False)
class Call:
    """A call is one step with its arguments, its inputs and its random stream.

    It is made once in each replicate. All the cells that need it hold the same `Call` object.
    """

    target: Target
    kind: str  # of step: setup, data, stage, method, score, derive or measure
    name: str  # for messages
    arguments: dict[str, Any]
    stream: bytes
    supplied: tuple[str, ...]  # which of its inputs, set-ups, rng and replicate the function takes
    inputs: dict[str, "Call"] = field(default_factory=dict)  # by parameter, or else the data
    setups: dict[str, str] = field(default_factory=dict)  # the file of each value, by parameter
    relies_on: tuple[Target, ...] = ()  # the steps whose files' settings hold for it
    batch: int = 0  # replicates that it takes at once, or 0 if it is not batched
    timeout: float = math.inf
    blame: str = ""  # starts the message of a row that fails in it
    where: str = ""  # a condition that needs it, for messages

    @cached_property
    def chain(self) -> tuple["Call", ...]:
        """The calls that it needs, each after its own inputs, and then itself."""
        return (*in_order(self.inputs.values()), self)

    @cached_property
    def block(self) -> int:
        """The replicates that are computed together for it, or 0 if only the data are batched."""
        return max((call.batch for call in self.chain if call.kind != "data"), default=0)

    @cached_property
    def has_only_scalars(self) -> bool:
        """Say whether every argument is a scalar, so that a shallow copy shares nothing mutable."""
        return all(isinstance(value, int | float | str | None) for value in self.arguments.values())


def in_order(ends: Iterable[Call]) -> tuple[Call, ...]:
    """List once each call that some calls need, with every call after its inputs."""
    return tuple({call: None for end in ends for call in end.chain})


def block_start(replicate: int, size: int) -> int:
    """Return the first replicate of a replicate's block. Blocks are fixed by their numbers."""
    return replicate - (replicate - 1) % (size or 1)


class Spot(NamedTuple):
    """A spot is a call in one replicate, or in the whole block that starts there."""

    call: Call
    replicate: int
    is_block: bool


class Failure(NamedTuple):
    """A failure stands in for the value of a call that gave none, and of each call after it."""

    status: Status
    message: str
    seconds: float

    @classmethod
    def by_timeout(cls, call: Call) -> "Failure":
        """Its seconds are the limit, which tells a later run whether the limit has risen."""
        message = f"{call.blame}took more than the timeout of {call.timeout:g} s"
        return cls(Status.timeout, message, call.timeout)


class Earlier(NamedTuple):
    """This holds stale rows or values, and the calls behind them that have been edited since."""

    rows: Rows
    edited: frozenset[Call]


@dataclass(frozen=True)
class Memory:
    """A memory tells a task what earlier runs have left, and what to leave for later ones."""

    # The calls whose values get a digest, each with the most bytes that are worth the time.
    digested: Mapping[Call, float] = field(default_factory=dict)
    names: frozenset[str] = frozenset()  # that the study's own files define
    values: Mapping[Call, Rows] = field(default_factory=dict)  # so far, of each call to be stored
    stale_values: Mapping[Call, Earlier] = field(default_factory=dict)
    stale_rows: Mapping[Call, Earlier] = field(default_factory=dict)  # by their last call
    gives_values: bool = False  # for an audit: the task's rows are the values of its one end


@dataclass(frozen=True)
class Task:
    """A task asks a worker for rows of some cells that share their data.

    Each of `ends` is the last call of a cell. `wanted` has a row for each, and a column for each
    replicate from `first` on.
    """

    ends: tuple[Call, ...]
    first: int
    wanted: NDArray[np.bool_]
    seconds: float = math.inf  # after which the rest may be handed back, for others to share
    lost: Mapping[Spot, Failure] = field(default_factory=dict)  # calls that end their process
    suspect: Spot | None = None  # a call that did so once, and now has a new process to itself
    is_audited: bool = False  # each replicate goes by itself, and gets a sketch of its data
    # To test batched calls: in these, the replicates that are not wanted get another's data.
    replaced: frozenset[Call] | None = None
    memory: Memory | None = None

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        """All its calls, depth first: those that take a value follow the call that made it."""
        position = {call: index for index, call in enumerate(in_order(self.ends))}
        return in_order(sorted(self.ends, key=lambda end: [position[step] for step in end.chain]))

    @property
    def block(self) -> int:
        return max(end.block for end in self.ends)

    def timeout_at(self, spot: Spot) -> float:
        return spot.call.timeout

    def is_alone_at(self, spot: Spot) -> bool:
        """Whether whatever goes wrong in this call must be the function's own doing."""
        return spot == self.suspect

    def cut_at(self, replicate: int) -> list["Task"]:
        """Split the task into the replicates before this one and the rest, less an empty part."""
        column = max(replicate - self.first, 0)
        before = replace(self, wanted=self.wanted[:, :column])
        after = replace(self, first=self.first + column, wanted=self.wanted[:, column:])
        return [task for task in (before, after) if task.wanted.any()]

    def needing(self, spot: Spot) -> NDArray[np.bool_]:
        """Mark the wanted rows that need a call: in its replicate if any do, or else its block."""
        wanted = self.wanted & np.array([[spot.call in end.chain] for end in self.ends])
        replicates = self.first + np.arange(wanted.shape[1])
        in_replicate = wanted & (replicates == spot.replicate)
        if in_replicate.any() and not spot.is_block:
            return in_replicate
        size = max(spot.call.batch, self.block, 1)
        return wanted & ((replicates - 1) // size == (spot.replicate - 1) // size)

    def without(self, rows: Mapping[int, Rows]) -> "Task":
        """Return what is left of the task once those rows are done."""
        wanted = self.wanted.copy()
        for end, done in rows.items():
            wanted[end, done.replicate - self.first] = False
        return replace(self, wanted=wanted)


@dataclass(frozen=True)
class Errand:
    """An errand has a worker make one call that gives no rows, such as a set-up's.

    `work` is given the call and the worker's `Caller`, and returns an `Outcome`.
    """

    call: Call
    work: Callable[[Call, Any], "Outcome"]

    @property
    def calls(self) -> tuple[Call, ...]:
        return (self.call,)

    def timeout_at(self, spot: Spot) -> float:
        return spot.call.timeout

    def without(self, rows: Mapping[int, Rows]) -> "Errand":
        return self


@dataclass(frozen=True)
class Stop:
    """A stop says why the run cannot go on."""

    message: str
    replicate: int | None = None  # None where the config is at fault


class Timing(NamedTuple):
    """A timing counts the replicates that a step was called for, and the seconds that it took."""

    calls: int = 0
    seconds: float = 0.0

    @property
    def mean(self) -> float:
        return self.seconds / max(self.calls, 1)


def add_timings(total: dict[str, Timing], more: Mapping[str, Timing]) -> None:
    for name, (calls, seconds) in more.items():
        before = total.get(name, Timing())
        total[name] = Timing(before.calls + calls, before.seconds + seconds)


@dataclass
class Outcome:
    """An outcome holds what a worker has computed. A long task sends one about every second."""

    rows: dict[int, Rows] = field(default_factory=dict)  # by the position of the cell in the task
    values: dict[int, Rows] = field(default_factory=dict)  # by the call's place in `in_order(ends)`
    unstored: dict[str, str] = field(default_factory=dict)  # why, by the name of the call
    loaded: set[str] = field(default_factory=set)  # the calls that a stored value stood in for
    is_last: bool = True
    unfinished: list[Task] = field(default_factory=list)
    seconds: float = 0.0
    timings: dict[str, Timing] = field(default_factory=dict)  # by the name of the call
    reads: list[FileRead] = field(default_factory=list)
    scratch: list[ScratchUse] = field(default_factory=list)
    stop: Stop | None = None
    value: Any = None  # of an errand
    processor: str = ""
    met_os_error: bool = False

    @property
    def n_rows(self) -> int:
        return sum(map(len, self.rows.values()))

    def add(self, later: "Outcome") -> None:
        """Take in a later outcome of the same task."""
        for ours, theirs in ((self.rows, later.rows), (self.values, later.values)):
            for place, rows in theirs.items():
                ours[place] = concatenate([ours[place], rows]) if place in ours else rows
        self.unstored |= later.unstored
        self.loaded |= later.loaded
        add_timings(self.timings, later.timings)
        self.seconds += later.seconds
        self.scratch += later.scratch
        self.stop, self.value, self.processor = later.stop, later.value, later.processor
        self.met_os_error |= later.met_os_error
