"""This module applies `average_over`: the unweighted mean of estimates over factors' levels."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from simstudy.analysis.estimator import Estimator, Measured
from simstudy.analysis.view import View
from simstudy.design import Design, describe, level_text, without
from simstudy.errors import listing
from simstudy.stats.estimate import estimate, share
from simstudy.stats.joint import JointError


class AveragedLevels(NamedTuple):
    """This records the levels that an entry's averages cover, so that the report can say so."""

    levels: dict[str, list[str]]  # by factor
    is_uneven: bool  # the averages are not all over the same levels

    def words(self, label: Callable[..., str]) -> str:
        parts = (
            f"{label(name)} = {listing([label(level, name) for level in own], most=12)}"
            for name, own in self.levels.items()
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
    groups: dict[tuple[str, str], dict[str, dict[str, Measured]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for one in values:
        if one.measure != "p_value":
            level = describe({name: one.levels.get(name) for name in over})
            groups[one.measure, describe(without(one.levels, *over))][one.method][level] = one

    members = []
    for by_method in groups.values():
        shared = set.intersection(*map(set, by_method.values()))
        members += [
            [one for level, one in own.items() if level in shared]
            for own in by_method.values()
            if shared
        ]
    averages = []
    for own in members:
        first, found, error = own[0], [one.estimate for one in own], partial(_error, own)
        if len({view.series_of(one.condition) for one in own}) == len(own):
            mcse = math.hypot(*(one.mcse for one in found)) / len(own)  # independent cells
        else:
            mcse = error().mcse
        mean = estimate(
            np.mean([one.value for one in found]).item(), mcse, min(one.replicates for one in found)
        )
        if all(one.is_share for one in found) and mean.value in (0, 1):
            mean = share(
                mean.value, 0, mean.replicates
            )  # whose limits and tests do not take it as certain
        averages.append(
            Measured(
                first.measure,
                numbers[describe(without(view.conditions[first.condition], *over))],
                without(first.levels, *over),
                first.method,
                mean,
                marked=any(one.marked for one in own),
                applies=all(one.applies for one in own),
                averaged=len(own),
                of_shares=all(one.is_share for one in own),
                error=error,
            )
        )
    return design, averages, _levels_used(over, members)


def _error(members: list[Measured]) -> JointError:
    return sum((one.error() for one in members), JointError({})) * (1 / len(members))


def _levels_used(over: list[str], members: list[list[Measured]]) -> AveragedLevels:
    used = {
        name: list(
            {
                level_text(one.levels[name]): None
                for own in members
                for one in own
                if name in one.levels
            }
        )
        for name in over
    }
    sets = {
        frozenset(describe({name: one.levels.get(name) for name in over}) for one in own)
        for own in members
    }
    return AveragedLevels(used, len(sets) > 1)
