"""Inside a worker: notice the files and the environment variables that the user's code uses.

Python raises an audit event whenever a file is opened, and `events.py` says what each event means.
The watcher drops those of Python and its libraries, and tells three others of the rest: `Reads`
finds the inputs, `Effects` the steps that leave files, and `ScratchFiles` those that workers share.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import platformdirs

from simstudy.core.messages import PYTHON, SETUP_SUFFIX, FileRead, FileWritten, Job
from simstudy.inputs.variables import Variables
from simstudy.languages.foreign import (
    EMPTIES,
    LEFT,
    LISTED,
    LOOKED_UP,
    READ,
    REMOVES,
    SOUGHT,
    WROTE,
)
from simstudy.languages.libraries import is_library, prefixes
from simstudy.worker import events
from simstudy.worker.askers import Asker, asker_now, is_by_a_keeper
from simstudy.worker.effects import Effects
from simstudy.worker.events import ACTIONS, SUBPROCESSES, WRITING
from simstudy.worker.reads import Reads
from simstudy.worker.scratch import ScratchFiles

_SYSTEM_FOLDERS = ("bin", "sbin", "etc", "include", "lib", "lib64", "libexec", "run", "share")


class Watcher:
    """Reports the files that a worker touches, by listening to Python's audit events.

    It watches the whole process, since a file read once may serve every later replicate.
    """

    def __init__(
        self, job: Job, report: Callable[[FileRead | FileWritten], None], scratch: ScratchFiles
    ) -> None:
        self._scratch, self.effects = scratch, Effects()
        self._job, self._folder, self._report = job, Path(job.folder), report
        self.step: Callable[[], str] = lambda: ""  # the name of the call under way
        self._source = {
            os.path.normpath(self._folder / name) for name in job.files if name.endswith(PYTHON)
        }
        self._written: set[str] = set()
        self._temporary = {job.scratch, os.path.realpath(job.scratch)}
        tops = ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)
        self._system = prefixes(
            *(Path(top, name) for top in tops for name in _SYSTEM_FOLDERS),
            *filter(None, [platformdirs.user_cache_dir(), os.environ.get("NUMBA_CACHE_DIR")]),
        )
        self._is_busy = False
        is_library("")  # its first call reads files itself
        self._reads = Reads(job, report, lambda: self.step(), Variables(self._looked_up_in_python))
        self._lookups: set[tuple[str, str, CodeType]] = set()
        sys.addaudithook(self._hear)
        events.announce_more_events()

    def end_task(self) -> None:
        """Report what can be told only once a task's calls are over."""
        with self.looking_away():
            self._reads.end_task()
            self.effects.settle()

    @contextmanager
    def looking_away(self) -> Iterator[None]:
        """Ignore events for a while, since the files that simstudy itself touches are no inputs."""
        self._is_busy = True
        try:
            yield
        finally:
            self._is_busy = False

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == LOOKED_UP:
            self._reads.looked_up(arguments[0], Asker(arguments[1:]))
        if event == LEFT:
            self.effects.writers.add(self.step())
        if event in SUBPROCESSES and self.step() and not is_by_a_keeper():
            self.effects.writers.add(self.step())
            self._scratch.using()
        if event not in ACTIONS or self._is_busy:
            return
        given = events.given_path(event, arguments)
        if isinstance(given, str | bytes | os.PathLike):
            with self.looking_away():
                self._hear_of_file(event, arguments, events.whole_path(event, os.fsdecode(given)))

    def _hear_of_file(self, event: str, arguments: tuple[Any, ...], path: str) -> None:
        action, reads = ACTIONS[event], self._reads
        if event == "ctypes.dlopen" and not os.path.exists(path):  # noqa: PTH110
            return  # the system finds a library such as "libc.so.6" in its own folders
        if action == events.TEMPORARY:
            self._temporary |= {path, os.path.realpath(path)}
        if events.overwrites(event, arguments) and self._is_for_the_study(path):
            self.effects.writing(self.step(), path)
        if self._is_never_data(path):
            return
        self._hear_of_scratch(event, arguments, path)
        if path in self._written and action != LISTED:
            return
        if action == WROTE or events.flags_of(event, arguments) & WRITING:
            if not os.path.isdir(path):  # noqa: PTH112 - making it again changes nothing
                self._written.add(path)
                self._report(FileWritten(reads.name(path)))
        elif event != "open" or not os.path.isdir(path):  # noqa: PTH112
            # An event from another language also names the study's file that caused it.
            foreign_file = arguments[1:] if event == action else ()
            asker = Asker(foreign_file) if foreign_file else asker_now(self._folder)
            if not (asker.is_library and self._is_a_librarys_own(path)):
                handlers = {READ: reads.opened, SOUGHT: reads.sought, LISTED: reads.listed}
                handlers[action](Path(path), asker)

    def _hear_of_scratch(self, event: str, arguments: tuple[Any, ...], path: str) -> None:
        scratch, name_of, flags = self._scratch, self._reads.name, events.flags_of(event, arguments)
        if event == EMPTIES or flags & os.O_TRUNC:
            if not path.endswith(".lock") and self._is_for_the_study(path):
                scratch.emptying(name_of(path))
        elif event in (REMOVES, "os.remove", "os.rename"):
            is_by_path = event == REMOVES or arguments[-1] == -1  # and not by a folder's descriptor
            if is_by_path and self._is_for_the_study(path):
                scratch.removing(name_of(path))
                if event == "os.rename":
                    scratch.removing(name_of(events.whole_path(event, os.fsdecode(arguments[0]))))
        elif ACTIONS[event] == READ and not flags & WRITING and scratch.has_unused():
            scratch.using(name_of(path))

    def _is_for_the_study(self, path: str) -> bool:
        """Whether a call writes a file because the study asked, and not for a library's ends."""
        if self._scratch.replicate() is None or is_by_a_keeper():
            return False
        return not (self._is_a_librarys_own(path) and asker_now(self._folder).is_library)

    def _is_never_data(self, path: str) -> bool:
        return (
            path in self._source
            or is_library(path + os.sep)
            or path.startswith(("/dev/", "/proc/", "/sys/"))
            or path.endswith(SETUP_SUFFIX)
            or "__pycache__" in path
            or not self._temporary.isdisjoint([path, *map(str, Path(path).parents)])
        )

    def _is_a_librarys_own(self, path: str) -> bool:
        """Whether a file seems to be a library's settings or cache: in a system or hidden path."""
        if Path(path).name in self._job.spelled_names:
            return False
        hidden = {part for part in Path(path).parts if part.startswith(".")}
        is_system = (path + os.sep).startswith(self._system)
        return (is_system and not Path(path).is_relative_to(self._folder)) or bool(
            hidden - self._job.spelled_names - set(self._folder.parts)
        )

    def _looked_up_in_python(self, variable: str, frame: FrameType) -> None:
        lookup = variable, self.step(), frame.f_code
        if lookup not in self._lookups:
            self._lookups.add(lookup)  # which spares a lookup in a loop the walk up the stack
            with self.looking_away():
                self._reads.looked_up(variable, asker_now(self._folder))
