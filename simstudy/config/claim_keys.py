"""This module defines the keys of an entry's `claims`."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import StrictStr

from simstudy.config.keys import MeasureName, Model, Names, Number, unquoted
from simstudy.core.design import fits


class Claim(Model):
    """A claim says that a measure is above, below or between bounds in some of an entry's cells."""

    measure: MeasureName
    """The measure that the claim is about, which the entry must report."""
    name: str = ""
    """Your own words for the claim."""
    method: Names = []
    """The method, or the methods, that the claim is about. By default it is about all."""
    at: dict[str, Any] = {}
    """The levels that the claim is about, such as {n: [5, 10]}. By default it is about all."""
    above: StrictStr | Number | None = None
    """A number, or a method, that the measure is claimed to be above."""
    below: StrictStr | Number | None = None
    """A number, or a method, that the measure is claimed to be below."""
    between: list[Number] = []
    """Two numbers that the measure is claimed to lie between."""

    def bounds(self, methods: list[str]) -> Iterator[tuple[str, Any]]:
        """Yield each bound as its side ("above" or "below") and a method or a number."""
        for side, bound in {"above": self.above, "below": self.below}.items():
            if bound is not None:
                yield side, bound if bound in methods else unquoted(bound)
        yield from zip(("above", "below"), self.between, strict=False)

    def is_about(self, place: Mapping[str, object]) -> bool:
        """Whether the claim covers a cell. It never covers those of a method that is its bound."""
        choice = self.at | ({"method": self.method} if self.method else {})
        is_the_rival = place["method"] in (self.above, self.below)
        return not is_the_rival and fits(place, choice, as_far_as_known=True)
