"""Check the factors, their levels and the size of the grid."""

import math
from collections.abc import Iterator

from simstudy.config.amount import Until, target_problems
from simstudy.config.document import Place, Problem
from simstudy.config.keys import too_large
from simstudy.config.levels import choice_problems, named_levels
from simstudy.config.stage_checks import naming_problems
from simstudy.config.steps import SCORE
from simstudy.config.study import Study
from simstudy.core.design import ROW_COLUMNS, SUMMARY_LEAD, SUMMARY_TAIL, level_text
from simstudy.core.errors import listing

MAX_ROWS = 10**9
MAX_CELLS = 500_000


def factor_place(study: Study, name: str) -> Place:
    """Find where the config first gives a factor, so that a message can point there."""
    if name in study.alternatives:
        return "stages", name
    if name in study.crossed:
        return ("factors", name) if name in study.factors else ("solve", "for")
    return ("conditions", next(i for i, row in enumerate(study.listed) if name in row), name)


def name_problems(study: Study) -> Iterator[Problem]:
    """Check that no factor has a reserved name, and that every method has a name."""
    supplied = [
        name for name in study.supplied(SCORE) if name in ("rng", "data", "result", "setup")
    ]
    for name in study.factor_names:
        if name in (*ROW_COLUMNS, *SUMMARY_LEAD, *SUMMARY_TAIL, *supplied):
            use = "an argument that simstudy supplies" if name in supplied else "a results column"
            message = f'a factor cannot be called "{name}", which is {use}. Rename it'
            yield Problem(factor_place(study, name), message)
    for label in study.families:
        if not label.strip():
            yield Problem(("methods", label), "a method needs a name")


def design_problems(study: Study) -> Iterator[Problem]:
    """Check the factors, conditions and method grids. If they pass, the design can be laid out."""
    problems = [*_listed_problems(study), *naming_problems(study)]
    for name, given in study.factors.items():
        problems += _factor_problems(name, given, ("factors", name))
    problems += _grid_problems(study)
    levels = study.levels
    if solve := study.solve:
        problems += solve.problems(
            [*study.factors, *(name for row in study.listed for name in row)], study.replicates
        )
        levels = {name: levels[name] for name in levels if name != solve.argument}
    if isinstance(study.amount, Until):
        problems += target_problems(study.amount, study.report, bool(solve))
    if not problems:
        for index, row in enumerate(study.exclude):
            problems += choice_problems(row, levels, ("exclude", index))
        for label, method in study.families.items():
            problems += choice_problems(method.when, levels, ("methods", label, "when"))
    yield from problems or _empty_problems(study)


def _grid_problems(study: Study) -> Iterator[Problem]:
    for label, method in study.families.items():
        for name, levels in method.grid.items():
            place = ("methods", label, "grid", name)
            yield from _factor_problems(name, levels, place)
            if name in study.factor_names or name in method.arguments:
                clash = "a factor" if name in study.factor_names else 'in "with"'
                yield Problem(place, f'"{name}" is in the grid, and is also {clash}. Keep one')
    for role, _ in study.variants:
        if study.roles[role.label] != role:
            yield Problem(role.place, f'two methods are called "{role.label}"')


def _empty_problems(study: Study) -> Iterator[Problem]:
    design = study.design
    if not design.conditions:
        yield Problem(("exclude",), '"exclude" leaves no condition')
        return
    for label in design.when:
        if not any(design.applies(number, label) for number in range(len(design.conditions))):
            yield Problem((*study.roles[label].place, "when"), "no condition has these levels")


def _factor_problems(name: str, levels: object, place: Place) -> Iterator[Problem]:
    if levels in (None, [], {}):
        yield Problem(place, f'"{name}" is empty: it has no levels')
    elif not isinstance(levels, list | dict):
        yield Problem(place, f'the levels of "{name}" must be a list, such as [10, 40]')
    seen = set()
    for index, (level, _) in enumerate(named_levels(levels)):
        at = (*place, str(level) if isinstance(levels, dict) else index)
        yield from _level_problems(name, level, at)
        if level_text(level) in seen:
            yield Problem(at, f'the level {level_text(level)} of "{name}" is repeated')
        seen.add(level_text(level))


def _level_problems(name: str, level: object, place: Place) -> Iterator[Problem]:
    if isinstance(level, int):  # which, unlike a float, may have any number of digits
        yield from too_large([level], *place)
    if level is None or (isinstance(level, str) and not level.strip()):
        message = f'a level of "{name}" is empty. For a level called null, write "null" in quotes'
    elif isinstance(level, dict):
        message = (
            f'a level of "{name}" that is a mapping needs a name, as in {name}: {{first: {{…}}}}'
        )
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


def size_problems(study: Study) -> Iterator[Problem]:
    """Check the numbers of rows and cells against their limits, without laying out the design."""
    conditions, methods = study.grid_size
    grid = f"{conditions:,} conditions by {methods:,} methods"
    rows = conditions * methods * study.replicates
    if rows > MAX_ROWS:
        yield Problem(
            ("factors",) if conditions > study.replicates else ("replicates",),
            f"{grid} by {study.replicates:,} replicates make {rows:,} rows. "
            f"The limit is {MAX_ROWS:,}",
        )
    elif max(conditions, 1) * methods > MAX_CELLS:
        yield Problem(("factors",), f"{grid} is past the limit of {MAX_CELLS:,} cells")
