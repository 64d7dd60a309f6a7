"""Define what passes between the runner and a worker, apart from the tasks themselves."""

import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simstudy.core.signature import Signature

SETUP_SUFFIX = ".simstudy-setup"
if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection
else:
    from multiprocessing.connection import Connection as PipeConnection

Channel = PipeConnection  # between a worker and its supervisor

PYTHON = ".py"  # a language is known by the suffix of its files


# A worker describes the call that it is making in a slot of shared memory, which its supervisor can
# read even after a crash. These are the positions of its numbers. CALL counts the task's calls
# from 1, and is 0 between calls. The supervisor writes the last two: the seconds for which the job
# was suspended, as by Ctrl-Z, and the STARTED of the call during which that happened.
SLOT_SIZE = 6
CALL, REPLICATE, IS_BLOCK, STARTED, SUSPENDED, SUSPENDED_CALL = range(SLOT_SIZE)
LONGEST_POLL = 0.2  # seconds between a supervisor's looks at the slot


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
    packages: dict[str, str]  # the user's own packages, each with its path from `folder`
    spelled_names: frozenset[str]  # the names of files and folders that occur in the code's strings
    spelled_suffixes: frozenset[str]  # and the suffixes in its patterns, such as "*.csv"
    seed: int
    only: frozenset[Target] | None = None  # the functions to load, if not all
    mirror: str = ""  # on a cluster: the folder that stands for the user's whole disk
    # The versions of another language and its packages, which a cluster must match.
    versions: dict[Target, dict[str, str]] = field(default_factory=dict)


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
    step: str  # its name among the timings
    where: str
    replicate: int
    seconds: float


class Printed(NamedTuple):
    """A replay sends this to print at the user's terminal, or to ask for a line from it."""

    text: str
    reads_a_line: bool


class SetupValue(NamedTuple):
    """This locates a set-up value's file, and holds the numbers in it that a report can use."""

    path: str
    digest: str
    numbers: dict[str, float | dict[str, float]]
    seconds: float
