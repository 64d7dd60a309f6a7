"""Inside a worker: notice the environment variables that the user's own code reads by name."""

import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from simstudy.core.environment import ENVIRONMENT
from simstudy.languages.libraries import is_library

# These only say where a job runs. An array's index is not among them, since it may seed or select.
EXEMPT = frozenset(
    (
        *("HOME", "PATH", "PWD", "OLDPWD", "SHELL", "TERM", "DISPLAY", "TMPDIR", "TMP", "TEMP"),
        *("USER", "LOGNAME", "USERNAME", "USERPROFILE", "HOST", "HOSTNAME", "COMPUTERNAME"),
        *("SCRATCH", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"),
        *("SLURM_JOB_ID", "SLURM_JOBID", "SLURM_ARRAY_JOB_ID", "SLURM_JOB_NAME", "SLURM_TMPDIR"),
        *("SLURM_JOB_NODELIST", "SLURM_NODELIST", "SLURMD_NODENAME", "SLURM_CLUSTER_NAME"),
        *("SLURM_JOB_PARTITION", "SLURM_SUBMIT_DIR", "SLURM_SUBMIT_HOST"),
        *("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"),
        *("PBS_JOBID", "PBS_O_WORKDIR", "PBS_NODEFILE", "LSB_JOBID", "JOB_ID"),
        *("NCPUS", "PBS_NUM_PPN", "NSLOTS", "LSB_DJOB_NUMPROC"),
        *ENVIRONMENT,  # which every worker gets with the same values
    )
)
# The modules behind `getenv`, `get`, `in` and `expandvars`, which ask on their caller's behalf.
_GO_BETWEENS = (__name__, "os", "collections.abc", "_collections_abc", "posixpath", "ntpath")


class Variables:
    """Calls `report` with the name of each variable that the user's Python code looks up.

    `inherited` is the environment as the worker got it, before the study could change it.
    """

    def __init__(self, report: Callable[[str, FrameType], None]) -> None:
        self.inherited = dict(os.environ)
        self._report = report
        self._set_by_study: set[str] = set()
        # A copy of the environment looks up every name too, but with the very objects that it got
        # by listing them. These are those objects.
        self._listed: dict[str | bytes, str | bytes] = {}
        self._wrap(type(os.environ))

    def is_input(self, name: str) -> bool:
        return name not in EXEMPT and name not in self._set_by_study

    def _wrap(self, environ: Any) -> None:
        get, put, delete = environ.__getitem__, environ.__setitem__, environ.__delitem__
        names = environ.__iter__

        def getting(mapping: Any, key: Any) -> Any:
            if frame := self._users_frame(key):
                self._report(_name(key), frame)
            return get(mapping, key)

        def putting(mapping: Any, key: Any, value: Any) -> None:
            put(mapping, key, value)
            if self._users_frame(key):
                self._set_by_study.add(_name(key))

        def deleting(mapping: Any, key: Any) -> None:
            delete(mapping, key)
            if self._users_frame(key):
                self._set_by_study.add(_name(key))

        def listing(mapping: Any) -> Iterator[str | bytes]:
            return map(self._as_listed, names(mapping))

        environ.__getitem__, environ.__setitem__, environ.__delitem__ = getting, putting, deleting
        environ.__iter__ = listing

    def _as_listed(self, key: Any) -> str | bytes:
        """Give a name as an object that no literal in the user's code can be."""
        if key not in self._listed:
            shared = sys.intern(key) if isinstance(key, str) else key
            # Joining makes a new object even of one letter, of which Python keeps a single copy.
            self._listed[shared] = key[:0].join([key, key[:0]])
        return self._listed[key]

    def _users_frame(self, key: Any) -> FrameType | None:
        """Find the code that names a variable. A library's code, or a copy, gives None."""
        if not isinstance(key, str | bytes) or self._listed.get(key) is key:
            return None
        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__") in _GO_BETWEENS:
            frame = frame.f_back
        file = frame.f_code.co_filename
        return None if file.startswith("<frozen") or is_library(file) else frame


def _name(key: str | bytes) -> str:
    name = os.fsdecode(key)
    return name.upper() if sys.platform == "win32" else name
