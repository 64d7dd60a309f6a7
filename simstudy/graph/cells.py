"""Lay out a study: for each condition and method, what to call and what identifies its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from simstudy.config.binding import binding_problems, factors_taken, takes_replicate
from simstudy.config.document import Problem
from simstudy.config.study import DATA, SCORE, SETUP, Role
from simstudy.core import streams
from simstudy.core.design import Condition, describe, fits
from simstudy.core.messages import BLOCK, Call, Loaded, SetupValue, Task
from simstudy.graph.code import StudyCode
from simstudy.graph.fingerprints import Fingerprints
from simstudy.store.shard import CellId


@dataclass(frozen=True, eq=False)
class Cell:
    """A cell is one method under one condition, with the calls that compute its rows.

    Two cells have the same `id`, and so share rows, if they differ only in factors that none of
    their functions takes.
    """

    condition: int
    levels: Condition
    replicates: int
    label: str
    id: CellId
    data: Call
    method: Call
    score: Call | None
    block: int  # replicates that the method takes at once, or 0 if it is not batched
    setup: str  # the file of the set-up value, if a step takes it
    first: int = 1  # the first replicate, which is above 1 only for a job of an array

    @property
    def n_rows(self) -> int:
        return self.replicates - self.first + 1


def task_for(cells: Sequence[Cell], first: int, wanted: NDArray[np.bool_]) -> Task:
    """Build a task for cells that share a condition and a block size.

    `wanted` has a row for each cell, and a column for each replicate from `first` on.
    """
    shared, methods = cells[0], tuple(cell.method for cell in cells)
    setup = max(cell.setup for cell in cells)
    return Task(
        shared.condition, shared.data, methods, shared.score, first, wanted, shared.block, setup
    )


class Graph:
    """A graph binds a study to its loaded code, and lays out the cells to compute.

    Creating one raises all the problems of the config and its code together.
    """

    def __init__(self, code: StudyCode, loaded: Loaded) -> None:
        self.code, self.study, document = code, code.config.study, code.config.document
        self.signatures = {
            role: loaded.signatures[step.target]
            for role, step in code.steps.items()
            if step.target in loaded.signatures
        }
        first_users = {step.target: role for role, step in reversed(code.steps.items())}
        unloadable = [
            Problem((*first_users[target].place, "use"), message)
            for target, message in loaded.problems.items()
        ]
        unbound = binding_problems(self.study, self.signatures, document)
        document.refuse([*code.problems, *unloadable, *unbound])

        self.factors_taken = {
            role: factors_taken(self.study, signature)
            for role, signature in self.signatures.items()
            if role in self.study.steps
        }
        self.conditions, self.cells = self.study.design.conditions, list[Cell]()
        self.design = self.study.design
        self._cells_by_levels: dict[str, list[Cell]] = {}
        self.setups: dict[object, SetupValue] = {}  # which `setups.set_up` fills in
        self.fingerprints = Fingerprints(code, loaded.versions)
        self.code_ids = {
            label: self.fingerprints.of_steps(self._relied_on(role))
            for label, role in self.study.roles.items()
        }

    def lay_out(self, conditions: list[Condition], counts: Mapping[tuple[int, str], int]) -> None:
        """Set `cells` and `design` for these conditions, whose set-up values must be ready.

        `counts` gives the replicates by condition number and method. If it is empty, every cell has
        the study's number.
        """
        cells = []
        for number, levels in enumerate(conditions):
            if not counts:
                cells += self.cells_at(number, levels)
                continue
            if (name := describe(levels)) not in self._cells_by_levels:
                self._cells_by_levels[name] = self.cells_at(number, levels)
            known = self._cells_by_levels[name]
            cells += [
                replace(one, condition=number, replicates=counts[number, one.label])
                for one in known
            ]
        first: dict[bytes, int] = {}
        data_of = {
            cell.condition: first.setdefault(cell.data.stream, cell.condition) for cell in cells
        }
        self.conditions, self.cells = conditions, cells
        self.design = replace(
            self.study.design,
            conditions=conditions,
            setup=[
                self.setups[self.setup_call(one)[1]].numbers
                for one in conditions
                if self.study.setup
            ],
            data_of=[data_of.get(number, number) for number in range(len(conditions))],
        )

    def setup_call(self, condition: Condition) -> tuple[Call, object]:
        """Return the set-up call for a condition, and what identifies its value."""
        arguments, defaults = self._arguments(SETUP, condition), self.signatures[SETUP].defaults
        return self._call(SETUP, condition, streams.setup_key(self.study.seed, arguments, defaults))

    def cells_at(self, number: int, condition: Condition) -> list[Cell]:
        """Build a cell for each method that applies under the condition."""
        study, defaults = self.study, self.signatures[DATA].defaults
        setup, setup_identity = self.setup_call(condition) if study.setup else (None, None)
        setup_stream = setup.stream if setup and self._takes_setup(DATA) else b""
        stream = streams.data_key(
            study.seed, self._arguments(DATA, condition), defaults, setup_stream
        )
        data, data_identity = self._call(DATA, condition, stream)
        if study.data.batch:
            data, data_identity = (
                replace(data, batch=study.data.batch),
                [data_identity, study.data.batch],
            )
        score, score_identity = None, None
        if study.score:
            score, score_identity = self._call(SCORE, condition, streams.score_key(stream))
        cells = []
        for role, step in study.variants:
            if role.label in study.design.when and not fits(
                condition, study.design.when[role.label]
            ):
                continue
            method, identity = self._call(role, condition, streams.method_key(stream, role.family))
            is_batched = bool(step.batch)
            parts = [study.seed, role.family, is_batched, data_identity, identity, score_identity]
            code, file = self.code_ids[role.label], ""
            if SETUP in self._relied_on(role):
                value = self.setups[setup_identity]
                code, file = self.fingerprints.with_setup(code, value.digest), value.path
                parts.append(setup_identity)
            cell_id = CellId(streams.key(*parts).hex(), code)
            block = (data.batch or BLOCK) if step.batch else 0
            cells.append(
                Cell(
                    number,
                    condition,
                    study.replicates,
                    role.label,
                    cell_id,
                    data,
                    method,
                    score,
                    block,
                    file,
                )
            )
        return cells

    def _takes_setup(self, role: Role) -> bool:
        return (
            bool(self.study.setup)
            and role in self.signatures
            and "setup" in self.signatures[role].parameters
        )

    def note_key(self, label: str) -> str:
        """Return the key of the cache's notes on a method, which changes when its code does."""
        return f"{self.code_ids[label]} {label}"

    def steps_of_rows(self, label: str) -> list[Role]:
        """List the steps that are called for each of a method's rows."""
        return [role for role in (DATA, self.study.roles[label], SCORE) if role in self.signatures]

    def _relied_on(self, role: Role) -> list[Role]:
        """List the steps whose code can affect what this step returns, including itself."""
        if role.kind == "method":
            roles = self.steps_of_rows(role.label)
        else:
            roles = [DATA, SCORE] if role == SCORE else [role]
        return [SETUP, *roles] if role != SETUP and any(map(self._takes_setup, roles)) else roles

    def _arguments(self, role: Role, condition: Condition) -> dict[str, object]:
        # Sorted, so that the order of keys in the file cannot reach a function's **kwargs.
        value_of = self.study.design.value_of
        levels = {name: value_of(name, condition[name]) for name in self.factors_taken[role]}
        return dict(sorted((self.study.steps[role].arguments | levels).items()))

    def _call(self, role: Role, condition: Condition, stream: bytes) -> tuple[Call, object]:
        """Return a step's call, and what identifies its results.

        In that identity, unlike in a stream's key, 1 and 1.0 differ, as a function can tell them
        apart.
        """
        signature, arguments = self.signatures[role], self._arguments(role, condition)
        taken = tuple(name for name in self.study.supplied(role) if name in signature.parameters)
        taken += ("replicate",) if takes_replicate(role, self.study.steps[role], signature) else ()
        # As `repr`, since a function can see the order of keys inside an argument.
        spelled = repr(streams.without_defaults(arguments, signature.defaults))
        relies_on = tuple(self.code.steps[other].target for other in self._relied_on(role))
        call = Call(self.code.steps[role].target, str(role), arguments, stream, taken, relies_on)
        return call, (self.study.steps[role].use, spelled)
