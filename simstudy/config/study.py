"""A study: everything that decides the numbers, and what to report."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from simstudy.config.document import Place
from simstudy.config.entries import Entry, Level, Model, Number, Whole

Condition = dict[str, Level]

ROW_COLUMNS = ("method", "replicate", "status", "message", "seconds")
SUMMARY_LEAD = ("entry", "of", "measure")
SUMMARY_TAIL = (
    *("method", "value", "mcse", "mc_lower", "mc_upper"),
    *("replicates", "expected", "verdict"),
)
COLUMN_NAMES = frozenset((*ROW_COLUMNS, *SUMMARY_LEAD, *SUMMARY_TAIL))
SUPPLIED = ("rng", "data", "result")


class Step(Model):
    use: str
    arguments: dict[str, Any] = Field({}, alias="with")
    inputs: list[str] = []


class Method(Step):
    batch: bool = False


_SHORTHAND = BeforeValidator(lambda step: {"use": step} if isinstance(step, str) else step)


class Study(Model):
    title: str = ""
    aim: str = ""
    seed: Annotated[Whole, Field(ge=0)]
    replicates: Annotated[Whole, Field(ge=1)]
    timeout: Annotated[Number, Field(gt=0)] | None = None
    factors: dict[str, Any] = {}
    listed: list[dict[str, Any]] = Field([], alias="conditions")
    inputs: list[str] = []
    data: Annotated[Step, _SHORTHAND]
    methods: Annotated[dict[str, Annotated[Method, _SHORTHAND]], Field(min_length=1)]
    score: Annotated[Step, _SHORTHAND] | None = None
    report: list[Annotated[Entry, Field(discriminator="kind")]] = []

    def steps(self) -> Iterator[tuple[Place, Step]]:
        """Each step with its place in the file, which also serves as its identity."""
        yield ("data",), self.data
        for label, method in self.methods.items():
            yield ("methods", label), method
        if self.score:
            yield ("score",), self.score

    @property
    def factor_names(self) -> list[str]:
        return list(dict.fromkeys([*itertools.chain(*self.listed), *self.factors]))

    @property
    def n_conditions(self) -> int:
        return max(len(self.listed), 1) * math.prod(map(len, self.factors.values()))

    @property
    def n_rows(self) -> int:
        return self.n_conditions * len(self.methods) * self.replicates

    @cached_property
    def conditions(self) -> list[Condition]:
        names = self.factor_names
        crossed = itertools.product(self.listed or [{}], *self.factors.values())
        rows = (row | dict(zip(self.factors, levels, strict=True)) for row, *levels in crossed)
        return [{name: row[name] for name in names} for row in rows]

    def levels(self, factor: str) -> list[Level]:
        if factor in self.factors:
            return list(self.factors[factor])
        return list({level_text(row[factor]): row[factor] for row in self.listed}.values())


def step_name(place: Place) -> str:
    return f'the method "{place[1]}"' if place[0] == "methods" else f"the {place[0]} function"


def is_number(level: object) -> bool:
    return isinstance(level, int | float) and not isinstance(level, bool)


def level_text(level: object) -> str:
    """How a level is shown and matched: 1 and 1.0 read alike, and `true` does not."""
    if isinstance(level, bool):
        return "true" if level else "false"
    if isinstance(level, float) and level.is_integer() and abs(level) < 2**53:
        return str(int(level))
    return str(level)


def describe(condition: Condition) -> str:
    return ", ".join(f"{name} = {level_text(level)}" for name, level in condition.items())
