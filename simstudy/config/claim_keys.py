"""This module defines the keys of an entry's `claims`."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import StrictStr

from simstudy.config.keys import Model, Names, Number, is_of_family, unquoted
from simstudy.design import Condition, level_text


class Claim(Model):
    """A claim says that a measure is above, below or between bounds in some of an entry's cells."""

    measure: str
    name: str = ""
    method: Names = []  # every method, if none is named
    at: dict[str, Any] = {}  # a level, or a list of them, for some factors
    above: StrictStr | Number | None = None  # a method, or a number
    below: StrictStr | Number | None = None
    between: list[Number] = []

    def bounds(self, methods: list[str]) -> Iterator[tuple[str, Any]]:
        """Yield each bound as its side ("above" or "below") and a method or a number."""
        for side, bound in {"above": self.above, "below": self.below}.items():
            if bound is not None:
                yield side, bound if bound in methods else unquoted(bound)
        yield from zip(("above", "below"), self.between, strict=False)

    def methods_among(self, methods: list[str]) -> list[str]:
        """List the methods that the claim is about. A method is not compared with itself."""
        return [
            label
            for label in methods
            if label not in (self.above, self.below)
            and (not self.method or any(is_of_family(label, name) for name in self.method))
        ]

    def covers(self, levels: Condition | Mapping[str, Any]) -> bool:
        """Whether a cell with these levels is among the claim's. A list may itself be a level."""
        return all(
            level_text(levels[name])
            in map(level_text, [given, *given] if isinstance(given, list) else [given])
            for name, given in self.at.items()
            if name in levels
        )
