"""Say what Python's audit events do to files, and raise events for the uses that have none."""

import os
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib.util import source_from_cache
from inspect import isbuiltin
from itertools import takewhile
from typing import Any
from urllib.parse import unquote, urlsplit

from simstudy.languages.foreign import (
    EMPTIES,
    LISTED,
    RAN,
    READ,
    REMOVES,
    SOUGHT,
    WROTE,
)
from simstudy.languages.libraries import is_library

WRITING = os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_EXCL
TEMPORARY = "temporary"  # the action of making a temporary file or folder
# What each event does to the path among its arguments.
ACTIONS = {
    **dict.fromkeys(("open", "sqlite3.connect", "ctypes.dlopen", "import", READ), READ),
    **dict.fromkeys(("os.listdir", "os.scandir", LISTED), LISTED),
    **dict.fromkeys(("os.rename", "os.remove", "os.mkdir", WROTE, EMPTIES, REMOVES), WROTE),
    **dict.fromkeys(("tempfile.mkstemp", "tempfile.mkdtemp"), TEMPORARY),
    SOUGHT: SOUGHT,
}
SUBPROCESSES = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork", RAN)
_WRITER = re.compile(r"write|save|sink|\bto_", re.IGNORECASE)  # in the name of a function


def given_path(event: str, arguments: tuple[Any, ...]) -> object:
    """Pick the argument that names an event's file. That of a renaming is the new name."""
    given = arguments[1] if event in ("import", "os.rename") else arguments[0]
    return "." if given is None and ACTIONS[event] == LISTED else given


def flags_of(event: str, arguments: tuple[Any, ...]) -> int:
    """Return the flags with which a file is opened, or 0 for any other event."""
    return arguments[2] if event == "open" else 0


def overwrites(event: str, arguments: tuple[Any, ...]) -> bool:
    """Whether an event may change a file other than by appending. R renames by `REMOVES`."""
    if event == "open":
        flags = flags_of(event, arguments)
        return bool(flags & (os.O_WRONLY | os.O_RDWR)) and not flags & os.O_APPEND
    return event in (EMPTIES, REMOVES, "os.rename")


def whole_path(event: str, given: str) -> str:
    if event == "sqlite3.connect" and given.startswith("file:"):
        given = unquote(urlsplit(given).path)
    if event == "open" and given.endswith(".pyc"):  # Python then does not open the source
        with suppress(ValueError):
            given = source_from_cache(given)
    return os.path.abspath(given)  # noqa: PTH100 - keeps symlinks


def announce_more_events() -> None:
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
            if original in able:
                able.add(function)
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
