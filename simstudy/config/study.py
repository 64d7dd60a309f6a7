"""This module defines a study: everything that decides the numbers, and what to report."""

import itertools
import math
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, SerializeAsAny, model_validator

from simstudy.config.amount import Solve, Until
from simstudy.config.entries import Entry, OwnMeasure
from simstudy.config.keys import Levels, Model, Whole
from simstudy.config.levels import chosen, named_levels, shown
from simstudy.config.quoted import Quoted
from simstudy.config.steps import (
    DATA,
    DERIVE,
    SCORE,
    SETUP,
    SHORTHAND,
    Data,
    Method,
    Role,
    Seconds,
    Setups,
    Stage,
    Stages,
    Step,
    Storable,
)
from simstudy.core.design import Condition, Design, Level, fits, level_text
from simstudy.core.rows import Limits


def measure_role(index: int, entry: Entry, measure: OwnMeasure) -> Role:
    return Role(
        "measure", measure.name, at=("report", index, "measures", entry.measures.index(measure))
    )


class Study(Model):
    """A study holds a config's top-level keys, and derives the design from them."""

    title: str = ""
    """The report's title."""
    aim: str = ""
    """The question that the study asks, with which the report opens."""
    seed: Annotated[Whole, Field(ge=0)]
    """A whole number, 0 or more, from which every random stream is derived."""
    amount: Annotated[Whole, Field(ge=1)] | Until = Field(alias="replicates")
    """The number of replicates of each condition, or `{until: ..., max: ...}` to stop when done."""
    solve: Solve | None = None
    """A search for the value of an argument, such as a sample size, that meets a target."""
    timeout: Seconds | None = None
    """The seconds that one stage, method or score may take on one replicate."""
    factors: dict[str, Levels] = {}
    """Each factor's levels, as a list or by name, such as {n: [50, 200]}. All are crossed."""
    listed: list[dict[str, Any]] = Field([], alias="conditions")
    """Rows such as {d: 1, n: 50}, crossed with `factors`, for a design that is no full grid."""
    exclude: list[dict[str, Any]] = []
    """Rows such as {n: 50, beta: strong}. Each drops the conditions that fit it."""
    inputs: list[str] = []
    """Files or folders to watch for changes that simstudy would not otherwise notice."""
    setup: Setups | None = None
    """A step that runs once, before the replicates, or several such steps by name."""
    data: Annotated[Data, SHORTHAND]
    """The step that draws one data set, such as `model.py:sample`."""
    stages: dict[str, Stages] = {}
    """Named steps between the data and the methods. One with named alternatives is a factor."""
    families: Annotated[
        dict[str, Annotated[Method, SHORTHAND]], Field(min_length=1, alias="methods")
    ]
    """A step for each method's label, such as {Welch: model.py:welch}."""
    score: Annotated[Step, SHORTHAND] | None = None
    """A step that turns what each method returns into outputs."""
    derive: Annotated[Step, SHORTHAND] | None = None
    """A step that computes new outputs from the table of all stored rows."""
    labels: dict[str, str | dict[str, str]] = {}
    """The names to show for factors, levels, methods, outputs and measures, such as {lam: λ}."""
    report: list[SerializeAsAny[Entry]] = []
    """The report's entries, each a table and a figure. Without any, every output gets a mean."""
    numbers: dict[str, Quoted] = {}
    """The estimates that a manuscript quotes, each under a name of your choice."""

    @model_validator(mode="after")
    def _with_search(self) -> Self:
        self.report[:] = [entry.with_search(self.solve) for entry in self.report]
        return self

    @property
    def replicates(self) -> int:
        """The most replicates that a cell, or a search, may get."""
        return self.amount.max if isinstance(self.amount, Until) else self.amount

    @property
    def last_look(self) -> int | None:
        """The replicates at which claims are last tested, if they are tested as the study runs."""
        stops_on_claims = isinstance(self.amount, Until) and self.amount.follows_claims
        return self.replicates if stops_on_claims else None

    @cached_property
    def crossed(self) -> dict[str, Any]:
        """The crossed factors and stages, and any argument solved for, at its two bounds."""
        listed = {name for row in self.listed for name in row}
        stages = {name: labels for name, labels in self.alternatives.items() if name not in listed}
        solved = {self.solve.argument: self.solve.between} if self.solve else {}
        return self.factors | stages | solved

    @cached_property
    def alternatives(self) -> dict[str, list[str]]:
        """The labels of each stage that has alternatives, and so is a factor."""
        return {name: list(given) for name, given in self.stages.items() if isinstance(given, dict)}

    @cached_property
    def setups(self) -> dict[Role, Storable]:
        if isinstance(self.setup, dict):
            return {Role("setup", family=name): step for name, step in self.setup.items()}
        return {SETUP: self.setup} if self.setup else {}

    @cached_property
    def stage_steps(self) -> dict[Role, Stage]:
        return {
            Role("stage", label, name): step
            for name, given in self.stages.items()
            for label, step in (given if isinstance(given, dict) else {"": given}).items()
        }

    @cached_property
    def variants(self) -> list[tuple[Role, Method]]:
        """Every method, with each `grid` expanded to one method for each combination."""
        found = []
        for family, method in self.families.items():
            axes = [named_levels(given) for given in method.grid.values()]
            for combination in itertools.product(*filter(None, axes)):  # an empty one is refused
                pairs = list(zip(method.grid, combination, strict=False))
                words = ", ".join(f"{name}={level_text(level)}" for name, (level, _) in pairs)
                arguments = method.arguments | {name: value for name, (_, value) in pairs}
                role = Role("method", f"{family} ({words})" if words else family, family)
                found.append((role, method.model_copy(update={"arguments": arguments})))
        return found

    @cached_property
    def methods(self) -> dict[str, Method]:
        return {role.label: method for role, method in self.variants}

    @cached_property
    def roles(self) -> dict[str, Role]:
        return {role.label: role for role, _ in self.variants}

    @cached_property
    def steps(self) -> dict[Role, Step]:
        """The functions that compute the rows."""
        steps = {**self.setups, DATA: self.data, **self.stage_steps, **dict(self.variants)}
        return steps | ({SCORE: self.score} if self.score else {})

    @cached_property
    def report_steps(self) -> dict[Role, Step]:
        """The functions that are applied to finished rows: `derive` and the user's measures."""
        measures = {
            measure_role(index, entry, measure): Step(use=measure.use)
            for index, entry in enumerate(self.report)
            for measure in entry.own_measures
        }
        return ({DERIVE: self.derive} if self.derive else {}) | measures

    @cached_property
    def figure_steps(self) -> dict[Role, Step]:
        """The functions that draw the entries' figures."""
        return {
            Role("figure", at=("report", index, "plot")): step
            for index, entry in enumerate(self.report)
            if (step := entry.plot.step)
        }

    def supplied(self, role: Role) -> tuple[str, ...]:
        """The arguments that the runner can give to a step."""
        names = ["rng"]
        if role == DATA and self.data.batch:
            names.append("replicates")
        if role.kind not in ("setup", "data"):
            names += ["data", *self.stages]
        if role == SCORE:
            names.append("result")
        return (*names, *(setup.name for setup in self.setups if role != SETUP))

    def step_called(self, name: str, condition: Condition) -> Role:
        """Find the step whose value a parameter of that name gets under a condition."""
        if name in self.stages:
            label = level_text(condition[name]) if name in self.alternatives else ""
            return Role("stage", label, name)
        return next(role for role in (DATA, *self.setups) if role.name == name)

    def timeout_of(self, role: Role) -> float:
        """The study's timeout holds for the steps whose failures become rows, and for no other."""
        usual = self.timeout if role.kind in ("stage", "method", "score") else None
        step = self.steps.get(role) or self.report_steps[role]
        return step.timeout or usual or math.inf

    @cached_property
    def limits(self) -> dict[str, Limits]:
        """By method, the timeouts of the steps in which its rows can time out."""
        others = {role.blame: self.timeout_of(role) for role in self.steps if role.blame}
        return {label: others | {"": self.timeout_of(role)} for label, role in self.roles.items()}

    @cached_property
    def factor_names(self) -> list[str]:
        return list(dict.fromkeys([*itertools.chain(*self.listed), *self.crossed]))

    @cached_property
    def named_levels(self) -> dict[str, list[tuple[Level, Any]]]:
        """By factor, each level as it is shown and as functions get it."""
        listed = {
            name: {
                level_text(row[name]): (shown(row[name]), row[name])
                for row in self.listed
                if name in row
            }
            for name in dict.fromkeys(itertools.chain(*self.listed))
        }
        crossed = {name: named_levels(given) for name, given in self.crossed.items()}
        return {name: list(levels.values()) for name, levels in listed.items()} | crossed

    @cached_property
    def levels(self) -> dict[str, list[Level]]:
        return {name: [level for level, _ in pairs] for name, pairs in self.named_levels.items()}

    @property
    def grid_size(self) -> tuple[int, int]:
        """The numbers of conditions (before `exclude`) and methods, without laying them out."""
        methods = sum(
            math.prod(len(named_levels(given)) or 1 for given in method.grid.values())
            for method in self.families.values()
        )
        crossed = math.prod(len(self.levels[name]) for name in self.crossed)
        if self.solve:  # its two bounds make one search
            crossed //= 2
        return max(len(self.listed), 1) * crossed, methods

    @cached_property
    def n_rows(self) -> int:
        """The most rows that the study can have. The two bounds of a search share one budget."""
        return self.replicates * sum(1 for _ in self.design.cell_keys()) // (2 if self.solve else 1)

    @cached_property
    def design(self) -> Design:
        """The conditions that remain after crossing and `exclude`, with the methods."""
        names = self.factor_names
        listed = [{name: shown(level) for name, level in row.items()} for row in self.listed]
        crossed = list(itertools.product(*(self.levels[name] for name in self.crossed)))
        rows = (
            row | dict(zip(self.crossed, levels, strict=True))
            for row in listed or [{}]
            for levels in crossed
        )
        excluded = list(map(self._choice, self.exclude))
        conditions = [
            {name: row[name] for name in names}
            for row in rows
            if not any(fits(row, choice) for choice in excluded)
        ]
        values = {
            name: {str(level): value for level, value in pairs if level is not value}
            for name, pairs in self.named_levels.items()
        }
        return Design(
            names,
            conditions,
            list(self.methods),
            when={
                label: self._choice(step.when) for label, step in self.methods.items() if step.when
            },
            values={name: by_label for name, by_label in values.items() if by_label},
        )

    def _choice(self, given: dict[str, Any]) -> dict[str, list[str]]:
        return {name: chosen(levels, self.levels[name]) for name, levels in given.items()}
