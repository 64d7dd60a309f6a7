"""Compute one replicate again, to look inside it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from simstudy.api.replicate import Replicate
from simstudy.core.design import Condition, Design, describe, fits, level_text
from simstudy.core.errors import InputError, RunError, option, suggest
from simstudy.core.messages import SLOT_SIZE, Outcome, Task
from simstudy.core.rows import Rows
from simstudy.graph.cells import Graph, task_for
from simstudy.graph.code import StudyCode
from simstudy.graph.loading import started
from simstudy.graph.setups import RunAll, set_up
from simstudy.languages.python.objects import from_a_worker
from simstudy.pool.launcher import Launcher, new_launcher
from simstudy.store.categories import categories_in, completed
from simstudy.worker.replaying import Replaying
from simstudy.worker.serving import load

_AT = option("at")


class Wanted(NamedTuple):
    """This names the row to replay, by its method, replicate and condition."""

    method: str
    replicate: int
    at: Mapping[str, str]  # each factor's level, as text


def in_a_worker(code: StudyCode, launcher: Launcher, wanted: Wanted) -> Replicate:
    """Replay a replicate in a worker, exactly as a run computes it but with no timeout.

    An exception that the method raises is raised again here.
    """
    with (
        started(code, launcher, lambda _: None, 1) as (graph, workers),
        TemporaryDirectory() as folder,
    ):
        task = _task(graph, wanted, Path(folder), workers.run_apart)
        workers.first.job = replace(workers.first.job, timeout=None)
        outcome = workers.first.run(replace(task, replayed=True))
    seen = outcome.value or {}

    def fetch(name: str) -> Any:
        if isinstance(content := seen.get(name, "its process ended"), str):
            raise RunError(f"the {name} cannot be brought back from the worker: {content}")
        return from_a_worker(content, graph.code.pickled.classes)

    if isinstance(seen.get("error"), bytes):
        raise fetch("error")
    row = _row(outcome)
    if not row.ok[0]:
        raise RunError(f'the method "{wanted.method}" failed: {row.message[0]}')
    outputs = {name: float(values[0]) for name, values in row.outputs.items()}
    return Replicate(fetch, outputs, row.message[0])


def in_this_process(
    code: StudyCode,
    wanted: Wanted,
    on_data: Callable[[Any], None],
    on_error: Callable[[BaseException], None],
    run_method: Callable[..., Any] | None,
) -> Rows:
    """Replay a replicate in this process, where a debugger can reach it.

    This is only for a command that owns its process. `run_method`, if given, is called with the
    method's function and its arguments.
    """

    def run_apart(tasks: Sequence[Any]) -> list[Outcome]:
        """Run the set-up elsewhere, as a run does, so that it changes no global here."""
        with (
            closing(new_launcher()) as launcher,
            started(code, launcher, lambda _: None, 1) as (_, own),
        ):
            return own.run_apart(tasks)

    with TemporaryDirectory(prefix="simstudy-") as folder:
        caller, loaded = load(code.job(folder), [0.0] * SLOT_SIZE)
        graph = Graph(code, loaded)
        with threadpool_limits(1):
            task = _task(graph, wanted, Path(folder), run_apart)
            if run_method:
                caller.route(task.methods[0], run_method)
            return _row(Replaying(task, caller, on_data, on_error).outcome())


def _task(graph: Graph, wanted: Wanted, folder: Path, run_all: RunAll) -> Task:
    number, condition = _condition(graph, wanted)
    set_up(graph, [condition], folder, run_all)
    cells = [cell for cell in graph.cells_at(number, condition) if cell.label == wanted.method]
    block = cells[0].block or 1
    offset = (wanted.replicate - 1) % block
    task = task_for(cells, wanted.replicate - offset, np.arange(block)[None] == offset)
    return replace(task, alone=True)


def _row(outcome: Outcome) -> Rows:
    if outcome.stop:
        cause = outcome.stop.message.partition(":\n")[0]  # the traceback is shown apart
        raise RunError(cause) if outcome.stop.replicate else InputError(cause)
    if not outcome.rows:
        raise RunError("the method's block ended its process")
    row = outcome.rows[0].without_sketch()
    return completed(row, categories_in(row.outputs))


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
