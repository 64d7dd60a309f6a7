"""Define the errors that stop simstudy, and the wording that their messages share."""

import difflib
import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

Notify = Callable[[str], None]

OPTION = re.compile(r"`([a-z_]+)=`")  # as `option` writes it


class InputError(Exception):
    """Something that the user gave is wrong. Each argument names one place and its cause."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class RunError(Exception):
    """The input was sound, but the work could not be finished."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class BadReturn(Exception):
    """A user's function ran, but what it returned cannot be used."""


def option(keyword: str) -> str:
    """Name a keyword argument in a message, in a form that the command line shows as a flag."""
    return f"`{keyword}=`"


def printable(text: str, keep: str = "\n") -> str:
    """Replace with spaces the control codes that a terminal or a page would obey."""
    return "".join(letter if letter.isprintable() or letter in keep else " " for letter in text)


def without_home(text: str) -> str:
    """Write the home folder as `~` in text that may be published, since its path names the user."""
    return home_pattern().sub("~", text)


def home_pattern() -> re.Pattern[str]:
    """Match the home folder's path, also where a relative path climbs to the root to reach it."""
    return _pattern_of(os.path.expanduser("~"))  # noqa: PTH111 - never raises


@cache
def _pattern_of(home: str) -> re.Pattern[str]:
    slash = r"(?:/|\\{1,2})"  # Python's messages double a backslash
    paths = sorted({Path(home), Path(os.path.realpath(home))}, key=str, reverse=True)
    forms = [
        slash.join(map(re.escape, path.as_posix().split("/")))
        for path in paths
        if Path(home).is_absolute() and path.name  # a container's home may be the root
    ]
    climb = rf"(?:\.\.(?:{slash}\.\.)*)?"
    return re.compile(rf"(?<![\w.~]){climb}(?:{'|'.join(forms) or '(?!)'})(?![\w-]|\.\w)")


def nearest(name: object, valid: Iterable[str]) -> str | None:
    """Find the valid name that `name` is most likely a misspelling of, if any is close."""
    by_lower_case = {candidate.lower(): candidate for candidate in valid}
    matches = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def suggest(name: object, valid: Iterable[str]) -> str:
    """Word a sentence to end a message with: the nearest valid name, or else a list of them."""
    names = list(dict.fromkeys(valid))
    if match := nearest(name, names):
        return f' Did you mean "{match}"?'
    return f" Choose from {listing(names, most=20)}." if names else ""


def listing(names: Sequence[object], most: int = 8) -> str:
    """Join names with commas, and only count those after the first `most`."""
    shown = ", ".join(map(str, names[:most]))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    """Write a time in a unit that suits it, such as "3.5 min"."""
    units = (("days", 86400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3), ("µs", 1e-6))
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), units[-1])
    amount = seconds / size
    return "n/a" if math.isnan(amount) else f"{amount:,.{0 if amount >= 10 else 1}f} {unit}"
