"""Inside a worker: notice the files and the environment variables that the user's code uses."""

import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from importlib.util import source_from_cache
from inspect import isbuiltin
from itertools import takewhile
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import platformdirs

from simstudy.core.messages import PYTHON, SETUP_SUFFIX, FileRead, FileWritten, Job
from simstudy.inputs import names as inputs
from simstudy.inputs.variables import Variables
from simstudy.languages.foreign import (
    EMPTIES,
    LEFT,
    LISTED,
    LOOKED_UP,
    RAN,
    READ,
    REMOVES,
    SOUGHT,
    WROTE,
)
from simstudy.languages.libraries import is_library, prefixes
from simstudy.languages.modules import relative_name
from simstudy.languages.table import LANGUAGES
from simstudy.store.files import digest
from simstudy.worker.effects import Effects
from simstudy.worker.scratch import ScratchFiles

_WRITING = os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_EXCL
_ACTIONS = {
    **dict.fromkeys(("open", "sqlite3.connect", "ctypes.dlopen", "import", READ), READ),
    **dict.fromkeys(("os.listdir", "os.scandir", LISTED), LISTED),
    **dict.fromkeys(("os.rename", "os.remove", "os.mkdir", WROTE, EMPTIES, REMOVES), WROTE),
    **dict.fromkeys(("tempfile.mkstemp", "tempfile.mkdtemp"), "temporary"),
    SOUGHT: SOUGHT,
}
_SUBPROCESSES = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork", RAN)
# Of the modules that write a file for their own ends: to import, to keep a cache, or as a lock.
_KEEPER = re.compile(r"importlib\._bootstrap|cach|_store_backends|filelock|portalocker")
_SYSTEM_FOLDERS = ("bin", "sbin", "etc", "include", "lib", "lib64", "libexec", "run", "share")
_WRITER = re.compile(r"write|save|sink|\bto_", re.IGNORECASE)


class _Asker(NamedTuple):
    """Describes the code that touched a file."""

    files: tuple[str, ...]  # the user's own on the stack
    is_library: bool = False
    is_importer: bool = False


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
        self._digests: dict[str, str | None] = {}
        self._reported: set[tuple[str, str, tuple[str, ...]]] = set()
        self._written: set[str] = set()
        self._temporary = {job.scratch, os.path.realpath(job.scratch)}
        self._listings: dict[Path, list[str]] = {}  # as they were when first listed
        self._unused: dict[Path, tuple[str, _Asker]] = {}  # listings that nothing was opened from
        self._standard = prefixes(sysconfig.get_path("stdlib"))
        tops = ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)
        self._system = prefixes(
            *(Path(top, name) for top in tops for name in _SYSTEM_FOLDERS),
            *filter(None, [platformdirs.user_cache_dir(), os.environ.get("NUMBA_CACHE_DIR")]),
        )
        self._is_busy = False
        is_library("")  # its first call reads files itself
        self._variables = Variables(self._looked_up_in_python)
        self._lookups: set[tuple[str, str, CodeType]] = set()
        sys.addaudithook(self._hear)
        _announce_more_events()

    def end_task(self) -> None:
        """Report as inputs the folders that were listed, but in which nothing was opened.

        Code that lists a folder and opens nothing in it may depend on any of its names.
        """
        with self._busy():
            for folder, (step, asker) in self._unused.items():
                self._count_listing(folder, inputs.ALL, asker, step)
            self._unused.clear()
            self.effects.settle()

    @contextmanager
    def _busy(self) -> Iterator[None]:
        """Ignore events for a while, so that the watcher does not watch itself."""
        self._is_busy = True
        try:
            yield
        finally:
            self._is_busy = False

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == LOOKED_UP:
            self._looked_up(arguments[0], _Asker(arguments[1:]))
        if event == LEFT:
            self.effects.writers.add(self.step())
        if event in _SUBPROCESSES and self.step() and not _is_by_a_keeper():
            self.effects.writers.add(self.step())
            self._scratch.using()
        if event not in _ACTIONS or self._is_busy:
            return
        action, given = _ACTIONS[event], arguments[event in ("import", "os.rename")]
        given = "." if given is None and action == LISTED else given
        if not isinstance(given, str | bytes | os.PathLike):
            return
        with self._busy():
            path = _whole_path(event, os.fsdecode(given))
            if event == "ctypes.dlopen" and not os.path.exists(path):  # noqa: PTH110
                return  # the system finds a library such as "libc.so.6" in its own folders
            if action == "temporary":
                self._temporary |= {path, os.path.realpath(path)}
            if _overwrites(event, arguments) and self._is_for_the_study(path):
                self.effects.writing(self.step(), path)
            if self._is_never_data(path):
                return
            self._hear_of_scratch(event, arguments, path)
            if path in self._written and action != LISTED:
                return
            if action == WROTE or (event == "open" and arguments[2] & _WRITING):
                if not os.path.isdir(path):  # noqa: PTH112 - making it again changes nothing
                    self._written.add(path)
                    self._report(FileWritten(self._name(path)))
            elif event != "open" or not os.path.isdir(path):  # noqa: PTH112
                foreign_file = arguments[1:] if event == action else ()
                asker = _Asker(foreign_file) if foreign_file else self._asker()
                if not (asker.is_library and self._is_a_librarys_own(path)):
                    handlers = {READ: self._opened, SOUGHT: self._sought, LISTED: self._listed}
                    handlers[action](Path(path), asker)

    def _hear_of_scratch(self, event: str, arguments: tuple[Any, ...], path: str) -> None:
        scratch, flags = self._scratch, arguments[2] if event == "open" else 0
        if event == EMPTIES or flags & os.O_TRUNC:
            if not path.endswith(".lock") and self._is_for_the_study(path):
                scratch.emptying(self._name(path))
        elif event in (REMOVES, "os.remove", "os.rename"):
            is_by_path = event == REMOVES or arguments[-1] == -1  # and not by a folder's descriptor
            if is_by_path and self._is_for_the_study(path):
                scratch.removing(self._name(path))
                if event == "os.rename":
                    scratch.removing(self._name(_whole_path(event, os.fsdecode(arguments[0]))))
        elif _ACTIONS[event] == READ and not flags & _WRITING and scratch.has_unused():
            scratch.using(self._name(path))

    def _is_for_the_study(self, path: str) -> bool:
        """Whether a call writes a file because the study asked, and not for a library's ends."""
        if self._scratch.replicate() is None or _is_by_a_keeper():
            return False
        return not (self._is_a_librarys_own(path) and self._asker().is_library)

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

    def _asker(self) -> _Asker:
        stack = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())]
        stack = [file for file in stack if file != __file__ and "contextlib" not in file]
        is_standard = [
            file.startswith("<frozen")
            or (file.startswith(self._standard) and "-packages" not in file)
            for file in stack
        ]
        depth = is_standard.index(False) if False in is_standard else len(stack) - 1
        own = [file for file in stack if not file.startswith("<") and not is_library(file)]
        return _Asker(
            tuple(dict.fromkeys(relative_name(file, self._folder) for file in own)),
            is_library(stack[depth]),
            any("importlib" in file for file in stack[:depth]),
        )

    def _looked_up_in_python(self, variable: str, frame: FrameType) -> None:
        if (lookup := (variable, self.step(), frame.f_code)) not in self._lookups:
            self._lookups.add(lookup)  # which spares a lookup in a loop the walk up the stack
            with self._busy():
                self._looked_up(variable, self._asker())

    def _looked_up(self, variable: str, asker: _Asker) -> None:
        if self._variables.is_input(variable):
            name = inputs.joined(inputs.VARIABLE, variable)
            self._digests[name] = inputs.variable_digest(name, self._variables.inherited)
            self._count(name, asker)

    def _opened(self, path: Path, asker: _Asker) -> None:
        if path.exists() and not (path.is_file() or path.is_dir()):  # a pipe can be read only once
            return
        # A module is imported once, whichever steps then use it.
        is_module = asker.is_importer or path.suffix == PYTHON
        if not self._is_fingerprinted(path, asker):
            self._count(self._name(path), _Asker(()) if is_module else asker)
        if not is_module:
            self._count_listings_around(path, asker)

    def _is_fingerprinted(self, path: Path, asker: _Asker) -> bool:
        """Whether another language opens its step's own code, which counts by its definitions.

        It reads the disk, so code that was edited since the run began must stop the run.
        """
        name, language = relative_name(path, self._folder), LANGUAGES.get(path.suffix.lower())
        loaded = [files for files in self._job.files_of.values() if files[:1] == asker.files]
        if not language or not any(
            name in files and not files[0].endswith(PYTHON) for files in loaded
        ):
            return False
        expected = digest(language.part("essence")(self._job.files[name]))
        self._digests[self._name(path)] = expected
        return inputs.input_digest(self._folder, name) == expected

    def _sought(self, path: Path, asker: _Asker) -> None:
        is_present = os.path.exists(path)  # noqa: PTH110
        is_listed = is_present and path.parent in self._listings  # as in filter(isfile, names)
        is_spelled = path.name in self._job.spelled_names
        is_missed = not is_present and path.is_relative_to(self._folder.parent)
        if asker.is_importer or is_listed or self._folder.is_relative_to(path):
            return
        if is_spelled or is_missed or not asker.is_library:
            self._count(inputs.joined(inputs.PRESENCE, self._name(path)), asker)

    def _listed(self, folder: Path, asker: _Asker) -> None:
        inside = [one for one in (folder, *folder.parents) if not self._folder.is_relative_to(one)]
        if asker.is_importer or any(map(inputs.is_not_data, inside)):
            return
        self._listings.setdefault(folder, inputs.entries(folder))
        suffixes = () if asker.is_library else self._job.spelled_suffixes
        if not asker.is_library and not (suffixes and folder == self._folder):
            self._unused.setdefault(folder, (self.step(), asker))
        for suffix in suffixes:
            self._count_listing(folder, f"*{suffix}", asker, self.step())
        self._count_listings_around(folder, asker)

    def _count_listings_around(self, path: Path, asker: _Asker) -> None:
        """A folder's listing counts for the kinds of entry that are then opened."""
        for entry in (path, *path.parents):
            if entry.parent in self._listings and entry != entry.parent:
                self._unused.pop(entry.parent, None)
                kind = inputs.kind_of(entry.name + "/" * entry.is_dir())
                self._count_listing(entry.parent, kind, asker, self.step())

    def _count_listing(self, folder: Path, kind: str, asker: _Asker, step: str) -> None:
        name = inputs.joined(inputs.LISTING, self._name(folder), kind)
        if name not in self._digests:
            self._digests[name] = inputs.listing_digest(self._listings[folder], kind)
        self._count(name, asker, step)

    def _count(self, name: str, asker: _Asker, step: str = "") -> None:
        if (reading := (name, step or self.step(), asker.files)) not in self._reported:
            self._reported.add(reading)
            if name not in self._digests:
                self._digests[name] = inputs.input_digest(self._folder, name)
            in_passing = asker.is_library and name.startswith(inputs.PRESENCE)
            self._report(FileRead(name, self._digests[name], *reading[1:], in_passing))

    def _name(self, path: str | Path) -> str:
        return inputs.input_name(path, self._folder, self._job.mirror)


def _overwrites(event: str, arguments: tuple[Any, ...]) -> bool:
    """Whether an event may change a file other than by appending. R renames by `REMOVES`."""
    if event == "open":
        return bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)) and not arguments[2] & os.O_APPEND
    return event in (EMPTIES, REMOVES, "os.rename")


def _is_by_a_keeper() -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(
        _KEEPER.search(frame.f_globals.get("__name__") or "")
        and (is_library(file := frame.f_code.co_filename) or file.startswith("<frozen"))
        for frame in frames
    )


def _whole_path(event: str, given: str) -> str:
    if event == "sqlite3.connect" and given.startswith("file:"):
        given = unquote(urlsplit(given).path)
    if event == "open" and given.endswith(".pyc"):  # Python then does not open the source
        with suppress(ValueError):
            given = source_from_cache(given)
    return os.path.abspath(given)  # noqa: PTH100 - keeps symlinks


def _announce_more_events() -> None:
    """Wrap some functions so that they raise audit events for the watcher.

    Python raises no event when code asks whether a file exists, or hands a path to Arrow.
    """

    def announcing(original: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(original)
        def function(*arguments: Any, **options: Any) -> Any:
            if options.get("dir_fd") is None:
                sys.audit(SOUGHT, arguments[0] if arguments else options.get("path"))
            return original(*arguments, **options)

        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            able.update([function] if original in able else [])
        return function

    for name in ("stat", "lstat", "access"):
        setattr(os, name, announcing(getattr(os, name)))
    for name in ("exists", "lexists", "isfile", "isdir", "islink"):
        if isbuiltin(asks := getattr(os.path, name)):  # as on Windows, where it skips `os.stat`
            setattr(os.path, name, announcing(asks))
    expand = os.path.expanduser

    @wraps(expand)
    def expanduser(path: Any) -> Any:
        """pandas, pyarrow and polars call this on each path for their compiled code."""
        expanded, caller = expand(path), sys._getframe(1)
        library = caller.f_globals.get("__name__", "")
        if library.startswith(("pandas", "pyarrow", "polars")):
            codes = (frame.f_code for frame, _ in traceback.walk_stack(caller))
            in_libraries = takewhile(lambda code: is_library(code.co_filename), codes)
            calls = " ".join(code.co_qualname for code in in_libraries)
            if _WRITER.search(calls):
                # pandas goes on to open the file in Python, which shows whether it appends.
                sys.audit(WROTE if library.startswith("pandas") else EMPTIES, expanded)
            elif "read" in calls or os.path.exists(expanded):  # noqa: PTH110
                sys.audit(READ, expanded)
        return expanded

    os.path.expanduser = expanduser
