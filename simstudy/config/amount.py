"""These keys let a study decide how much to run: `until` a target MCSE, or to `solve`."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from pydantic import Field, PrivateAttr

from simstudy.config.document import Problem
from simstudy.config.entries import Entry, Expected
from simstudy.config.keys import Model, Number, Whole, unknown
from simstudy.core.design import Design
from simstudy.stats.measures import MEASURES

FEWEST_FOR_A_SEARCH = 200


class Until(Model):
    """`replicates` in this form runs until each named measure has its target MCSE, or to `max`."""

    until: Annotated[dict[str, Annotated[Number, Field(gt=0)]], Field(min_length=1)]
    max: Annotated[Whole, Field(ge=1)]


class Solve(Model):
    """`solve` asks for the level of an argument at which an output's mean meets a target."""

    argument: str = Field(alias="for")
    between: list[Annotated[int, Field(strict=True)] | Number]
    of: str
    target: Number
    expected: Expected | None = None

    @property
    def is_whole(self) -> bool:
        return all(isinstance(bound, int) for bound in self.between)

    def problems(self, factors: Sequence[str], most: int) -> Iterator[Problem]:
        """Check the search against the study's factors and its budget of `most` replicates."""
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


class SolutionEntry(Entry):
    """An entry that shows a search's results. What was solved for comes from the study."""

    _solve: Solve | None = PrivateAttr(None)

    @classmethod
    def of_search(cls, solve: Solve) -> Self:
        """Make the entry that a study with `solve` gets by default."""
        return cls(kind="solve", expected=solve.expected).with_search(solve)

    def with_search(self, solve: Solve | None) -> Self:
        entry = self.model_copy()
        entry._solve = solve
        return entry

    @property
    def solve(self) -> Solve:
        assert self._solve
        return self._solve

    @property
    def of(self) -> str:
        # "seconds" always exists, so a missing `solve` gives no second error about the output.
        return self._solve.of if self._solve else "seconds"

    @property
    def spans(self) -> tuple[str, ...]:
        return (self._solve.argument,) if self._solve else ()

    @property
    def offered(self) -> tuple[str, ...]:
        is_real = self._solve and not self._solve.is_whole
        return ("solution",) if is_real else ("solution", "smallest")

    def problems(self, design: Design) -> Iterator[Problem]:
        if not self._solve:
            yield Problem(("kind",), 'a "solution" entry needs a study with "solve"')
        if self.own_measures:
            yield Problem(("measures",), 'a "solution" entry cannot have a measure of your own')


def target_problems(amount: Until, entries: Sequence[Entry], solves: bool) -> Iterator[Problem]:
    """Check that each target of `until` is for a measure that has a formula for its MCSE."""
    offered = [name for entry in entries if not entry.is_timed for name in entry.built_in]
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
            name not in valid and any(name in one.built_in and one.is_timed for one in entries)
        ):
            yield Problem(place, '"until" cannot follow "seconds", which does not repeat')
        else:
            yield from unknown("measure with a formula for its MCSE called", name, valid, *place)
