"""How much to run, where the study decides: to a target MCSE, or in search of a level."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field

from simstudy.config.document import Problem
from simstudy.config.entries import Entry, Expected, Model, Number, Whole, unknown
from simstudy.stats.measures import MEASURES

FEWEST_FOR_A_SEARCH = 200


class Until(Model):
    until: Annotated[dict[str, Annotated[Number, Field(gt=0)]], Field(min_length=1)]
    max: Annotated[Whole, Field(ge=1)]


class Solve(Model):
    argument: str = Field(alias="for")
    between: list[Annotated[int, Field(strict=True)] | Number]
    of: str
    target: Number
    expected: Expected | None = None

    @property
    def is_whole(self) -> bool:
        return all(isinstance(bound, int) for bound in self.between)

    def problems(self, factors: Sequence[str], most: int) -> Iterator[Problem]:
        if self.argument in factors:
            yield Problem(
                ("solve", "for"), f'"{self.argument}" is solved for, so it cannot be a factor too'
            )
        if len(self.between) != 2 or not self.between[0] < self.between[1]:
            yield Problem(("solve", "between"), '"between" takes two bounds, the lower one first')
        elif self.is_whole and self.between[1] - self.between[0] < 3:
            cure = "For a real-valued argument, write a bound with a decimal point"
            yield Problem(
                ("solve", "between"), f"whole bounds leave too few levels to search. {cure}"
            )
        if self.of == "seconds":
            yield Problem(
                ("solve", "of"), 'a search cannot follow "seconds", which does not repeat'
            )
        if most < FEWEST_FOR_A_SEARCH:
            yield Problem(
                ("replicates",), f"a search needs at least {FEWEST_FOR_A_SEARCH} replicates"
            )


def target_problems(amount: Until, entries: Sequence[Entry], solves: bool) -> Iterator[Problem]:
    offered = [name for entry in entries if entry.output != "seconds" for name in entry.built_in]
    valid = (
        ["solution"]
        if solves
        else [name for name in offered if name in MEASURES and MEASURES[name].has_mcse]
        if entries
        else ["mean"]
    )
    for name in amount.until:
        place = ("replicates", "until", name)
        if name == "seconds" or (
            name not in valid
            and any(name in one.built_in and one.output == "seconds" for one in entries)
        ):
            yield Problem(place, '"until" cannot follow "seconds", which does not repeat')
        else:
            yield from unknown("measure with a formula for its MCSE called", name, valid, *place)
