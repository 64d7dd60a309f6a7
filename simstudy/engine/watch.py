"""Notice which files the user's code reads, so that a change to one makes its rows stale."""

import glob
import os
import site
import stat
import sys
import sysconfig
from collections.abc import Callable
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from simstudy.store.files import digest, file_digest

_WRITING = os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_EXCL
_PATH_TYPES = (str, bytes, os.PathLike)
_EVENTS = frozenset(
    {
        *("open", "sqlite3.connect", "os.listdir", "os.scandir", "os.rename"),
        *("glob.glob", "pathlib.Path.glob"),
        *("tempfile.mkstemp", "tempfile.mkdtemp"),
    }
)


def _prefixes(*folders: object) -> tuple[str, ...]:
    forms = (
        form for folder in folders for form in (Path(str(folder)), Path(str(folder)).resolve())
    )
    return tuple({f"{form}{os.sep}" for form in forms})


@cache
def _library_folders() -> tuple[str, ...]:
    installed = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib")]
    installed += [*site.getsitepackages(), site.getusersitepackages()]
    return _prefixes(*installed, Path(__file__).parents[1])


def is_library(path: str) -> bool:
    """Whether a file is covered by a library's version, and so needs no digest of its own."""
    return path.startswith(_library_folders())


def input_name(path: Path, folder: Path) -> str:
    """Relative inside the study's folder, so that the folder can move, and absolute elsewhere."""
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)


def input_digest(folder: Path, name: str) -> str | None:
    """Of a file's content, or of the names in a listing."""
    if not _is_listing(folder, name):
        return file_digest(folder / name)
    return digest(b"\0".join(os.fsencode(path.name) for path in input_paths(folder, name)))


def input_paths(folder: Path, name: str) -> list[Path]:
    if not _is_listing(folder, name):
        return [folder / name]
    pattern = glob.escape(name) + "*" if name.endswith("/") else name
    found = glob.glob(pattern, root_dir=folder)  # noqa: PTH207 - may be absolute
    paths = [folder / one for one in sorted(found) if not Path(one).name.startswith("__")]
    # A pattern such as * would also see the results folder come into being.
    return paths if name.endswith("/") else [path for path in paths if path.is_file()]


def _is_listing(folder: Path, name: str) -> bool:
    """A folder, which ends with a slash, or a glob pattern."""
    return name.endswith("/") or (bool(set(name) & set("*?")) and not (folder / name).exists())


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Sighting(NamedTuple):
    """Reported at once, since the function that opened the file may never return."""

    name: str
    digest: str | None
    withdrawn: bool = False


class Watcher:
    """Watches a whole process, since a file read once may serve every later replicate."""

    def __init__(self, folder: Path, report: Callable[[Sighting], None]) -> None:
        self._folder, self._report = folder, report
        self._seen: dict[str, tuple[tuple[int, ...] | None, str | None]] = {}
        self._written: set[str] = set()
        self._patterns: set[str] = set()
        self._scratch: set[str] = set()
        self._system = _prefixes("/dev", "/proc", "/sys", platformdirs.user_cache_dir())
        self._system += _prefixes(*filter(None, [os.environ.get("NUMBA_CACHE_DIR")]))
        self._busy = False
        _library_folders()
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
        self._hear("open", (self._folder / name, "r", os.O_RDONLY))

    def _name(self, path: str) -> str:
        return input_name(Path(path), self._folder) + "/" * path.endswith("/")

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or self._busy or not isinstance(arguments[0], _PATH_TYPES):
            return
        self._busy = True
        try:
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100 - keeps symlinks
            if event.startswith("tempfile"):
                self._scratch.add(path)
            elif event == "os.rename":
                self._wrote(os.path.abspath(os.fsdecode(arguments[1])))  # noqa: PTH100
            elif event == "open" and arguments[2] & _WRITING:
                self._wrote(path)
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
                self._report(Sighting(self._name(name), None, withdrawn=True))

    def _listed(self, path: str) -> None:
        """Code that lists a folder of data, in or beside the study's, depends on what is there."""
        by_importer = sys._getframe(2).f_code.co_filename.startswith("<frozen importlib")
        nearby = self._folder.parent in Path(path).parents and Path(path) != self._folder
        if nearby and not by_importer:
            self._read(path + "/")

    def _globbed(self, pattern: str) -> None:
        """The study's own folder holds much else, so there only the matches count."""
        if Path(pattern).parent == self._folder and pattern not in self._patterns:
            self._patterns.add(pattern)
            if not any(fnmatch(path, pattern) for path in self._written):
                self._read(pattern)

    def _read(self, path: str) -> None:
        if path in self._seen or path in self._written or is_library(path):
            return
        if path.startswith(self._system) and not Path(path).is_relative_to(self._folder):
            return
        if not self._scratch.isdisjoint([path.rstrip("/"), *map(str, Path(path).parents)]):
            return
        stamp = _stamp(path)
        is_bytecode = "__pycache__" in path or ".pyc" in Path(path).suffixes
        if not is_bytecode and (not stamp or path[-1] == "/" or stat.S_ISREG(stamp[0])):
            self._seen[path] = stamp, input_digest(self._folder, self._name(path))
            self._report(Sighting(self._name(path), self._seen[path][1]))
