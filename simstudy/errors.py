"""The two ways a command stops early, and the wording that their messages share."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(Exception):
    """Something that the user gave is wrong. Each argument names one place and its cause."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class RunError(Exception):
    """The input was sound, but the work could not be finished."""


def nearest(name: object, valid: Iterable[str]) -> str | None:
    by_lower_case = {candidate.lower(): candidate for candidate in valid}
    matches = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def suggest(name: object, valid: Iterable[str]) -> str:
    """A sentence to end a message with: the nearest valid name, or else all of them."""
    names = list(dict.fromkeys(valid))
    if match := nearest(name, names):
        return f' Did you mean "{match}"?'
    return f" Choose from {listing(names, most=20)}." if names else ""


def listing(names: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(str, names[:most]))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
