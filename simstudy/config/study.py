"""A study: everything that decides the numbers, and what to report."""

import itertools
import math
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, SerializeAsAny

from simstudy.config.document import Place
from simstudy.config.entries import Entry, Model, Number, Whole
from simstudy.design import Design

SUPPLIED = ("rng", "data", "result")


class Role(NamedTuple):
    """Which of a study's steps is meant."""

    kind: str
    label: str = ""

    @property
    def place(self) -> Place:
        return ("methods", self.label) if self.kind == "method" else (self.kind,)

    @property
    def supplied(self) -> tuple[str, ...]:
        """The arguments that the runner can give to this step."""
        return {"data": SUPPLIED[:1], "method": SUPPLIED[:2], "score": SUPPLIED}[self.kind]

    def __str__(self) -> str:
        return (
            f'the method "{self.label}"' if self.kind == "method" else f"the {self.kind} function"
        )


DATA, SCORE = Role("data"), Role("score")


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
    report: list[SerializeAsAny[Entry]] = []

    @cached_property
    def steps(self) -> dict[Role, Step]:
        methods = {Role("method", label): step for label, step in self.methods.items()}
        return {DATA: self.data, **methods} | ({SCORE: self.score} if self.score else {})

    @cached_property
    def factor_names(self) -> list[str]:
        return list(dict.fromkeys([*itertools.chain(*self.listed), *self.factors]))

    @property
    def n_conditions(self) -> int:
        return max(len(self.listed), 1) * math.prod(map(len, self.factors.values()))

    @property
    def n_rows(self) -> int:
        return self.n_conditions * len(self.methods) * self.replicates

    @cached_property
    def design(self) -> Design:
        names = self.factor_names
        crossed = itertools.product(self.listed or [{}], *self.factors.values())
        rows = (row | dict(zip(self.factors, levels, strict=True)) for row, *levels in crossed)
        conditions = [{name: row[name] for name in names} for row in rows]
        return Design(names, conditions, list(self.methods))
