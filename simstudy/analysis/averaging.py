"""This module applies `average_over`: the unweighted mean of estimates over factors' levels."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from simstudy.analysis.comparing import against_number
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.analysis.view import View
from simstudy.core.design import Design, describe, level_text, without
from simstudy.core.errors import listing
from simstudy.stats.agreement import ALPHA
from simstudy.stats.error_rate import TOLERATED
from simstudy.stats.estimate import estimate, infinite, share
from simstudy.stats.joint import JointError
from simstudy.stats.measures import MEASURES

_NEGLIGIBLE = 0.1  # of the spread of one replicate, which for a bias is the empirical SE


class AveragedLevels(NamedTuple):
    """This records the levels that an entry's averages cover, so that the report can say so."""

    levels: dict[str, list[str]]  # by factor
    is_uneven: bool  # the averages are not all over the same levels

    def words(self, label: Callable[..., str]) -> str:
        parts = (
            f"{label(name)} = {listing([label(level, name) for level in levels], most=12)}"
            for name, levels in self.levels.items()
        )
        caveat = ", as far as a row has them for every method" if self.is_uneven else ""
        return "; ".join(parts) + caveat


def averaged(
    entry: Estimator, view: View, values: list[Measured]
) -> tuple[Design, list[Measured], AveragedLevels]:
    """Average each method's estimates over the levels that all the methods have.

    The result is the remaining design, the averages, and the levels that they are over.
    """
    over = [name for name in entry.average_over if name in view.factors]
    design = view.without(*over)
    numbers = {describe(levels): number for number, levels in enumerate(design.conditions)}
    # By measure and remaining condition, then by method, and then by the levels averaged over.
    groups: dict[tuple[str, str], dict[str, dict[str, Measured]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for cell in values:
        if cell.measure != "p_value":
            by_method = groups[cell.measure, describe(without(cell.levels, *over))]
            by_method[cell.method][_levels_of(cell, over)] = cell

    members = []  # the cells of each average
    for by_method in groups.values():
        if shared := set.intersection(*map(set, by_method.values())):
            for by_level in by_method.values():
                members.append([cell for level, cell in by_level.items() if level in shared])
    averages = [
        replace(
            average_of(cells, view),
            condition=numbers[describe(without(view.conditions[cells[0].condition], *over))],
            levels=without(cells[0].levels, *over),
        )
        for cells in members
    ]
    return design, averages, _levels_used(over, members)


def average_of(members: list[Measured], view: View) -> Measured:
    """Average some estimates of one method. The result has the place of the first."""
    first, error = members[0], partial(_error, members)
    found = [cell.estimate for cell in members]
    value = np.mean([cell.value for cell in found]).item()
    replicates = min(cell.replicates for cell in found)
    if value == math.inf:
        mean = infinite(np.mean([cell.unbounded for cell in found]).item(), replicates)
    elif all(cell.is_share for cell in found) and value in (0, 1):
        mean = share(value, 0, replicates)  # whose limits and tests do not take it as certain
    elif len({view.series_of(cell.condition) for cell in members}) == len(members):  # independent
        mean = estimate(value, math.hypot(*(cell.mcse for cell in found)) / len(found), replicates)
    else:
        mean = estimate(value, error().mcse, replicates)
    return Measured(
        first.measure,
        first.condition,
        first.levels,
        first.method,
        mean,
        marked=any(cell.marked for cell in members),
        applies=all(cell.applies for cell in members),
        of_shares=all(cell.is_share for cell in members),
        error=error,
        parts=tuple(members),
    )


def cancels(entry: Estimator, average: Measured) -> bool:
    """Whether an average is of cells that lie well to either side of the nominal value."""
    nominal = entry.aim_of(average.measure)
    if not (average.parts and isinstance(nominal, float)):
        return False
    level = ALPHA / len(average.parts)  # with Bonferroni's correction
    is_too_low = is_too_high = False
    for cell in average.parts:
        if MEASURES[average.measure].is_share:  # a coverage
            low, high = 1 - TOLERATED * (1 - nominal), nominal
        else:
            spread = cell.estimate.mcse * math.sqrt(cell.estimate.replicates)
            low, high = nominal - _NEGLIGIBLE * spread, nominal + _NEGLIGIBLE * spread
        if cell.estimate.value < low:
            is_too_low = is_too_low or against_number(cell, low).below <= level
        elif cell.estimate.value > high:
            is_too_high = is_too_high or against_number(cell, high).above <= level
    return is_too_low and is_too_high


def _error(members: list[Measured]) -> JointError:
    return sum((cell.error() for cell in members), JointError({})) * (1 / len(members))


def _levels_of(cell: Measured, over: list[str]) -> str:
    return describe({name: cell.levels.get(name) for name in over})


def _levels_used(over: list[str], members: list[list[Measured]]) -> AveragedLevels:
    conditions = [cell.levels for cells in members for cell in cells]
    used = {
        name: list({level_text(levels[name]): None for levels in conditions if name in levels})
        for name in over
    }
    sets = {frozenset(_levels_of(cell, over) for cell in cells) for cells in members}
    return AveragedLevels(used, len(sets) > 1)
