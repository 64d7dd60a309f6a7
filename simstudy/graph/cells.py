"""Lay out a study as cells, each with the calls that compute its rows and what identifies them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from simstudy.config.binding import binding_problems
from simstudy.config.document import Problem
from simstudy.config.steps import DATA, SCORE, Role
from simstudy.core import streams
from simstudy.core.design import Condition, describe, fits
from simstudy.core.messages import Loaded, SetupValue, Target
from simstudy.core.rows import concatenate
from simstudy.core.tasks import Call, Memory, Task
from simstudy.graph.code import StudyCode
from simstudy.graph.fingerprints import Fingerprints
from simstudy.graph.nodes import Node, Nodes, sorted_roles
from simstudy.store import older
from simstudy.store.cell_id import SETUP_VALUE, CellId

SCORES_FILES = "what the score's files do on import"  # its name in a `Code`


def setup_part(role: Role) -> str:
    """Name the part of a `Code` that has the digest of a set-up's value."""
    return f"{SETUP_VALUE} {role.family}".strip()


def spelling_part(role: Role) -> str:
    """Name the part of a `Code` that tells a step's 1 from 1.0. It has no method's label."""
    return f"the spelling of the arguments of {'the method' if role.kind == 'method' else role}"


@dataclass(frozen=True, eq=False)
class Cell:
    """A cell is one method under one condition. `end` is the last of the calls behind its rows.

    Two cells have the same `id`, and so share rows, if they differ only in factors that none of
    their functions takes.
    """

    condition: int
    levels: Condition
    replicates: int
    label: str
    id: CellId
    end: Call
    roles: tuple[Role, ...]  # the steps that are called for each row
    first: int = 1  # the first replicate, which is above 1 only for a job of an array
    older_key: str = ""  # under which formats 1 and 2 stored its rows
    holds_values: bool = False  # its rows are the values of a step with `store`, which is its label

    @property
    def data(self) -> Call:
        return self.end.chain[0]

    @property
    def block(self) -> int:
        return self.end.block

    @property
    def n_rows(self) -> int:
        return self.replicates - self.first + 1


def task_for(cells: Sequence[Cell], first: int, wanted: NDArray[np.bool_]) -> Task:
    return Task(tuple(cell.end for cell in cells), first, wanted)


def task_for_values(call: Call, first: int, wanted: NDArray[np.bool_]) -> Task:
    """Ask for a step's values, as the rows that would be stored."""
    memory = Memory(values={call: concatenate([])}, gives_values=True)
    return Task((call,), first, wanted, memory=memory)


def times_called(cells: Iterable[Cell]) -> dict[Call, int]:
    """Count the replicates in which each of the cells' calls is made."""
    counts: dict[Call, int] = {}
    for cell in cells:
        for call in cell.end.chain:
            counts[call] = max(counts.get(call, 0), cell.n_rows)
    return counts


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
        self.design = self.study.design
        self.conditions, self.cells = self.design.conditions, list[Cell]()
        self.values: list[Cell] = []  # of the steps with `store`, whose values are logged as rows
        self.setups: dict[Call, SetupValue] = {}  # which `setups.set_up` fills in
        self._nodes = Nodes(code, self.signatures, self.setups)
        self.factors_taken, self.steps_taken = self._nodes.factors_taken, self._nodes.steps_taken
        self.step_seconds: dict[str, float] = {}  # for one replicate, by name, but for the methods
        self.fingerprints = Fingerprints(code, loaded.versions)
        self.to_store = {
            str(role): role for role, step in self.study.steps.items() if getattr(step, "store", 0)
        }
        self._cells_by_levels: dict[str, list[Cell]] = {}
        self._code_of, self.roles_of = cache(self.fingerprints.of_steps), cache(self._roles_of)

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
            cells += [
                replace(cell, condition=number, replicates=counts[number, cell.label])
                for cell in self._cells_by_levels[name]
            ]
        # Conditions that draw the same data all point to the first of them.
        first_with: dict[bytes, int] = {}
        data_of = {}
        for cell in cells:
            data_of[cell.condition] = first_with.setdefault(cell.data.stream, cell.condition)
        self.conditions, self.cells = conditions, cells
        self.values = self._value_cells()
        self.design = replace(
            self.study.design,
            conditions=conditions,
            setup=list(map(self._numbers_at, conditions)) if self.study.setups else [],
            data_of=[data_of.get(number, number) for number in range(len(conditions))],
        )

    def cells_at(self, number: int, condition: Condition) -> list[Cell]:
        """Build a cell for each method that applies under the condition."""
        study, cells, known = self.study, [], dict[Role, Node]()
        for role, _ in study.variants:
            if not fits(condition, study.design.when.get(role.label, {})):
                continue
            end = self._nodes.at(role, condition, known)
            if study.score:
                end = self._nodes.score_of(end, condition, known)
            nodes = end.chain()
            cell = Cell(
                condition=number,
                levels=condition,
                replicates=study.replicates,
                label=role.label,
                id=self._cell_id(nodes),
                end=end.call,
                roles=tuple(step for step in nodes if step.kind != "setup"),
                older_key=self._older_key(role, nodes),
            )
            cells.append(cell)
        return cells

    def value_cell(self, role: Role, condition: Condition) -> Cell:
        """Build the cell whose rows are a step's values. A set-up has one row."""
        end = self._nodes.at(role, condition, {})
        nodes = end.chain()
        key, code = self._cell_id(nodes, but=role)
        if role.kind == "method" and self.study.score:
            on_import = self.code.steps[SCORE].sources.outline.on_import
            code = self.fingerprints.with_part(code, SCORES_FILES, on_import)
        called = (*(step for step in nodes if step.kind != "setup" and step != role), role)
        cell_id = CellId(streams.key(key, "values").hex(), code)
        return Cell(0, condition, 1, str(role), cell_id, end.call, called, holds_values=True)

    def can_store(self, role: Role) -> bool:
        """Say whether a stored value can replace the calls of a step and of those before it."""
        for roles in map(self.roles_of, self.study.methods):
            if role not in roles:
                continue
            for skipped in self.roles_of(str(role)):
                if skipped.kind in ("setup", "score"):
                    continue
                rest = [
                    step for step in roles if step.kind != "setup" and step.name != skipped.name
                ]
                if not self.code.may_spare(skipped, rest):
                    return False
        return True

    def _value_cells(self) -> list[Cell]:
        """Build a cell for each distinct call of the steps with `store`."""
        roles = {name: role for name, role in self.to_store.items() if self.can_store(role)}
        if not roles:
            return []
        cells = [
            self.value_cell(role, condition)
            for role in roles.values()
            if role.kind == "setup"
            for condition in self.calls_of(role, self.conditions).values()
        ]
        longest_users = {
            call: cell
            for cell in sorted(self.cells, key=lambda cell: cell.replicates)
            for call in cell.end.chain
            if call.name in roles
        }
        for call, user in longest_users.items():
            cell = self.value_cell(roles[call.name], user.levels)
            cells.append(replace(cell, condition=user.condition, replicates=user.replicates))
        return cells

    def calls_of(self, role: Role, conditions: Iterable[Condition]) -> dict[Call, Condition]:
        """Find a step's distinct calls under some conditions, each with the last that makes it."""
        return {self._nodes.at(role, condition, {}).call: condition for condition in conditions}

    def setups_in_order(self) -> list[Role]:
        """List the set-ups, each after those that it takes."""
        roles = {role.name: role for role in self.study.setups}
        order = TopologicalSorter({name: self.steps_taken[role] for name, role in roles.items()})
        return [roles[name] for name in order.static_order()]

    def note_key(self, label: str) -> str:
        """Return the key of the cache's notes on a method, which changes when its code does."""
        return f"{self._code_of(self.roles_of(label))} {label}"

    def other_seconds(self, cell: Cell) -> float:
        """Estimate what a row computed by itself costs, beyond its method's seconds."""
        return sum(self.step_seconds.get(call.name, 0) for call in cell.end.chain)

    def total_step_seconds(self) -> dict[str, float]:
        """Estimate the seconds that the cells need of each step in `step_seconds`."""
        totals = dict.fromkeys(self.step_seconds, 0.0)
        for call, count in times_called(self.cells).items():
            if call.name in totals:
                totals[call.name] += count * self.step_seconds[call.name]
        return totals

    def targets_of(self, label: str) -> tuple[Target, ...]:
        return tuple(self.code.steps[role].target for role in self.roles_of(label))

    def _roles_of(self, label: str) -> tuple[Role, ...]:
        """List the steps that a method's rows may need, with every alternative of a stage.

        A step's name in place of the label gives those that its values need.
        """
        last = self.study.roles.get(label) or {str(role): role for role in self.study.steps}[label]
        found = {last} if last.kind == "setup" else {DATA, last}
        if self.study.score and last.kind == "method":
            found.add(SCORE)
        while True:
            names = {name for role in found for name in self.steps_taken[role]}
            taken = {role for role in self.study.steps if role.name in names}
            if taken <= found:
                return sorted_roles(found)
            found |= taken

    def _cell_id(self, nodes: Mapping[Role, Node], but: Role | None = None) -> CellId:
        """Identify a cell's rows by the streams and arguments, and by the code and set-up values.

        The key takes 1 and 1.0 as one argument, as the streams do. A function can tell them apart,
        so how the arguments are spelled counts with the code.
        """
        asked = [
            [role.name, node.call.stream.hex(), node.call.batch, node.asked]
            for role, node in nodes.items()
        ]
        code = self._code_of(tuple(nodes))
        for role, node in nodes.items():
            if role.kind == "setup" and role != but:  # whose own value is yet to be found
                digest = self.setups[node.call].digest
                code = self.fingerprints.with_part(code, setup_part(role), digest)
            if node.spelling:
                spelling = f"{role.name} {node.spelling}"
                code = self.fingerprints.with_part(code, spelling_part(role), spelling)
        return CellId(streams.key(*asked).hex(), code)

    def _older_key(self, method: Role, nodes: Mapping[Role, Node]) -> str:
        steps = [nodes[DATA], nodes[method], nodes.get(SCORE)]
        steps += [node for role, node in nodes.items() if role.kind in ("setup", "stage")]
        identities = [node.identity if node else None for node in steps]
        is_batched, size = bool(nodes[method].call.batch), self.study.data.batch
        return older.key_of(self.study.seed, method.family, is_batched, size, identities)

    def _numbers_at(self, condition: Condition) -> dict[str, float | dict[str, float]]:
        """Gather the numbers of all set-ups, and refuse a name that an entry needs and two give."""
        found: dict[str, float | dict[str, float]] = {}
        for role in self.study.setups:
            (call,) = self.calls_of(role, [condition])
            for name, value in self.setups[call].numbers.items():
                is_ambiguous = found.setdefault(name, value) is not value and found[name] != value
                if is_ambiguous and any(name in entry.names_read for entry in self.study.report):
                    message = f'two set-ups give "{name}", which an entry uses. Rename one'
                    self.code.config.document.refuse([Problem(role.place, message)])
        return found
