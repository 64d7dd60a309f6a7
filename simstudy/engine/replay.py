"""Run one replicate in this process, where a traceback or a debugger can reach it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from simstudy.design import Design, describe, fits, level_text
from simstudy.engine.plan import Plan, task_for
from simstudy.engine.setups import set_up
from simstudy.engine.steps import StudyCode
from simstudy.engine.worker.main import load
from simstudy.engine.worker.replicates import TaskRunner
from simstudy.engine.worker.setup import set_up as make_setup
from simstudy.errors import InputError, RunError, option, suggest
from simstudy.store.rows import Rows

_AT = option("at")


def replay(
    code: StudyCode,
    label: str,
    replicate: int,
    at: Mapping[str, str],
    on_error: Callable[[BaseException], None],
) -> Rows:
    """The one row that a run would store, had it no timeout."""
    scratch = TemporaryDirectory(prefix="simstudy-")
    caller, loaded = load(code.job(scratch.name), [0.0] * 4)
    plan, design = Plan(code, loaded), code.config.study.design
    if label not in design.methods:
        raise InputError(f'there is no method "{label}".{suggest(label, design.methods)}')
    at, solved = dict(at), {}
    if solve := plan.study.solve:  # any of its levels may have been tried
        try:
            solved = {solve.argument: (int if solve.is_whole else float)(at.pop(solve.argument))}
        except (KeyError, ValueError):
            raise InputError(f"add {_AT} {solve.argument}=NUMBER to say which level") from None
        at[solve.argument] = level_text(solve.between[0])
    number = find_condition(design, at)
    condition = design.conditions[number] | solved
    if not design.applies(number, label):
        raise InputError(f'"when" leaves the method "{label}" out at {describe(condition)}')
    with threadpool_limits(1), scratch as folder:
        set_up(
            plan,
            [condition],
            Path(folder),
            lambda tasks: [make_setup(one, caller) for one in tasks],
        )
        cells = [cell for cell in plan.cells_at(number, condition) if cell.label == label]
        block = cells[0].block or 1
        offset = (replicate - 1) % block
        task = task_for(cells, replicate - offset, np.arange(block)[None] == offset)
        outcome = TaskRunner(replace(task, alone=True), caller, None, on_error).outcome()
    if outcome.stop:
        cause = outcome.stop.message.partition(":\n")[0]  # the traceback is already on screen
        raise RunError(cause) if outcome.stop.replicate else InputError(cause)
    return outcome.rows[0].without_sketch()


def find_condition(design: Design, at: Mapping[str, str]) -> int:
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
