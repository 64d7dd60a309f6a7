"""Make the call of each step under a condition, with its arguments, its inputs and its stream."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from simstudy.config.binding import factors_taken, steps_taken, takes_replicate
from simstudy.config.steps import DATA, SCORE, Role
from simstudy.core import streams
from simstudy.core.design import Condition, describe
from simstudy.core.messages import SetupValue
from simstudy.core.signature import Signature
from simstudy.core.tasks import BLOCK, DATA_INPUT, RESULT_INPUT, Call
from simstudy.graph.code import StudyCode

_KINDS = ("setup", "data", "stage", "method", "score")


class Node(NamedTuple):
    """A node is a step under a condition: its call, and what identifies the value that it gives."""

    role: Role
    call: Call
    identity: tuple[str, str]  # its `use`, and its arguments as spelled
    behind: dict[Role, "Node"]  # every step that it takes, however indirectly
    asked: dict[str, object]  # its arguments, as the streams see them
    spelling: str  # what the streams ignore and a function can see, such as 1.0 for 1, or else ""

    def chain(self) -> dict[Role, "Node"]:
        """Give this node and all those behind it, in the order of `sorted_roles`."""
        nodes = self.behind | {self.role: self}
        return {role: nodes[role] for role in sorted_roles(nodes)}


def sorted_roles(roles: Iterable[Role]) -> tuple[Role, ...]:
    """Sort steps by kind and name, so that the order of a config's keys changes no digest."""
    return tuple(sorted(roles, key=lambda role: (_KINDS.index(role.kind), role.label, role.family)))


class Nodes:
    """Makes a study's nodes. Equal calls share one, which is how each comes to be made only once.

    `setups` must have a set-up's value before a step that takes it is asked for.
    """

    def __init__(
        self,
        code: StudyCode,
        signatures: Mapping[Role, Signature],
        setups: Mapping[Call, SetupValue],
    ) -> None:
        self._code, self._signatures, self._setups = code, signatures, setups
        self._study = study = code.config.study
        self.factors_taken = {role: factors_taken(study, signatures[role]) for role in study.steps}
        self.steps_taken = {
            role: steps_taken(study, role, signatures[role]) for role in study.steps
        }
        self._made: dict[object, Node] = {}

    def at(self, role: Role, condition: Condition, known: dict[Role, Node]) -> Node:
        """Return a step's node under a condition. `known` holds those found so far for it."""
        if role not in known:
            known[role] = self._node(role, condition, self._taken_by(role, condition, known))
        return known[role]

    def score_of(self, method: Node, condition: Condition, known: dict[Role, Node]) -> Node:
        taken = self._taken_by(SCORE, condition, known) | {RESULT_INPUT: method}
        return self._node(SCORE, condition, taken)

    def _taken_by(
        self, role: Role, condition: Condition, known: dict[Role, Node]
    ) -> dict[str, Node]:
        """Find the nodes whose values a step takes, by parameter. All after the data take those."""
        names = list(self.steps_taken[role])
        if role.kind not in ("setup", "data"):
            names.insert(0, DATA_INPUT)
        step_called = self._study.step_called
        return {name: self.at(step_called(name, condition), condition, known) for name in names}

    def _node(self, role: Role, condition: Condition, taken: Mapping[str, Node]) -> Node:
        arguments, defaults = self._arguments(role, condition), self._signatures[role].defaults
        given = streams.without_defaults(arguments, defaults)
        # As `repr`, since a function can tell 1 from 1.0, and see the order of an argument's keys.
        identity = self._study.steps[role].use, repr(given)
        key = role, identity, *(node.call for node in taken.values())
        if key not in self._made:
            behind: dict[Role, Node] = {}
            for node in taken.values():
                behind |= node.behind | {node.role: node}
            inputs = {name: node.call for name, node in taken.items()}
            call = self._call(role, arguments, inputs, tuple(behind), describe(condition))
            asked = streams.essential(arguments, defaults)
            is_spelled_plainly = repr(given) == repr(json.loads(streams.spelled(asked)))
            spelling = "" if is_spelled_plainly else _types(given)
            self._made[key] = Node(role, call, identity, behind, asked, spelling)
        return self._made[key]

    def _arguments(self, role: Role, condition: Condition) -> dict[str, object]:
        value_of = self._study.design.value_of
        levels = {name: value_of(name, condition[name]) for name in self.factors_taken[role]}
        # Sorted, so that the order of keys in the file cannot reach a function's **kwargs.
        return dict(sorted((self._study.steps[role].arguments | levels).items()))

    def _call(
        self,
        role: Role,
        arguments: dict[str, object],
        taken: Mapping[str, Call],
        behind: tuple[Role, ...],
        where: str,
    ) -> Call:
        study, step, signature = self._study, self._study.steps[role], self._signatures[role]
        supplied = [name for name in study.supplied(role) if name in signature.parameters]
        if takes_replicate(role, step, signature):
            supplied.append("replicate")
        setups = {name: call for name, call in taken.items() if call.kind == "setup"}
        inputs = {name: call for name, call in taken.items() if name not in setups}
        if len(inputs) > 1 and DATA_INPUT not in supplied:
            del inputs[DATA_INPUT]  # they are behind the others, and needless if those are stored
        # A file's settings hold for the steps after it, and the score's for every method.
        relied_on = {role, *(earlier for earlier in behind if earlier.kind != "method")}
        if role.kind == "method" and study.score:
            relied_on.add(SCORE)
        is_batched = getattr(step, "batch", False)
        return Call(
            self._code.steps[role].target,
            role.kind,
            str(role),
            arguments,
            self._stream(role, arguments, taken),
            tuple(supplied),
            inputs=inputs,
            setups={name: self._setups[call].path for name, call in setups.items()},
            relies_on=tuple(self._code.steps[used].target for used in sorted_roles(relied_on)),
            batch=int(study.data.batch or BLOCK) if is_batched else 0,
            timeout=study.timeout_of(role),
            blame=role.blame,
            where=where,
        )

    def _stream(self, role: Role, arguments: dict[str, object], taken: Mapping[str, Call]) -> bytes:
        seed, defaults = self._study.seed, self._signatures[role].defaults
        setups = [taken[name].stream for name in sorted(taken)]
        if role.kind == "setup":
            return streams.setup_key(seed, arguments, defaults, role.family, setups)
        if role == DATA:
            return streams.data_key(seed, arguments, defaults, *setups)
        data = taken[DATA_INPUT].stream
        if role.kind == "stage":
            return streams.stage_key(data, role.family, role.label)
        return streams.score_key(data) if role == SCORE else streams.method_key(data, role.family)


def _types(value: object) -> str:
    """Describe an argument's types and order of keys, which levels mostly have in common."""
    if isinstance(value, dict):
        return repr({name: _types(item) for name, item in value.items()})
    if isinstance(value, list):
        return " ".join(map(_types, value))
    return repr(value) if value == 0 else type(value).__name__  # as 0.0 and -0.0 differ
