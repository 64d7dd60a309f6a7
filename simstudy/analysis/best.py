"""This module applies `best`: it finds, in each condition, the methods that no other beats."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import cache

from simstudy.analysis.averaging import cancels
from simstudy.analysis.contest import Aim, beats, error_rate_of
from simstudy.analysis.estimator import Estimator, Measured, Obstacle
from simstudy.analysis.view import View
from simstudy.core.design import fits
from simstudy.stats.agreement import FEWEST

_LEVEL = 0.05


def with_best_marked(
    entry: Estimator, view: View, values: list[Measured], aim: Aim
) -> list[Measured]:
    """Set `is_best` on each estimate that takes part, with a Bonferroni correction."""
    marked = list(values)
    by_condition: dict[int, list[int]] = defaultdict(list)
    for at, one in enumerate(values):
        if entry.best_among and not fits(one.place, {"method": entry.best_among}):
            continue
        if one.estimate.unbounded:
            marked[at] = replace(one, is_best=False)
        elif not one.applies or math.isnan(one.estimate.mcse) or one.estimate.replicates < FEWEST:
            continue
        elif cancels(entry, one):
            marked[at] = replace(one, obstacle=Obstacle.CANCELS)
        elif (errors := error_rate_of(entry, view, one)) and errors.is_too_high:
            marked[at] = replace(one, obstacle=Obstacle.ERRS_TOO_OFTEN)
        else:
            by_condition[one.condition].append(at)
    for places in by_condition.values():
        places.sort(key=lambda at: _shortfall(values[at], aim))
        ranked = [replace(values[at], error=cache(values[at].error)) for at in places]
        level = _LEVEL / max(1, len(places) - 1)
        for rank, at in enumerate(places):
            is_best, obstacle = True, None
            for ahead in ranked[:rank]:
                outcome = beats(entry, view, ahead, ranked[rank], aim, level)
                if outcome.wins:
                    is_best, obstacle = False, None
                    break
                if outcome.test.above <= level:
                    obstacle = outcome.obstacle
            marked[at] = replace(values[at], is_best=is_best, obstacle=obstacle)
    return marked


def _shortfall(one: Measured, aim: Aim) -> float:
    """Give a number by which values sort from the best to the worst."""
    if isinstance(aim, str):
        return one.estimate.value if aim == "lower" else -one.estimate.value
    return abs(one.estimate.value - aim)
