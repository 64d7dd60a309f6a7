"""This module holds a config as plain Python values, and says where in it something is wrong."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from simstudy.core.errors import InputError

Place = tuple[str | int, ...]

MAX_VALUES = 200_000
MAX_DEPTH = 30


class Problem(NamedTuple):
    """A problem is one mistake in a config, with the keys and list indices that lead to it."""

    place: Place
    message: str


def under(place: Place, problems: Iterable[Problem]) -> list[Problem]:
    """Prefix each problem's place with the place of the part in which it was found."""
    return [Problem((*place, *within), message) for within, message in problems]


def commas_between(phrase: str) -> str:
    """Give the cure for a list whose items are parted only by spaces."""
    return f"To list several, put commas between them: [{', '.join(phrase.split())}]"


@dataclass(frozen=True)
class Document:
    """A document is a config's content, with the line that each value came from.

    `path` is None for a config that was given as a mapping, which has no lines.
    """

    path: Path | None
    content: Any
    lines: Mapping[Place, int] = field(default_factory=dict)
    unquoted: frozenset[Place] = frozenset()
    numerals: Mapping[Place, str] = field(default_factory=dict)  # each float as it was typed
    phrases: Mapping[Place, str] = field(default_factory=dict)  # as "a b" is in the list [a b]

    def line(self, place: Place) -> int:
        """Find the line of `place`, or of the nearest enclosing value that the file has."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def where(self, place: Place) -> str:
        """Name a place for a message: as file and line, or as subscripts of a mapping."""
        if self.path is None:
            return "config" + "".join(f"[{step!r}]" for step in place)
        return f"{self.path}:{self.line(place)}"

    def refuse(self, problems: Iterable[Problem]) -> None:
        """Raise the problems, if there are any, as one `InputError` in the file's order."""
        ordered = sorted(problems, key=lambda problem: self.line(problem.place))
        messages = [f"{self.where(problem.place)}: {self._worded(problem)}" for problem in ordered]
        if messages:
            raise InputError(*dict.fromkeys(messages))

    def _worded(self, problem: Problem) -> str:
        """Word a problem, and point to missing commas if it is about an item such as [a b].

        Such an item is no mistake in itself, since a name may have spaces.
        """
        for place, phrase in self.phrases.items():
            if place[: len(problem.place)] == problem.place and phrase in problem.message:
                stop = "" if problem.message.endswith((".", "?")) else "."
                return f"{problem.message}{stop} {commas_between(phrase)}"
        return problem.message
