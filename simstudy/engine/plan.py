"""Lay out a study: for each condition and method, what to call and what identifies its rows."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simstudy.config.binding import binding_problems, factors_taken
from simstudy.config.document import Problem
from simstudy.config.study import DATA, SCORE, SETUP, Role
from simstudy.design import Condition, describe, is_among
from simstudy.engine import streams
from simstudy.engine.staleness import libraries
from simstudy.engine.staleness.inputs import input_digest, input_name
from simstudy.engine.steps import StudyCode
from simstudy.engine.tasks import BLOCK, Call, Loaded, SetupValue, Task
from simstudy.store.files import digest
from simstudy.store.shard import CellId, Code, Inputs


@dataclass(frozen=True, eq=False)
class Cell:
    """Two cells have the same `id` when the factors that differ reach neither's functions."""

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


def task_for(cells: Sequence[Cell], first: int, wanted: NDArray[np.bool_]) -> Task:
    """The cells share a condition and a block size, and `wanted` has a row for each."""
    shared, methods = cells[0], tuple(cell.method for cell in cells)
    setup = max(cell.setup for cell in cells)
    return Task(
        shared.condition, shared.data, methods, shared.score, first, wanted, shared.block, setup
    )


class Plan:
    """Making one raises every problem that the config and its code have."""

    def __init__(self, code: StudyCode, loaded: Loaded) -> None:
        self.code, self.study, document = code, code.config.study, code.config.document
        self.signatures = {
            role: loaded.signatures[step.target]
            for role, step in code.steps.items()
            if step.target in loaded.signatures
        }
        self._foreign = loaded.versions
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
        self._versions = cache(libraries.versions)
        self.setups: dict[object, SetupValue] = {}  # which `setups.set_up` fills in
        self.inputs: Inputs = {}
        self.codes: dict[str, Code] = {}
        self.code_ids = {label: self._code_id(label) for label in self.study.methods}

    def lay_out(self, conditions: list[Condition], counts: Mapping[tuple[int, str], int]) -> None:
        """Set `cells` and `design`, once the set-up values are there.

        Cells have the study's replicates, or else their `counts`.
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
        arguments, defaults = self._arguments(SETUP, condition), self.signatures[SETUP].defaults
        return self._call(SETUP, condition, streams.setup_key(self.study.seed, arguments, defaults))

    def cells_at(self, number: int, condition: Condition) -> list[Cell]:
        study, defaults = self.study, self.signatures[DATA].defaults
        setup, setup_identity = self.setup_call(condition) if study.setup else (None, None)
        setup_stream = setup.stream if setup and self._takes_setup(DATA) else b""
        stream = streams.data_key(
            study.seed, self._arguments(DATA, condition), defaults, setup_stream
        )
        data, data_identity = self._call(DATA, condition, stream)
        score, score_identity = None, None
        if study.score:
            score, score_identity = self._call(SCORE, condition, streams.score_key(stream))
        cells = []
        for role, step in study.variants:
            if role.label in study.design.when and not is_among(
                condition, study.design.when[role.label]
            ):
                continue
            method, identity = self._call(role, condition, streams.method_key(stream, role.family))
            parts = [study.seed, role.family, step.batch, data_identity, identity, score_identity]
            code, file = self.code_ids[role.label], ""
            if SETUP in self._steps_of(role):
                value = self.setups[setup_identity]
                code, file = self._with_setup(code, value.digest), value.path
                parts.append(setup_identity)
            cell_id, block = CellId(streams.key(*parts).hex(), code), BLOCK if step.batch else 0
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

    def _steps_of(self, method: Role) -> list[Role]:
        roles = [role for role in (DATA, method, SCORE) if role in self.signatures]
        return [SETUP, *roles] if any(map(self._takes_setup, roles)) else roles

    def _with_setup(self, code_id: str, value: str) -> str:
        new = streams.key(code_id, value).hex()
        self.codes.setdefault(new, self.codes[code_id] | {"the set-up value": value})
        return new

    def _arguments(self, role: Role, condition: Condition) -> dict[str, object]:
        # Sorted, so that the order of keys in the file cannot reach a function's **kwargs.
        value_of = self.study.design.value_of
        levels = {name: value_of(name, condition[name]) for name in self.factors_taken[role]}
        return dict(sorted((self.study.steps[role].arguments | levels).items()))

    def _call(self, role: Role, condition: Condition, stream: bytes) -> tuple[Call, object]:
        """The call, and what identifies its results. There 1 and 1.0 differ, as in Python."""
        signature, arguments = self.signatures[role], self._arguments(role, condition)
        taken = tuple(name for name in self.study.supplied(role) if name in signature.parameters)
        # As `repr`, since a function can see the order of keys inside an argument.
        spelled = repr(streams.without_defaults(arguments, signature.defaults))
        call = Call(self.code.steps[role].target, str(role), arguments, stream, taken)
        return call, (self.study.steps[role].use, spelled)

    @cached_property
    def whole_files(self) -> Code:
        """Digests of the study's files and inputs, and the versions of all that they import."""
        files = {name: digest(text) for name, text in self.code.files.items()}
        inputs = {name: str(found) for name, found in self.inputs.items()}
        return files | inputs | self.versions

    @cached_property
    def versions(self) -> dict[str, str]:
        foreign = {name: one for own in self._foreign.values() for name, one in own.items()}
        return self._versions(frozenset(self.code.imports)) | foreign

    def has_same_files(self, whole: Code, label: str) -> bool:
        """Whether a method whose files had those digests is what it is now."""
        needed = self.codes[self.code_ids[label]].keys() & self.inputs.keys()
        return whole.items() <= self.whole_files.items() and needed <= whole.keys()

    def _code_id(self, label: str) -> str:
        folder, code, imports = self.code.config.folder, dict[str, str](), set()
        for role in self._steps_of(self.study.roles[label]):
            step = self.code.steps[role]
            for name, part in step.sources.reach.parts.items():
                code[name] = part if code.get(name, part) == part else f"{code[name]} {part}"
            imports |= step.sources.reach.imports
            code |= self._foreign.get(step.target, {})
            for given in step.inputs:
                name = input_name(Path(os.path.normpath(folder / given)), folder)
                if name not in self.inputs:
                    self.inputs[name] = input_digest(folder, name)
                code[name] = str(self.inputs[name])
        code |= self._versions(frozenset(imports))
        code_id = streams.key(code).hex()
        self.codes[code_id] = code
        return code_id
