"""Describe the exceptions that users' functions raise, and tell whose fault they are."""

import errno
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType

from simstudy.core.errors import BadReturn, home_pattern, option
from simstudy.languages.libraries import PACKAGE, is_library
from simstudy.worker.slips import Breakpoint

_LONGEST_MESSAGE = 500  # characters
_MOST_CAUSES = 20  # since a chain of causes may be a circle
_OF_THE_PROCESS = (errno.ENOMEM, errno.EMFILE, errno.EAGAIN)
_OF_THE_MACHINE = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.ENFILE)
_OUR_CALLERS = tuple(str(PACKAGE / folder) for folder in ("worker", "languages", "report"))
_HOME = home_pattern()  # found now, so that it does not count as a look by the user's code


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an exception and the chain of its causes."""
    for _ in range(_MOST_CAUSES):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def is_the_machines(error: BaseException) -> bool:
    """Whether an error is the machine's, such as a full disk, and says nothing of the method."""
    return any(getattr(cause, "errno", 0) in _OF_THE_MACHINE for cause in causes_of(error))


def may_be_the_processes(error: BaseException) -> bool:
    """Whether an error is a lack of memory or handles, which earlier calls may have used up."""
    return any(
        isinstance(cause, MemoryError) or getattr(cause, "errno", 0) in _OF_THE_PROCESS
        for cause in causes_of(error)
    )


def one_line(text: str) -> str:
    """Make a message fit for a row, which may be published."""
    return " ".join(_HOME.sub("~", text)[: 4 * _LONGEST_MESSAGE].split())[:_LONGEST_MESSAGE]


def error_line(error: BaseException) -> str:
    """The exception in a line, with the deepest place in the user's own code."""
    if isinstance(error, BadReturn):
        return one_line(f"TypeError: {error}")
    if isinstance(error, Breakpoint):
        return (
            f"breakpoint(){_place(error)} needs a terminal, which a run lacks. Remove it, and "
            f"debug one replicate with simstudy replay {option('pdb')}"
        )
    try:
        text = one_line(f"{type(error).__name__}: {error}").removesuffix(":")
    except Exception:
        text = type(error).__name__
    return text + _place(error)


def _place(error: BaseException) -> str:
    """Give the deepest place in the user's own code, as " (study.py:12)", or else ""."""
    places = [
        f" ({Path(frame.f_code.co_filename).name}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_library(frame.f_code.co_filename) and frame.f_code.co_filename[0] != "<"
    ]
    return places[-1] if places else ""


def error_report(error: BaseException) -> str:
    """The traceback, from where it enters the user's code."""
    if isinstance(error, Breakpoint):
        return error_line(error)
    return "".join(traceback.format_exception(type(error), error, from_users_code(error))).rstrip()


def from_users_code(error: BaseException) -> TracebackType | None:
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename.startswith(_OUR_CALLERS):
        entry = entry.tb_next
    return entry
