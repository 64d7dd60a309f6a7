"""Lay out a study as cells, each with the calls that compute its rows and what identifies them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.config.binding import binding_problems, factors_taken, steps_taken, takes_replicate
from simstudy.config.document import Problem
from simstudy.config.steps import DATA, SCORE, Role
from simstudy.core import streams
from simstudy.core.design import Condition, describe, fits
from simstudy.core.messages import Loaded, SetupValue, Target
from simstudy.core.rows import concatenate
from simstudy.core.tasks import BLOCK, DATA_INPUT, RESULT_INPUT, Call, Memory, Task
from simstudy.graph.code import StudyCode
from simstudy.graph.fingerprints import Fingerprints
from simstudy.store import older
from simstudy.store.cell_id import CellId

_KINDS = ("setup", "data", "stage", "method", "score")
SCORES_FILES = "what the score's files do on import"  # its name in a `Code`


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


class Node(NamedTuple):
    """A node is a step under a condition: its call, and what identifies the value that it gives."""

    call: Call
    identity: tuple[str, str]  # its `use`, and its arguments as spelled
    behind: dict[Role, "Node"]  # every step that it takes, however indirectly
    asked: dict[str, object]  # its arguments, as the streams see them
    spelling: str  # what else a function could tell of them, if anything


def _types(value: object) -> str:
    """Describe an argument's types and order of keys, which levels mostly have in common."""
    if isinstance(value, dict):
        return repr({name: _types(item) for name, item in value.items()})
    if isinstance(value, list):
        return " ".join(map(_types, value))
    return repr(value) if value == 0 else type(value).__name__  # as 0.0 and -0.0 differ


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
        steps = {role: self.signatures[role] for role in self.study.steps}
        self.factors_taken = {role: factors_taken(self.study, own) for role, own in steps.items()}
        self.steps_taken = {role: steps_taken(self.study, role, own) for role, own in steps.items()}
        self.conditions, self.cells = self.study.design.conditions, list[Cell]()
        self.design = self.study.design
        self.values: list[Cell] = []  # of the steps with `store`, whose values are logged as rows
        self.setups: dict[Call, SetupValue] = {}  # which `setups.set_up` fills in
        self.step_seconds: dict[str, float] = {}  # for one replicate, by name, but for the methods
        self.fingerprints = Fingerprints(code, loaded.versions)
        self.to_store = {
            str(role): role for role, step in self.study.steps.items() if getattr(step, "store", 0)
        }
        self._nodes: dict[object, Node] = {}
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
            end = method = self.node(role, condition, known)
            if study.score:
                end = self._node(SCORE, condition, known, {RESULT_INPUT: (role, method)})
            nodes = end.behind | {SCORE if study.score else role: end}
            roles = self._in_order(nodes)
            nodes = {one: nodes[one] for one in roles}
            cell_id, older_key = self._cell_id(nodes), self._older_key(role, nodes)
            called = tuple(one for one in roles if one.kind != "setup")
            place = number, condition, study.replicates, role.label
            cells.append(Cell(*place, cell_id, end.call, called, older_key=older_key))
        return cells

    def value_cell(self, role: Role, condition: Condition) -> Cell:
        """Build the cell whose rows are a step's values. A set-up has one row."""
        end = self.node(role, condition, {})
        nodes = end.behind | {role: end}
        roles = self._in_order(nodes)
        key, code = self._cell_id({one: nodes[one] for one in roles}, but=role)
        if role.kind == "method" and self.study.score:
            on_import = self.code.steps[SCORE].sources.outline.on_import
            code = self._with_part(code, SCORES_FILES, on_import)
        called = (*(one for one in roles if one.kind != "setup" and one != role), role)
        cell_id = CellId(streams.key(key, "values").hex(), code)
        return Cell(0, condition, 1, str(role), cell_id, end.call, called, holds_values=True)

    def can_store(self, role: Role) -> bool:
        """Say whether later steps can do without the call of a step, and of those before it."""
        for roles in map(self.roles_of, self.study.methods):
            for step in self.roles_of(str(role)) if role in roles else ():
                others = [one for one in roles if one.kind != "setup" and one.name != step.name]
                if step.kind not in ("setup", "score") and not self.code.may_spare(step, others):
                    return False
        return True

    def _value_cells(self) -> list[Cell]:
        roles = {name: role for name, role in self.to_store.items() if self.can_store(role)}
        last_users = {
            call: cell
            for cell in (sorted(self.cells, key=lambda cell: cell.replicates) if roles else ())
            for call in cell.end.chain
            if call.name in roles
        }
        setups = {
            self.node(role, condition, {}).call: (role, condition)
            for role in roles.values()
            for condition in (self.conditions if role.kind == "setup" else ())
        }
        return [self.value_cell(*place) for place in setups.values()] + [
            replace(
                self.value_cell(roles[call.name], cell.levels),
                condition=cell.condition,
                replicates=cell.replicates,
            )
            for call, cell in last_users.items()
        ]

    def node(self, role: Role, condition: Condition, known: dict[Role, Node]) -> Node:
        """Return a step's node under a condition. `known` holds those found so far for it."""
        if role not in known:
            known[role] = self._node(role, condition, known, {})
        return known[role]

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
        found |= {SCORE} if self.study.score and last.kind == "method" else set()
        while True:
            names = {name for role in found for name in self.steps_taken[role]}
            if not (more := {role for role in self.study.steps if role.name in names} - found):
                return self._in_order(found)
            found |= more

    def _in_order(self, roles: Iterable[Role]) -> tuple[Role, ...]:
        """Sort steps by kind and name, so that the order of a config's keys changes no key."""
        return tuple(sorted(roles, key=lambda role: (_KINDS.index(role.kind), role[1:3])))

    def _node(
        self,
        role: Role,
        condition: Condition,
        known: dict[Role, Node],
        scored: Mapping[str, tuple[Role, Node]],
    ) -> Node:
        """Find or make a node. Equal calls share one, which is how each comes to be made once."""
        study, signature = self.study, self.signatures[role]
        names = [*([] if role.kind in ("setup", "data") else [DATA_INPUT]), *self.steps_taken[role]]
        sources = {name: study.step_called(name, condition) for name in names}
        taken = {name: (one, self.node(one, condition, known)) for name, one in sources.items()}
        taken |= scored
        arguments = self._arguments(role, condition)
        # As `repr`, since a function can tell 1 from 1.0, and see the order of an argument's keys.
        identity = (
            study.steps[role].use,
            repr(streams.without_defaults(arguments, signature.defaults)),
        )
        key = role, identity, *(node.call for _, node in taken.values())
        if key not in self._nodes:
            behind: dict[Role, Node] = {}
            for source, node in taken.values():
                behind |= node.behind | {source: node}
            inputs = {name: node.call for name, (_, node) in taken.items()}
            call = self._call(role, arguments, inputs, tuple(behind), describe(condition))
            asked = streams.essential(arguments, signature.defaults)
            given = streams.without_defaults(arguments, signature.defaults)
            is_plain = repr(given) == repr(json.loads(streams.spelled(asked)))
            self._nodes[key] = Node(
                call, identity, behind, asked, "" if is_plain else _types(given)
            )
        return self._nodes[key]

    def _arguments(self, role: Role, condition: Condition) -> dict[str, object]:
        # Sorted, so that the order of keys in the file cannot reach a function's **kwargs.
        value_of = self.study.design.value_of
        levels = {name: value_of(name, condition[name]) for name in self.factors_taken[role]}
        return dict(sorted((self.study.steps[role].arguments | levels).items()))

    def _call(
        self,
        role: Role,
        arguments: dict[str, object],
        taken: Mapping[str, Call],
        behind: tuple[Role, ...],
        where: str,
    ) -> Call:
        study, step, signature = self.study, self.study.steps[role], self.signatures[role]
        supplied = [name for name in study.supplied(role) if name in signature.parameters]
        supplied += ["replicate"] if takes_replicate(role, step, signature) else []
        setups = {name: call for name, call in taken.items() if call.kind == "setup"}
        inputs = {name: call for name, call in taken.items() if name not in setups}
        if len(inputs) > 1 and DATA_INPUT not in supplied:
            del inputs[DATA_INPUT]  # they are behind the others, and needless if those are stored
        # A file's settings hold for the steps after it, and the score's for every method.
        relied_on = {role, *(one for one in behind if one.kind != "method")}
        relied_on |= {SCORE} if role.kind == "method" and study.score else set()
        batch = getattr(step, "batch", 0) and (study.data.batch or BLOCK)
        return Call(
            self.code.steps[role].target,
            role.kind,
            str(role),
            arguments,
            self._stream(role, arguments, taken),
            tuple(supplied),
            inputs=inputs,
            setups={name: self.setups[call].path for name, call in setups.items()},
            relies_on=tuple(self.code.steps[one].target for one in self._in_order(relied_on)),
            batch=int(batch or 0),
            timeout=study.timeout_of(role),
            blame=role.blame,
            where=where,
        )

    def _stream(self, role: Role, arguments: dict[str, object], taken: Mapping[str, Call]) -> bytes:
        seed, defaults = self.study.seed, self.signatures[role].defaults
        setups = [taken[name].stream for name in sorted(taken)]
        if role.kind == "setup":
            return streams.setup_key(seed, arguments, defaults, role.family, setups)
        if role == DATA:
            return streams.data_key(seed, arguments, defaults, *setups)
        data = taken[DATA_INPUT].stream
        if role.kind == "stage":
            return streams.stage_key(data, role.family, role.label)
        return streams.score_key(data) if role == SCORE else streams.method_key(data, role.family)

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
                code = self.fingerprints.with_setup(code, role.family, digest)
            if node.spelling:
                code = self._with_part(code, spelling_part(role), f"{role.name} {node.spelling}")
        return CellId(streams.key(*asked).hex(), code)

    def _with_part(self, code: str, name: str, part: str) -> str:
        codes, extended = self.fingerprints.codes, streams.key(code, part).hex()
        codes[extended] = codes[code] | {name: part}
        return extended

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
            for name, value in self.setups[self.node(role, condition, {}).call].numbers.items():
                is_ambiguous = found.setdefault(name, value) is not value and found[name] != value
                if is_ambiguous and any(name in entry.names_read for entry in self.study.report):
                    message = f'two set-ups give "{name}", which an entry uses. Rename one'
                    self.code.config.document.refuse([Problem(role.place, message)])
        return found
