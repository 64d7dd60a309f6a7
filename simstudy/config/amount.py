"""These keys let a study decide how much to run: `until` it has enough, or to `solve`."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from pydantic import Field, PrivateAttr, StrictBool

from simstudy.config.document import Problem, under
from simstudy.config.entries import Entry, Expected
from simstudy.config.keys import LARGEST, Model, Number, Whole, too_large, unknown
from simstudy.core.design import Design
from simstudy.stats.measures import MEASURES

FEWEST_FOR_A_SEARCH = 200  # replicates
_FEWEST_LEVELS = 4  # of a search among whole numbers, with its bounds


class Until(Model):
    """This form of `replicates` runs until target MCSEs are met or claims settled, or to `max`."""

    until: Annotated[dict[str, Annotated[Number, Field(gt=0)] | StrictBool], Field(min_length=1)]
    """A target MCSE for each measure, such as {mean: 0.005}, or {claims: true} to settle those."""
    max: Annotated[Whole, Field(ge=1)]
    """The most replicates that a condition may get."""

    @property
    def targets(self) -> dict[str, float]:
        """The target MCSE of each measure that has one."""
        return {name: target for name, target in self.until.items() if name != "claims"}

    @property
    def follows_claims(self) -> bool:
        return self.until.get("claims") is True


class Solve(Model):
    """`solve` asks for the level of an argument at which an output's mean meets a target."""

    argument: str = Field(alias="for")
    """The argument to search over, such as a sample size. It must not be a factor."""
    between: list[Annotated[int, Field(strict=True)] | Number]
    """The two ends of the search. It takes whole numbers if both are written as such."""
    of: str
    """The output whose mean should meet the target."""
    target: Number
    """The value that the output's mean should have, such as a power of 0.8."""
    expected: Expected | None = None
    """Published or exact solutions to compare with."""

    @property
    def is_whole(self) -> bool:
        return all(isinstance(bound, int) for bound in self.between)

    def problems(self, factors: Sequence[str], most: int) -> Iterator[Problem]:
        """Check the search against the study's factors and its budget of `most` replicates."""
        if self.argument in factors:
            yield Problem(
                ("solve", "for"), f'"{self.argument}" is solved for, so it cannot be a factor too'
            )
        yield from under(("solve", "between"), self._bound_problems())
        if self.of == "seconds":
            yield Problem(
                ("solve", "of"), 'a search cannot follow "seconds", which does not repeat'
            )
        if most < FEWEST_FOR_A_SEARCH:
            yield Problem(
                ("replicates",), f"a search needs at least {FEWEST_FOR_A_SEARCH} replicates"
            )

    def _bound_problems(self) -> Iterator[Problem]:
        if len(self.between) != 2 or not self.between[0] < self.between[1]:
            yield Problem((), '"between" takes two bounds, the lower one first')
            return
        low, high = self.between
        if problems := list(too_large(self.between)):
            yield from problems
        elif self.is_whole and high - low + 1 < _FEWEST_LEVELS:
            cure = "For a real-valued argument, write a bound with a decimal point"
            yield Problem((), f"whole bounds leave too few levels to search. {cure}")
        elif any(0 < abs(number) < 1 / LARGEST for number in (low, high, high - low)):
            yield Problem((), "a bound is too close to 0, or to the other. Rescale the argument")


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
    """Check that `until` has claims to follow, or measures with a formula for their MCSE."""
    if "claims" in amount.until:
        yield from under(
            ("replicates", "until", "claims"), _claims_problems(amount, entries, solves)
        )
    offered = [name for entry in entries if not entry.is_timed for name in entry.built_in]
    timed = [name for entry in entries if entry.is_timed for name in entry.built_in]
    if solves:
        valid = ["solution"]
    elif entries:
        valid = [name for name in offered if name in MEASURES and MEASURES[name].has_mcse]
    else:
        valid = ["mean"]
    for name, target in amount.targets.items():
        place = ("replicates", "until", name)
        if isinstance(target, bool):
            yield Problem(place, f'"{name}" takes a target MCSE, such as 0.005')
        elif name == "seconds" or (name in timed and name not in valid):
            yield Problem(place, '"until" cannot follow "seconds", which does not repeat')
        else:
            yield from unknown("measure with a formula for its MCSE called", name, valid, *place)


def _claims_problems(amount: Until, entries: Sequence[Entry], solves: bool) -> Iterator[Problem]:
    if not isinstance(amount.until["claims"], bool):
        yield Problem((), '"claims" must be true or false')
    elif not amount.follows_claims and not amount.targets:
        yield Problem((), 'nothing is left to stop the study. Give "replicates" a number')
    elif amount.follows_claims and solves:
        yield Problem((), 'a search cannot stop on claims. Give "until" an MCSE for "solution"')
    elif amount.follows_claims and not any(entry.claims for entry in entries):
        yield Problem((), 'no entry of "report" has "claims" to settle')
