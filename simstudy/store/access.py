"""Read, move and delete stored files on a disk that other programs and machines use too.

Windows refuses to touch a file while another program has it open, which a virus scanner does for a
moment and Excel for good. On NFS a handle goes stale when another machine replaces the file. So
each of these is tried several times, and a lasting failure names the file.
"""

import errno
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from simstudy.core.errors import RunError

T = TypeVar("T")

ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
_IN_USE = (errno.EACCES, errno.EPERM, errno.EBUSY)  # the last is from a Windows share
_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)  # seconds
_CLOSE_IT = "If a program such as Excel has it open, close it there and try again"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure of the disk into a RunError, so that it is not taken for a damaged file."""
    try:
        yield
    except OSError as error:
        if isinstance(error, ABSENT) or not error.errno:  # Arrow gives damage no number
            raise
        cure = "Try again once its disk can be reached"
        if error.errno in _IN_USE:
            cure = f"{_CLOSE_IT}. Otherwise allow reading it"
        raise RunError(f"cannot read {path}: {os.strerror(error.errno)}. {cure}") from None


def read_with(reader: Callable[[Path], T], path: Path) -> T:
    with reading(path):
        return _patiently(lambda: reader(path))


def read(path: Path) -> bytes:
    """Read a file. The only OSErrors that come out are those of `ABSENT`."""
    if os.path.isdir(path):  # noqa: PTH112 - never raises. Windows would deny permission.
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    return read_with(Path.read_bytes, path)


def listed(folder: Path, pattern: str) -> list[Path]:
    """List a folder's matching entries in order. `glob` would pass off an error as no entries."""
    try:
        entries = read_with(lambda path: list(path.iterdir()), folder)
    except ABSENT:
        return []
    return sorted(entry for entry in entries if entry.match(pattern))


def move(source: Path, target: Path) -> None:
    """Give a file that we have just written, or know to be closed, the place of `target`."""
    _change(target, lambda: source.replace(target))


def remove(path: Path) -> None:
    _change(path, lambda: path.unlink(missing_ok=True))


def require_closed(paths: Iterable[Path]) -> None:
    """Fail before any of a set of files is changed, if another program holds one of them open."""
    for path in paths:
        with suppress(*ABSENT):
            # This changes nothing, but Windows refuses it as it would any other move.
            _change(path, partial(path.rename, path))


def _change(path: Path, action: Callable[[], object]) -> None:
    try:
        _patiently(action)
    except OSError as error:
        if error.errno not in _IN_USE:
            raise
        raise RunError(
            f"cannot replace or remove {path}: {os.strerror(error.errno)}. What was already "
            f"stored is intact. {_CLOSE_IT}. Otherwise allow writing to it and its folder"
        ) from None


def _patiently(action: Callable[[], T]) -> T:
    for pause in _PAUSES:
        try:
            return action()
        except OSError as error:
            if error.errno not in (*_IN_USE, errno.ESTALE):
                raise
        time.sleep(pause)
    return action()
