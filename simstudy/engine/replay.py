"""Run one replicate in this process, where a traceback or a debugger can reach it."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from simstudy.config.study import Study, describe, level_text
from simstudy.engine import worker
from simstudy.engine.caller import Caller
from simstudy.engine.gather import Gathered
from simstudy.engine.messages import BLOCK, Task
from simstudy.engine.plan import Plan, make_job
from simstudy.engine.replicates import TaskRun
from simstudy.errors import InputError, RunError, suggest
from simstudy.store.rows import Rows


def replay(
    gathered: Gathered,
    label: str,
    replicate: int,
    at: Mapping[str, str],
    on_error: Callable[[BaseException], None],
) -> Rows:
    """The one row that a run would store, had it no timeout."""
    functions, loaded = worker.load(make_job(gathered))
    plan, study = Plan(gathered, loaded), gathered.study
    if label not in study.methods:
        raise InputError(f'--method: there is no method "{label}".{suggest(label, study.methods)}')
    number = find_condition(study, at)
    cell = next(
        one for one in plan.cells_at(number, study.conditions[number]) if one.label == label
    )
    task = Task(cell.data, (cell.method,), cell.score, replicate, np.ones((1, 1), bool))
    if study.methods[label].batch:
        offset = (replicate - 1) % BLOCK
        wanted = np.arange(BLOCK)[None] == offset
        task = replace(task, first=replicate - offset, wanted=wanted, block=BLOCK)
    with threadpool_limits(1):
        outcome = TaskRun(task, Caller(functions, [0.0] * 4), None, on_error).outcome()
    if outcome.stop:
        cause = outcome.stop.message.partition(":\n")[0]  # the traceback is already on screen
        raise RunError(cause) if outcome.stop.replicate else InputError(cause)
    return outcome.rows[0]


def find_condition(study: Study, at: Mapping[str, str]) -> int:
    wanted = {}
    for name, text in at.items():
        if name not in study.factor_names:
            raise InputError(
                f'--at: there is no factor "{name}".{suggest(name, study.factor_names)}'
            )
        levels = [level_text(level) for level in study.levels(name)]
        wanted[name] = next((form for form in _spellings(text) if form in levels), None)
        if wanted[name] is None:
            raise InputError(f'--at: "{name}" has no level "{text}".{suggest(text, levels)}')
    matches = [
        number
        for number, condition in enumerate(study.conditions)
        if all(level_text(condition[name]) == level for name, level in wanted.items())
    ]
    if not matches:
        raise InputError(f"--at: the study has no condition with {describe(dict(at))}")
    for name in study.factor_names:
        levels = list({level_text(study.conditions[number][name]): None for number in matches})
        if len(levels) > 1:
            raise InputError(f"add --at {name}=LEVEL to say which condition.{suggest('', levels)}")
    return matches[0]


def _spellings(text: str) -> list[str]:
    try:
        return [text, level_text(float(text))]
    except ValueError:
        return [text, text.lower()]
