"""Notice which files the user's code reads, so that a change to one makes its rows stale."""

import os
import stat
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatch
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import platformdirs

from simstudy.engine.languages.foreign import READ, WROTE
from simstudy.engine.staleness.inputs import input_digest, input_name
from simstudy.engine.staleness.libraries import is_library, prefixes
from simstudy.engine.tasks import SETUP_SUFFIX, FileRead

Stack = tuple[tuple[str, int], ...]

_WRITING = os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_EXCL
_PATH_TYPES = (str, bytes, os.PathLike)
_EVENTS = frozenset(
    {
        *("open", "sqlite3.connect", "os.listdir", "os.scandir", "os.rename"),
        *("glob.glob", "pathlib.Path.glob"),
        *("tempfile.mkstemp", "tempfile.mkdtemp", READ, WROTE),
    }
)


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Watcher:
    """Watches a whole process, since a file read once may serve every later replicate."""

    def __init__(self, folder: Path, report: Callable[[FileRead], None]) -> None:
        self._folder, self._report = folder, report
        self._seen: dict[str, tuple[tuple[int, ...] | None, str | None]] = {}
        self.step: Callable[[], str] = lambda: ""  # the name of the call under way
        self._reported: set[tuple[str, str]] = set()  # paths, with the step that read each
        self._written: set[str] = set()
        self._patterns: set[str] = set()
        self._scratch: set[str] = set()
        self._system = prefixes("/dev", "/proc", "/sys", platformdirs.user_cache_dir())
        self._system += prefixes(*filter(None, [os.environ.get("NUMBA_CACHE_DIR")]))
        self._busy = False
        is_library("")  # its first call reads files itself
        sys.addaudithook(self._hear)

    def changed(self) -> list[str]:
        """The files whose content is no longer what it was when they were first read."""
        self._busy = True
        changed = [
            self._name(path)
            for path, (stamp, known) in self._seen.items()
            if _stamp(path) != stamp and input_digest(self._folder, self._name(path)) != known
        ]
        self._busy = False
        return changed

    def include(self, name: str) -> None:
        self._busy = True
        self._read(os.path.normpath(self._folder / name), declared=True)
        self._busy = False

    def report_what_is_sought(self) -> None:
        """Code that first asks whether a file exists never opens one that did not travel."""
        stat_of, reported = os.stat, set[str]()

        def watched(path: Any, **options: Any) -> os.stat_result:
            try:
                return stat_of(path, **options)
            except FileNotFoundError:
                if not (self._busy or options.get("dir_fd")):
                    whole = os.path.abspath(os.fsdecode(path))  # noqa: PTH100
                    if whole not in reported and not is_library(whole):
                        reported.add(whole)
                        self._report(FileRead(self._name(whole), None, only_sought=True))
                raise

        os.stat = watched

    def _name(self, path: str) -> str:
        return input_name(Path(path), self._folder) + "/" * path.endswith("/")

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or self._busy or not isinstance(arguments[0], _PATH_TYPES):
            return
        self._busy = True
        try:
            given = os.fsdecode(arguments[0])
            if event == "sqlite3.connect" and given.startswith("file:"):
                given = unquote(urlsplit(given).path)
            path = os.path.abspath(given)  # noqa: PTH100 - keeps symlinks
            if event.startswith("tempfile"):
                self._scratch.add(path)
            elif event == "os.rename":
                self._wrote(os.path.abspath(os.fsdecode(arguments[1])))  # noqa: PTH100
            elif event == WROTE or (event == "open" and arguments[2] & _WRITING):
                self._wrote(path)
            elif event == READ:
                self._read(path, stack=((arguments[1], 0),))
            elif event in ("os.listdir", "os.scandir"):
                self._listed(path)
            elif event.endswith("glob"):
                self._globbed(str(Path(path, arguments[1])) if "Path" in event else path)
            else:
                self._read(path)
        finally:
            self._busy = False

    def _wrote(self, path: str) -> None:
        """A file that the study writes is its output or scratch space, and not an input."""
        patterns = [name for name in self._patterns if fnmatch(path, name)]
        for name in (path, f"{Path(path).parent}/", *patterns):
            self._written.add(name)
            if self._seen.pop(name, None):
                self._report(FileRead(self._name(name), None, withdrawn=True))

    def _listed(self, path: str) -> None:
        """Code that lists a folder of data, in or beside the study's, depends on what is there."""
        by_importer = sys._getframe(2).f_code.co_filename.startswith("<frozen importlib")
        nearby = self._folder.parent in Path(path).parents and Path(path) != self._folder
        is_results = any(
            Path(one, ".cache", "lock").exists() for one in (Path(path), *Path(path).parents)
        )
        if nearby and not by_importer and not is_results:
            self._read(path + "/")

    def _globbed(self, pattern: str) -> None:
        """The study's own folder holds much else, so there only the matches count."""
        if Path(pattern).parent == self._folder and pattern not in self._patterns:
            self._patterns.add(pattern)
            if not any(fnmatch(path, pattern) for path in self._written):
                self._read(pattern)

    def _read(self, path: str, declared: bool = False, stack: Stack = ()) -> None:
        if path.endswith(".pyc") and Path(path).parent.name == "__pycache__":
            with suppress(ValueError):
                path = source_from_cache(
                    path
                )  # which Python does not open when it has the bytecode
        reader = path, "declared" if declared else self.step()
        if reader[1] and reader in self._reported:
            return
        self._reported.add(reader)
        if (
            path in self._written
            or is_library(path)
            or "__pycache__" in path
            or path.endswith(SETUP_SUFFIX)
        ):
            return
        if path.startswith(self._system) and not Path(path).is_relative_to(self._folder):
            return
        if not self._scratch.isdisjoint([path.rstrip("/"), *map(str, Path(path).parents)]):
            return
        stamp = _stamp(path)
        if path not in self._seen and (not stamp or path[-1] == "/" or stat.S_ISREG(stamp[0])):
            self._seen[path] = stamp, input_digest(self._folder, self._name(path))
        if path in self._seen:
            self._report(
                FileRead(
                    self._name(path),
                    self._seen[path][1],
                    self.step(),
                    stack or self._stack(),
                    declared,
                )
            )

    def _stack(self) -> Stack:
        frames = traceback.walk_stack(sys._getframe())
        places = ((frame.f_code.co_filename, line) for frame, line in frames)
        return tuple(
            (Path(os.path.relpath(file, self._folder)).as_posix(), line)
            for file, line in places
            if file[0] != "<" and not is_library(file) and Path(file).anchor == self._folder.anchor
        )
