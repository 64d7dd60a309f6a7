"""Stack and unstack batches of data, and describe the errors that users' functions raise."""

import errno
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any

import numpy as np

from simstudy.core.errors import BadReturn, home_pattern
from simstudy.languages.libraries import PACKAGE, is_library
from simstudy.worker.copies import copied

_LONGEST_MESSAGE = 500
_OF_THE_PROCESS = (errno.ENOMEM, errno.EMFILE, errno.EAGAIN)
_OF_THE_MACHINE = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.ENFILE)
_OUR_CALLERS = tuple(str(PACKAGE / folder) for folder in ("worker", "languages", "report"))
_HOME = home_pattern()  # found now, so that it does not count as a look by the user's code


def stacked(items: Sequence[Any], name: str = "data") -> Any:
    """Stack the replicates' arrays on a new first axis, whether alone or in a tuple or dict."""
    first = items[0]
    if isinstance(first, tuple | dict):
        keys = list(first) if isinstance(first, dict) else range(len(first))
        for item in items:
            if type(item) is not type(first) or len(item) != len(first):
                raise BadReturn(f"{name} has different parts in different replicates")
            if isinstance(first, dict) and set(item) != set(first):
                raise BadReturn(f"{name} has different keys in different replicates")
        parts = [stacked([item[key] for item in items], f"{name}[{key!r}]") for key in keys]
        if isinstance(first, dict):
            return dict(zip(keys, parts, strict=True))
        return getattr(first, "_make", tuple)(parts)
    try:
        arrays = [np.asarray(item) for item in items]
    except ValueError:
        raise BadReturn(f"{name} is a ragged list. Return its parts in a tuple") from None
    if len(shapes := sorted({array.shape for array in arrays})) > 1:
        raise BadReturn(
            f"{name} has unequal shapes in different replicates: {shapes[0]}, {shapes[1]}"
        )
    if first is not None and (arrays[0].dtype.hasobject or hasattr(first, "columns")):
        raise BadReturn(f"{name} is {type(first).__name__}, and only arrays can be stacked")
    return np.array(arrays)


def require_block(block: Any, size: int, name: str = "data") -> None:
    """Check that every part of a batch of data has a value for each replicate.

    A part that all replicates shared would make them dependent.
    """
    if isinstance(block, Mapping | tuple):
        for key, part in block.items() if isinstance(block, Mapping) else enumerate(block):
            require_block(part, size, f"{name}[{key!r}]")
        return
    shape = getattr(block, "shape", (len(block),) if isinstance(block, list) else ())
    if shape[:1] != (size,):
        found = f"has the shape {shape}" if shape else f"is one {type(block).__name__}"
        raise BadReturn(f"{name} {found}. Each part needs a first axis of {size:,} replicates")


def unstacked(block: Any, index: int) -> Any:
    """Take one replicate out of a batch, keeping its structure."""
    if block is None:
        return None
    if hasattr(block, "iloc"):
        return block.iloc[index]
    if isinstance(block, Mapping):
        return {name: unstacked(part, index) for name, part in block.items()}
    if isinstance(block, tuple):
        return getattr(block, "_make", tuple)([unstacked(part, index) for part in block])
    return block[index]


def rearranged(block: Any, members: Any) -> Any:
    """Make a batch of the same structure from the replicates at those positions."""
    if hasattr(block, "iloc"):
        return block.iloc[members].set_axis(block.index)
    if isinstance(block, Mapping):
        return {name: rearranged(part, members) for name, part in block.items()}
    if isinstance(block, tuple):
        return getattr(block, "_make", tuple)([rearranged(part, members) for part in block])
    if isinstance(block, list):
        return [copied(block[index]) for index in members]
    return block[members]


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an exception and the chain of its causes, at most 20 in all."""
    for _ in range(20):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def is_the_machines(error: BaseException) -> bool:
    """Whether an error is the machine's, such as a full disk, and says nothing of the method."""
    return any(getattr(one, "errno", 0) in _OF_THE_MACHINE for one in causes_of(error))


def may_be_the_processes(error: BaseException) -> bool:
    """Whether an error is a lack of memory or handles, which earlier calls may have used up."""
    return any(
        isinstance(one, MemoryError) or getattr(one, "errno", 0) in _OF_THE_PROCESS
        for one in causes_of(error)
    )


def one_line(text: str) -> str:
    """Make a message fit for a row, which may be published."""
    return " ".join(_HOME.sub("~", text)[: 4 * _LONGEST_MESSAGE].split())[:_LONGEST_MESSAGE]


def error_line(error: BaseException) -> str:
    """The exception in a line, with the deepest place in the user's own code."""
    if isinstance(error, BadReturn):
        return one_line(f"TypeError: {error}")
    try:
        text = one_line(f"{type(error).__name__}: {error}").removesuffix(":")
    except Exception:
        text = type(error).__name__
    places = [
        f" ({Path(frame.f_code.co_filename).name}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_library(frame.f_code.co_filename) and frame.f_code.co_filename[0] != "<"
    ]
    return text + "".join(places[-1:])


def error_report(error: BaseException) -> str:
    """The traceback, from where it enters the user's code."""
    return "".join(traceback.format_exception(type(error), error, from_users_code(error))).rstrip()


def from_users_code(error: BaseException) -> TracebackType | None:
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename.startswith(_OUR_CALLERS):
        entry = entry.tb_next
    return entry
