"""These are the messages that pass between the runner and its workers."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.rows import Rows
from simstudy.core.signature import Signature

# Replicates in a batch, unless the data step sets `batch`. Changing it changes rows by rounding.
BLOCK = 100
SETUP_SUFFIX = ".simstudy-setup"
PYTHON = ".py"  # a language is known by the suffix of its files


class Phase(IntEnum):
    """A phase says which kind of function a worker is calling. `block` is a batched method."""

    idle = 0
    data = 1
    method = 2
    score = 3
    block = 4


# A worker keeps the first four numbers in shared memory, where they outlive its crash or kill.
# Its supervisor adds the seconds for which the job was suspended, and when that call had started.
PHASE, REPLICATE, METHOD, STARTED, SUSPENDED, SUSPENDED_CALL = range(SLOT_SIZE := 6)
LONGEST_POLL = 0.2  # seconds between a supervisor's looks at them


class Target(NamedTuple):
    """A target locates the function that `use` names.

    `root` is the folder of a local module, and None for a library's. A function that was given as
    an object has no module.
    """

    root: str | None
    module: str
    function: str
    language: str = PYTHON

    def __str__(self) -> str:
        return f"{self.module}:{self.function}" if self.module else self.function


@dataclass(frozen=True)
class Job:
    """A job carries the user's code, and is sent once to each worker.

    Paths are strings, to suit any operating system.
    """

    folder: str
    scratch: str  # a folder that the run's workers share, made when it is first needed
    files: dict[str, bytes]
    files_of: dict[Target, tuple[str, ...]]  # each function, with the files that it loads
    pickled: bytes
    library_settings: dict[str, dict[str, Any]]
    imports: frozenset[str]  # modules that are taken for libraries, and may be the user's packages
    named_inputs: frozenset[str]  # the files under `inputs`, and those that the code spells
    packages: dict[str, str]  # those that are, each with its path from `folder`
    spelled_names: frozenset[str]
    spelled_suffixes: frozenset[str]
    seed: int
    timeout: float | None
    only: frozenset[Target] | None = None  # the functions to load, if not all
    mirror: str = ""  # on a cluster: the folder that stands for the user's whole disk
    versions: dict[Target, dict[str, str]] = field(
        default_factory=dict
    )  # that a cluster must match


@dataclass
class Loaded:
    """A worker replies with this once it has tried to import a job's functions."""

    signatures: dict[Target, Signature] = field(default_factory=dict)
    problems: dict[Target, str] = field(default_factory=dict)
    versions: dict[Target, dict[str, str]] = field(default_factory=dict)  # of another language
    packages: dict[str, str] = field(default_factory=dict)  # as in `Job`


class FileRead(NamedTuple):
    """A worker reports with this that the user's code has read a file.

    It is sent at once, since the function that opened the file may never return.
    """

    name: str
    digest: str | None
    step: str  # the name of the call, or nothing on import
    files: tuple[str, ...]  # the user's files whose code read it
    is_in_passing: bool  # a library asked for it, as it may before it writes the file


class FileWritten(NamedTuple):
    """A worker reports with this that the user's code has written a file."""

    name: str


class Claim(NamedTuple):
    """A worker reports with this that a call is about to overwrite or remove a file."""

    name: str
    waits: bool  # for an answer, before it does so


class ScratchUse(NamedTuple):
    """A worker reports with this that a replicate uses a file that it has overwritten."""

    name: str
    replicate: int
    is_habit: bool  # an earlier replicate in this process had a scratch file too
    is_private: bool  # the name has the id of the process


class CallInProgress(NamedTuple):
    """This says which call a worker is making, and how long it has taken so far."""

    name: str
    condition: int
    replicate: int
    seconds: float


@dataclass(frozen=True)
class Call:
    """A call says how to run one function under one condition, and on which random stream."""

    target: Target
    name: str  # for messages
    arguments: dict[str, Any]
    stream: bytes
    # Which of rng, data, result, setup, replicate and replicates the function takes.
    supplied: tuple[str, ...]
    relies_on: tuple[Target, ...] = ()  # the steps whose files may affect it, and itself
    batch: int = 0  # replicates that a data function draws at once, if it draws more than one

    @cached_property
    def has_only_scalars(self) -> bool:
        """Say whether every argument is a scalar, so that a shallow copy shares nothing mutable."""
        return all(isinstance(one, int | float | str | None) for one in self.arguments.values())


@dataclass(frozen=True)
class Task:
    """A task asks a worker for rows from consecutive replicates of one condition.

    `wanted` marks them, with a row for each method and a column for each replicate from `first` on.
    """

    condition: int
    data: Call
    methods: tuple[Call, ...]
    score: Call | None
    first: int
    wanted: NDArray[np.bool_]
    block: int = 0  # replicates that the methods take at once, or 0 if they are not batched
    setup: str = ""  # the file of the set-up value, if a step takes it
    alone: bool = False  # in a new process, so that whatever fails is the function's own doing
    audited: bool = False  # every row gets a sketch of its data
    pause: float = 0.0  # seconds to wait first
    replayed: bool = False  # its one row comes back with the data and the method's result
    probe: bool = False  # only find out whether the data function draws
    # To test a batched method: for each place in its block, the place whose data it gets.
    members: NDArray[np.int64] | None = None

    def only(self, method: int, replicate: int) -> "Task":
        """Narrow the task to one method on one replicate, or on the block that starts there."""
        wanted = np.zeros((len(self.methods), self.block or 1), bool)
        part = self.wanted[method, replicate - self.first :][: wanted.shape[1]]
        wanted[method, : len(part)] = part
        return replace(self, first=replicate, wanted=wanted)

    def around(self, method: int, replicate: int) -> list["Task"]:
        """Return the work that `only` leaves out, as tasks up to that point and after it."""
        start = replicate - self.first
        end, wanted = start + (self.block or 1), self.wanted.copy()
        wanted[method, start:end] = False
        before = replace(self, wanted=wanted[:, :end])
        after = replace(self, first=self.first + end, wanted=wanted[:, end:])
        return [task for task in (before, after) if task.wanted.any()]


@dataclass(frozen=True)
class SetupTask:
    """This task asks a worker to compute one set-up value and write it to a file."""

    call: Call
    folder: str  # for the value's file
    needed: frozenset[str]  # names of vectors to return among the numbers, however long
    floats_folder: str = ""  # where to write its floats, to compare them with another node's


@dataclass(frozen=True)
class FrameTask:
    """This task asks a worker to run `derive` or a user's measure on stored rows.

    `rows` is the file of all rows for `derive`, or one cell's columns for a measure.
    """

    call: Call
    rows: str | dict[str, Any]
    replicates: int = 0  # the numbers up to which a measure's bootstrap draws


class SetupValue(NamedTuple):
    """This locates a set-up value's file, and holds the numbers in it that a report can use."""

    path: str
    digest: str
    numbers: dict[str, float | dict[str, float]]


@dataclass(frozen=True)
class Stop:
    """A stop says why the run cannot go on."""

    message: str
    replicate: int | None = None  # None where the config is at fault


@dataclass
class Outcome:
    """An outcome is a worker's reply to a task: what it computed, and what it left unfinished."""

    rows: dict[int, Rows] = field(default_factory=dict)  # by the method's index in the task
    unfinished: list[Task] = field(default_factory=list)
    seconds: float = 0.0
    reads: list[FileRead] = field(default_factory=list)
    scratch: list[ScratchUse] = field(default_factory=list)
    stop: Stop | None = None
    value: Any = None  # of a task that gives no rows
    processor: str = ""
    met_os_error: bool = False
    data_drawn: bool = False  # the answer to a probe
    seconds_by_phase: dict[Phase, float] = field(default_factory=dict)
