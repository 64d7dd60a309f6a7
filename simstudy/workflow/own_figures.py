"""Have the user's functions draw their figures, each file's in a worker of its own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator
from simstudy.analysis.own_measures import cell_columns
from simstudy.analysis.summary import summary_rows
from simstudy.config.document import Problem
from simstudy.config.steps import Role
from simstudy.core import streams
from simstudy.core.design import ESTIMAND
from simstudy.core.errors import InputError, suggest
from simstudy.core.messages import PYTHON, Loaded
from simstudy.core.rows import is_output
from simstudy.core.tasks import Call, Errand
from simstudy.graph.code import StudyCode
from simstudy.pool.supervisor import Supervisor
from simstudy.report.display import Labels
from simstudy.report.own_drawing import draw
from simstudy.report.pictures import OWN, Pictures, Rendered
from simstudy.report.styles import style_of

_SUPPLIED = ("summary", "rows", "styles", "labels")


def draw_own(
    code: StudyCode,
    first: Supervisor,
    entries: Sequence[Estimates[Estimator]],
    labels: Labels,
    pictures: Pictures,
) -> list[str]:
    """Add each entry's own figure to `pictures`, and return a message for each that failed."""
    roles, failures = code.config.study.figure_steps, []
    drawn = dict(
        zip(roles, (estimates for estimates in entries if estimates.entry.plot.use), strict=True)
    )
    for of_file in _by_file(code):
        with _worker_for(code, of_file, first) as worker:
            for role in of_file:
                key = pictures.own_key(drawn[role], labels)
                pictures.known[key] = []  # so that no earlier figure stands in if this fails
                try:
                    code.config.document.refuse(_problems(code, of_file, worker.load()))
                except InputError as error:
                    failures += [message for message in error.args if message not in failures]
                    continue
                outcome = worker.once(_errand(code, role, worker.load(), drawn[role], labels))
                if outcome.stop:
                    failures.append(outcome.stop.message)
                else:
                    png, pdf = outcome.value
                    digest = code.figure_digests[roles[role].use]
                    pictures.known[key] = [Rendered(OWN, "", "", png, pdf, digest)]
    return failures


def check_own(code: StudyCode, first: Supervisor) -> None:
    """Refuse a figure's function that cannot be loaded, or whose parameters cannot be filled."""
    for roles in _by_file(code):
        with _worker_for(code, roles, first) as worker:
            code.config.document.refuse(_problems(code, roles, worker.load()))


def _by_file(code: StudyCode) -> list[list[Role]]:
    roles = defaultdict(list)
    for role in code.config.study.figure_steps:
        roles[code.steps[role].target[:2]].append(role)
    return list(roles.values())


@contextmanager
def _worker_for(code: StudyCode, roles: list[Role], first: Supervisor) -> Iterator[Supervisor]:
    job = replace(first.job, only=frozenset(code.steps[role].target for role in roles))
    with closing(Supervisor(job, first.launcher)) as worker:
        yield worker


def _problems(code: StudyCode, roles: list[Role], loaded: Loaded) -> Iterator[Problem]:
    for target, message in loaded.problems.items():
        role = next((figure for figure in roles if code.steps[figure].target == target), roles[0])
        yield Problem((*role.place, "use"), message)
    for role in () if loaded.problems else roles:
        step = code.config.study.figure_steps[role]
        signature = loaded.signatures[code.steps[role].target]
        for name in step.arguments:
            if name in _SUPPLIED or not signature.takes(name):
                message = f'{step.use} has no parameter "{name}" for "with" to fill'
                yield Problem((*role.place, "with", name), message)
        for name in sorted(signature.required - {*_SUPPLIED, *step.arguments}):
            message = f'nothing fills the parameter "{name}" of {step.use}.'
            yield Problem((*role.place, "use"), message + suggest(name, _SUPPLIED))


def _errand(
    code: StudyCode, role: Role, loaded: Loaded, estimates: Estimates[Estimator], labels: Labels
) -> Errand:
    study, target = code.config.study, code.steps[role].target
    step, for_r = study.figure_steps[role], target.language != PYTHON
    makers: dict[str, Any] = {
        "summary": lambda: _summary(estimates),
        "rows": lambda: _rows(estimates),
        "styles": lambda: {
            label: style_of(position, for_r)
            for position, label in enumerate(estimates.view.methods)
        },
        "labels": lambda: _labels(estimates, labels, for_r),
    }
    taken = tuple(name for name in _SUPPLIED if name in loaded.signatures[target].parameters)
    name = f'the figure of "{estimates.entry.name}", {step.use},'
    stream = streams.key(study.seed, role.kind)
    call = Call(target, role.kind, name, step.arguments, stream, taken, timeout=step.timeout or 0)
    texts, size = [*labels.texts, repr(step.arguments)], estimates.entry.plot.size
    given, methods = {name: makers[name]() for name in taken}, estimates.view.methods
    return Errand(call, partial(draw, given=given, size=size, methods=methods, texts=texts))


def _summary(estimates: Estimates[Estimator]) -> dict[str, Any]:
    header, *rows = summary_rows([estimates])
    columns = {str(name): [row[at] for row in rows] for at, name in enumerate(header)}
    return columns | {"expected": np.array(columns["expected"], float)}


def _rows(estimates: Estimates[Estimator]) -> dict[str, Any]:
    """Stack the cells' rows. Where each estimand has its rows, a vector's columns are left out."""
    cells = []
    for _, columns in cell_columns(estimates.entry, estimates.view, estimates.methods):
        size, is_long = len(columns["replicate"]), ESTIMAND in estimates.view.factors
        cells.append(
            {
                name: column if np.ndim(column) else np.full(size, column, object)
                for name, column in columns.items()
                if is_output(name) and not (is_long and name.endswith("]"))
            }
        )
    names = dict.fromkeys(name for cell in cells for name in cell)
    return {
        name: np.concatenate(
            [cell.get(name, np.full(len(cell["replicate"]), np.nan)) for cell in cells]
        )
        for name in names
    }


def _labels(estimates: Estimates[Estimator], labels: Labels, for_r: bool) -> dict[str, str]:
    """Label the methods, factors and outputs. matplotlib would take two $ for a formula."""
    names = [*estimates.view.factors, *estimates.entry.subjects]
    found = {name: labels(name) for name in names}
    found |= {label: labels(label, "method") for label in estimates.view.methods}
    return {name: text if for_r else text.replace("$", r"\$") for name, text in found.items()}
