"""Compute one replicate again, to look inside it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from simstudy.api.replicate import Replicate
from simstudy.core.design import Condition, Design, describe, fits, level_text
from simstudy.core.errors import InputError, RunError, option, suggest
from simstudy.graph.cells import Graph
from simstudy.graph.code import StudyCode
from simstudy.graph.loading import started
from simstudy.graph.setups import set_up
from simstudy.languages.python.objects import from_a_worker
from simstudy.pool.process import Launcher
from simstudy.store.categories import categories_in, completed
from simstudy.worker.replaying import ERROR, Replay

_AT = option("at")


class Wanted(NamedTuple):
    """This names the row to replay, by its method, replicate and condition."""

    method: str
    replicate: int
    at: Mapping[str, str]  # each factor's level, as text


def replay_row(
    code: StudyCode, launcher: Launcher, wanted: Wanted, **at_a_terminal: Any
) -> Replicate | None:
    """Compute a row in a worker, exactly as a run does but with no timeout.

    An exception that a step raises is raised again here, unless the worker has shown it at a
    terminal. Return None if the user quits the debugger there.
    """
    with started(code, launcher, lambda _: None, 1) as (graph, workers):
        number, condition = _condition(graph, wanted)
        set_up(graph, [condition], workers.scratch, workers.run_apart)
        (cell,) = [
            candidate
            for candidate in graph.cells_at(number, condition)
            if candidate.label == wanted.method
        ]
        task = Replay((cell.end,), wanted.replicate, np.ones((1, 1), bool), **at_a_terminal)
        outcome = workers.first.run(task)
    seen = outcome.value or {}

    def fetch(name: str) -> Any:
        if isinstance(content := seen.get(name, "its process ended"), str):
            raise RunError(f"the {name} cannot be brought back from the worker: {content}")
        return from_a_worker(content, graph.code.pickled.classes)

    if isinstance(seen.get(ERROR), bytes):
        raise fetch(ERROR)
    if outcome.stop:
        if not (cause := outcome.stop.message.partition(":\n")[0]):  # the traceback is shown apart
            return None
        raise RunError(cause) if outcome.stop.replicate else InputError(cause)
    row = outcome.rows[0].only_outputs()
    if not row.ok[0]:
        raise RunError(f'the method "{wanted.method}" failed: {row.message[0]}')
    columns = completed(row, categories_in(row.outputs)).outputs
    outputs = {name: float(values[0]) for name, values in columns.items()}
    stages = [role.name for role in cell.roles if role.kind == "stage"]
    return Replicate(fetch, outputs, row.message[0], stages)


def _condition(graph: Graph, wanted: Wanted) -> tuple[int, Condition]:
    design, label, at, solved = graph.study.design, wanted.method, dict(wanted.at), {}
    if label not in design.methods:
        raise InputError(f'there is no method "{label}".{suggest(label, design.methods)}')
    if solve := graph.study.solve:  # any of its levels may have been tried
        try:
            level = float(at.pop(solve.argument))
        except (KeyError, ValueError):
            raise InputError(f"add {_AT} {solve.argument}=NUMBER to say which level") from None
        solved = {solve.argument: int(level) if solve.is_whole and level.is_integer() else level}
        at[solve.argument] = level_text(solve.between[0])
    number = find_condition(design, at)
    condition = design.conditions[number] | solved
    if not design.applies(number, label):
        raise InputError(f'"when" leaves the method "{label}" out at {describe(condition)}')
    return number, condition


def find_condition(design: Design, at: Mapping[str, str]) -> int:
    """Return the number of the one condition that has the levels in `at`, given as text."""
    wanted = {}
    for name, text in at.items():
        if name not in design.factors:
            raise InputError(f'{_AT}: there is no factor "{name}".{suggest(name, design.factors)}')
        levels = [level_text(level) for level in design.levels(name)]
        wanted[name] = next((form for form in _spellings(text) if form in levels), None)
        if wanted[name] is None:
            raise InputError(f'{_AT}: "{name}" has no level "{text}".{suggest(text, levels)}')
    matches = [
        number for number, condition in enumerate(design.conditions) if fits(condition, wanted)
    ]
    if not matches:
        raise InputError(f"{_AT}: the study has no condition with {describe(dict(at))}")
    for name in design.factors:
        levels = list({level_text(design.conditions[number][name]): None for number in matches})
        if len(levels) > 1:
            raise InputError(f"add {_AT} {name}=LEVEL to say which condition.{suggest('', levels)}")
    return matches[0]


def _spellings(text: str) -> list[str]:
    try:
        return [text, level_text(float(text))]
    except ValueError:
        return [text, text.lower()]
