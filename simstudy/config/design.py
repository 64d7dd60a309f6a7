"""Check the factors, their levels and the size of the grid."""

import math

from simstudy.config.document import Document, Place
from simstudy.config.study import COLUMN_NAMES, SUPPLIED, Study, level_text
from simstudy.errors import listing

MAX_ROWS = 10**9
MAX_CELLS = 500_000


def factor_place(study: Study, name: str) -> Place:
    if name in study.factors:
        return ("factors", name)
    return ("conditions", next(i for i, row in enumerate(study.listed) if name in row), name)


def check_design(study: Study, document: Document) -> bool:
    """Note every problem, and return whether the grid is sound enough to lay out."""
    for name in study.factor_names:
        if name in COLUMN_NAMES or name in SUPPLIED:
            use = "an argument that simstudy supplies" if name in SUPPLIED else "a results column"
            message = f'a factor cannot be called "{name}", which is {use}. Rename it'
            document.complain(factor_place(study, name), message)
    for label in study.methods:
        if not label.strip():
            document.complain(("methods", label), "a method needs a name")
    before = len(document.problems)
    for name, levels in study.factors.items():
        _check_factor(name, levels, document)
    _check_listed(study, document)
    if all(isinstance(levels, list) for levels in study.factors.values()):
        _check_size(study, document)
    return len(document.problems) == before


def _check_factor(name: str, levels: object, document: Document) -> None:
    place = ("factors", name)
    if levels is None or levels == []:
        document.complain(place, f'the factor "{name}" is empty: it has no levels')
    elif not isinstance(levels, list):
        document.complain(place, f'the levels of "{name}" must be a list, such as [10, 40]')
    else:
        seen = set()
        for index, level in enumerate(levels):
            _check_level(name, level, (*place, index), document)
            if level_text(level) in seen:
                message = f'the level {level_text(level)} of "{name}" is repeated'
                document.complain((*place, index), message)
            seen.add(level_text(level))


def _check_level(name: str, level: object, place: Place, document: Document) -> None:
    if level is None or (isinstance(level, str) and not level.strip()):
        message = f'a level of "{name}" is empty. For a level called null, write "null" in quotes'
    elif not isinstance(level, bool | int | float | str):
        message = f'a level of "{name}" must be a number, text, true or false'
    elif isinstance(level, float) and math.isnan(level):
        message = f'a level of "{name}" is NaN, which equals nothing, not even itself'
    else:
        return
    document.complain(place, message)


def _check_listed(study: Study, document: Document) -> None:
    names = list(dict.fromkeys(name for row in study.listed for name in row))
    for name in names:
        if name in study.factors:
            document.complain(("factors", name), f'"{name}" is in both factors and conditions')
    seen = set()
    for index, row in enumerate(study.listed):
        place = ("conditions", index)
        for name, level in row.items():
            _check_level(name, level, (*place, name), document)
        if missing := [name for name in names if name not in row]:
            message = f"this condition lacks {listing(missing)}. Every row needs the same factors"
            document.complain(place, message)
        identity = frozenset((name, level_text(level)) for name, level in row.items())
        if identity in seen:
            document.complain(place, "this condition is repeated")
        seen.add(identity)


def _check_size(study: Study, document: Document) -> None:
    grid = f"{study.n_conditions:,} conditions by {len(study.methods):,} methods"
    if study.n_rows > MAX_ROWS:
        document.complain(
            ("factors",) if study.n_conditions > study.replicates else ("replicates",),
            f"{grid} by {study.replicates:,} replicates make {study.n_rows:,} rows. "
            f"The limit is {MAX_ROWS:,}",
        )
    elif study.n_conditions * len(study.methods) > MAX_CELLS:
        document.complain(("factors",), f"{grid} is past the limit of {MAX_CELLS:,} cells")
