"""A config as plain Python values, and the means to say where in it something is wrong."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from simstudy.errors import InputError

Place = tuple[str | int, ...]

MAX_VALUES = 200_000
MAX_DEPTH = 30


class Problem(NamedTuple):
    place: Place
    message: str


def under(place: Place, problems: Iterable[Problem]) -> list[Problem]:
    return [Problem((*place, *own), message) for own, message in problems]


@dataclass(frozen=True)
class Document:
    """`path` is None for a mapping, which has no lines."""

    path: Path | None
    content: Any
    lines: Mapping[Place, int] = field(default_factory=dict)
    unquoted: frozenset[Place] = frozenset()
    numerals: Mapping[Place, str] = field(default_factory=dict)  # each float as it was typed

    def line(self, place: Place) -> int:
        """The line of `place`, or of the nearest thing around it that the file does have."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def where(self, place: Place) -> str:
        if self.path is None:
            return "config" + "".join(f"[{step!r}]" for step in place)
        return f"{self.path}:{self.line(place)}"

    def refuse(self, problems: Iterable[Problem]) -> None:
        """Raise them all at once, in the file's order, if there are any."""
        ordered = sorted(problems, key=lambda problem: self.line(problem.place))
        if messages := {f"{self.where(place)}: {message}": None for place, message in ordered}:
            raise InputError(*messages)
