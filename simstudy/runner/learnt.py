"""Note the times of a study's steps and the values of its set-ups, and recall them later."""

from collections.abc import Mapping, Sequence

from simstudy.config.steps import Role
from simstudy.core import streams
from simstudy.core.design import Condition
from simstudy.core.messages import SetupValue
from simstudy.core.tasks import Call, Timing
from simstudy.graph.cells import Graph
from simstudy.store.notes import Notes


def _timed_steps(graph: Graph) -> dict[str, Role]:
    """List the steps whose times are noted. A method's are in its rows instead."""
    return {str(role): role for role in graph.study.steps if role.kind not in ("setup", "method")}


def _key(graph: Graph, role: Role) -> str:
    return f"{graph.code.steps[role].digest} {role}"


def recall_timings(graph: Graph, notes: Notes) -> None:
    """Give the graph its steps' mean seconds. An edited step is taken to be as slow as it was."""
    latest = {key.partition(" ")[2]: timing for key, timing in notes.timings.items()}
    for name, role in _timed_steps(graph).items():
        if timing := notes.timings.get(_key(graph, role)) or latest.get(name):
            calls, seconds = timing
            graph.step_seconds[name] = seconds / calls


def add_timings(
    graph: Graph, notes: Notes, timings: Mapping[str, Timing], keys: Mapping[str, str]
) -> None:
    for name in timings.keys() & keys.keys():
        calls, seconds = notes.timings.get(keys[name], (0, 0))
        calls, seconds = calls + timings[name].calls, seconds + timings[name].seconds
        notes.timings[keys[name]] = [calls, seconds]
        graph.step_seconds[name] = seconds / calls


def timing_keys(graph: Graph) -> dict[str, str]:
    return {name: _key(graph, role) for name, role in _timed_steps(graph).items()}


def note_setups(graph: Graph, notes: Notes) -> None:
    roles = {str(role): role for role in graph.study.setups}
    for call, value in graph.setups.items():
        for key in _setup_keys(graph, roles[call.name], call):
            notes.setups[key] = [value.digest, value.numbers]


def assume_setups(graph: Graph, conditions: Sequence[Condition], notes: Notes) -> None:
    """Give the graph the set-up values that it last had, without calling a set-up."""
    for role in graph.setups_in_order():
        for call in graph.calls_of(role, conditions):
            known = filter(None, map(notes.setups.get, _setup_keys(graph, role, call)))
            digest, numbers = next(known, ("unknown", {}))
            graph.setups[call] = SetupValue("", digest, numbers, seconds=0.0)


def _setup_keys(graph: Graph, role: Role, call: Call) -> list[str]:
    """A value is filed under its call with its code, and under its call alone."""
    return [streams.key(call.stream.hex(), graph.code.steps[role].digest).hex(), call.stream.hex()]
