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

_LEVEL = 0.05  # shared among a method's tests against the others in its condition


def with_best_marked(
    entry: Estimator, view: View, values: list[Measured], aim: Aim
) -> list[Measured]:
    """Set `is_best` on each estimate that takes part, with a Bonferroni correction."""
    marked = list(values)
    by_condition: dict[int, list[int]] = defaultdict(list)
    for at, measured in enumerate(values):
        if entry.best_among and not fits(measured.place, {"method": entry.best_among}):
            continue
        if measured.estimate.unbounded:
            marked[at] = replace(measured, is_best=False)
        elif (
            not measured.applies
            or math.isnan(measured.estimate.mcse)
            or measured.estimate.replicates < FEWEST
        ):
            continue
        elif cancels(entry, measured):
            marked[at] = replace(measured, obstacle=Obstacle.CANCELS)
        elif (errors := error_rate_of(entry, view, measured)) and errors.is_too_high:
            marked[at] = replace(measured, obstacle=Obstacle.ERRS_TOO_OFTEN)
        else:
            by_condition[measured.condition].append(at)
    for places in by_condition.values():
        places.sort(key=lambda at: _shortfall(values[at], aim))
        # Each value is in several tests, and computing its error reads its rows.
        ranked = [replace(values[at], error=cache(values[at].error)) for at in places]
        level = _LEVEL / max(1, len(places) - 1)
        for rank, at in enumerate(places):
            is_best, obstacle = True, None
            for ahead in ranked[:rank]:
                outcome = beats(entry, view, ahead, ranked[rank], aim, level)
                if outcome.wins:
                    is_best, obstacle = False, None
                    break
                if outcome.test.above <= level:  # only an obstacle keeps it from being beaten
                    obstacle = outcome.obstacle
            marked[at] = replace(values[at], is_best=is_best, obstacle=obstacle)
    return marked


def _shortfall(measured: Measured, aim: Aim) -> float:
    """Give a number by which values sort from the best to the worst."""
    if isinstance(aim, str):
        return measured.estimate.value if aim == "lower" else -measured.estimate.value
    return abs(measured.estimate.value - aim)
