"""Check the factors, their levels and the size of the grid."""

import math
from collections.abc import Iterator

from simstudy.config.document import Place, Problem
from simstudy.config.study import SUPPLIED, Study
from simstudy.design import ROW_COLUMNS, SUMMARY_LEAD, SUMMARY_TAIL, level_text
from simstudy.errors import listing

MAX_ROWS = 10**9
MAX_CELLS = 500_000


def factor_place(study: Study, name: str) -> Place:
    if name in study.factors:
        return ("factors", name)
    return ("conditions", next(i for i, row in enumerate(study.listed) if name in row), name)


def name_problems(study: Study) -> Iterator[Problem]:
    for name in study.factor_names:
        if name in (*ROW_COLUMNS, *SUMMARY_LEAD, *SUMMARY_TAIL, *SUPPLIED):
            use = "an argument that simstudy supplies" if name in SUPPLIED else "a results column"
            message = f'a factor cannot be called "{name}", which is {use}. Rename it'
            yield Problem(factor_place(study, name), message)
    for label in study.methods:
        if not label.strip():
            yield Problem(("methods", label), "a method needs a name")


def design_problems(study: Study) -> Iterator[Problem]:
    """With none of these, the grid is sound enough to lay out."""
    for name, levels in study.factors.items():
        yield from _factor_problems(name, levels)
    yield from _listed_problems(study)
    if all(isinstance(levels, list) for levels in study.factors.values()):
        yield from _size_problems(study)


def _factor_problems(name: str, levels: object) -> Iterator[Problem]:
    place = ("factors", name)
    if levels is None or levels == []:
        yield Problem(place, f'the factor "{name}" is empty: it has no levels')
    elif not isinstance(levels, list):
        yield Problem(place, f'the levels of "{name}" must be a list, such as [10, 40]')
    else:
        seen = set()
        for index, level in enumerate(levels):
            yield from _level_problems(name, level, (*place, index))
            if level_text(level) in seen:
                message = f'the level {level_text(level)} of "{name}" is repeated'
                yield Problem((*place, index), message)
            seen.add(level_text(level))


def _level_problems(name: str, level: object, place: Place) -> Iterator[Problem]:
    if level is None or (isinstance(level, str) and not level.strip()):
        message = f'a level of "{name}" is empty. For a level called null, write "null" in quotes'
    elif not isinstance(level, bool | int | float | str):
        message = f'a level of "{name}" must be a number, text, true or false'
    elif isinstance(level, float) and math.isnan(level):
        message = f'a level of "{name}" is NaN, which equals nothing, not even itself'
    else:
        return
    yield Problem(place, message)


def _listed_problems(study: Study) -> Iterator[Problem]:
    names = list(dict.fromkeys(name for row in study.listed for name in row))
    for name in names:
        if name in study.factors:
            yield Problem(("factors", name), f'"{name}" is in both factors and conditions')
    seen = set()
    for index, row in enumerate(study.listed):
        place = ("conditions", index)
        for name, level in row.items():
            yield from _level_problems(name, level, (*place, name))
        if missing := [name for name in names if name not in row]:
            message = f"this condition lacks {listing(missing)}. Every row needs the same factors"
            yield Problem(place, message)
        identity = frozenset((name, level_text(level)) for name, level in row.items())
        if identity in seen:
            yield Problem(place, "this condition is repeated")
        seen.add(identity)


def _size_problems(study: Study) -> Iterator[Problem]:
    grid = f"{study.n_conditions:,} conditions by {len(study.methods):,} methods"
    if study.n_rows > MAX_ROWS:
        yield Problem(
            ("factors",) if study.n_conditions > study.replicates else ("replicates",),
            f"{grid} by {study.replicates:,} replicates make {study.n_rows:,} rows. "
            f"The limit is {MAX_ROWS:,}",
        )
    elif study.n_conditions * len(study.methods) > MAX_CELLS:
        yield Problem(("factors",), f"{grid} is past the limit of {MAX_CELLS:,} cells")
