"""Decide whether one value beats another, or a number. Every conclusion rests on `beats`."""

import math
from typing import NamedTuple

from simstudy.analysis.common_rows import on_common_rows, share_used
from simstudy.analysis.comparing import against_number, against_value, nearer_to
from simstudy.analysis.estimator import Estimator, Measured, Obstacle
from simstudy.analysis.view import View
from simstudy.stats.agreement import FEWEST
from simstudy.stats.error_rate import ErrorRate
from simstudy.stats.measures import RATIO
from simstudy.stats.one_sided import UNKNOWN, Sides

Aim = str | float  # "lower", "higher", or the nominal value that a measure should be nearest to


class Outcome(NamedTuple):
    """This says whether a value beat its rival, and if something besides the test stopped it."""

    wins: bool
    test: Sides  # on each method's own rows: `above` is small if the value is ahead
    share: float = 1.0  # of the rows, in the cell where the outcome rests on fewest
    obstacle: Obstacle | None = None
    culprit: Measured | None = None  # the value that the obstacle is about


def beats(
    entry: Estimator,
    view: View,
    measured: Measured,
    rival: Measured | float,
    aim: Aim,
    level: float,
) -> Outcome:
    """Decide whether a value is ahead of a rival, by a one-sided test at `level`.

    Against a method, or as a ratio to one, it must also be ahead on the rows that the two have in
    common, and the better of the two must not owe its lead to erring too often.
    """
    for value in _values(measured, rival):
        if math.isnan(value.estimate.value):
            return Outcome(False, UNKNOWN, obstacle=Obstacle.NO_VALUE, culprit=value)
    measured, rival = _undivided(measured, rival)
    test, values = _test(measured, rival, aim), _values(measured, rival)
    wins = test.above <= level
    # A ratio that is tested against a number compares its numerator with its denominator.
    pair = list(measured.parts) if measured.is_ratio and len(values) == 1 else values
    methods = {value.method for value in pair}
    if len(methods) == 1:
        return Outcome(wins, test, share_used(entry, view, measured))

    common = [on_common_rows(entry, view, value, methods) for value in values]
    outcome = Outcome(False, test, min(share_used(entry, view, value) for value in common))
    lost_different_rows = any(new is not old for new, old in zip(common, values, strict=True))
    if lost_different_rows:
        if min(value.estimate.replicates for value in common) < FEWEST:
            return outcome._replace(
                obstacle=Obstacle.FEW_IN_COMMON if wins else None, culprit=measured
            )
        if any(math.isnan(value.estimate.value) for value in common):
            return outcome._replace(obstacle=Obstacle.NOT_ON_COMMON_ROWS, culprit=measured)
        again = _test(common[0], common[1] if len(common) > 1 else rival, aim)
        if (again.above <= level) != wins:
            return outcome._replace(obstacle=Obstacle.ROWS_DISAGREE, culprit=measured)
    if wins and (culprit := _ahead_by_erring(entry, view, pair, aim)):
        return outcome._replace(obstacle=Obstacle.ERRS_TOO_OFTEN, culprit=culprit)
    return outcome._replace(wins=wins)


def error_rate_of(entry: Estimator, view: View, value: Measured) -> ErrorRate | None:
    """Find how often the method behind a width or a power errs, in an average's worst cell."""
    if value.is_ratio:
        return error_rate_of(entry, view, value.parts[0])
    if not value.parts:
        return entry.error_rate(value, view)
    rates = [rate for part in value.parts if (rate := entry.error_rate(part, view))]
    if not rates:
        return None
    p = len(rates) * min(cell.p for cell in rates)  # with Bonferroni's correction
    return ErrorRate(max(cell.rate for cell in rates), p)


def _values(measured: Measured, rival: Measured | float) -> list[Measured]:
    return [measured, rival] if isinstance(rival, Measured) else [measured]


def _undivided(measured: Measured, rival: Measured | float) -> tuple[Measured, Measured | float]:
    """Compare the values behind ratios if possible: a/c > b/c is a > b, and so is a/b > 1."""
    if not measured.is_ratio:
        return measured, rival
    top, bottom = measured.parts
    if isinstance(rival, Measured):
        return (top, rival.parts[0]) if rival.parts[1] is bottom else (measured, rival)
    return (top, bottom) if rival == 1 and top.method != bottom.method else (measured, rival)


def _test(measured: Measured, rival: Measured | float, aim: Aim) -> Sides:
    if not isinstance(aim, str):
        assert isinstance(rival, Measured)
        return nearer_to(aim, measured, rival)
    test = (
        against_value(measured, rival)
        if isinstance(rival, Measured)
        else against_number(measured, rival)
    )
    return test if aim == "higher" else test.reversed()


def _ahead_by_erring(
    entry: Estimator, view: View, pair: list[Measured], aim: Aim
) -> Measured | None:
    """Give the narrower or more powerful of two, if it errs too often and more than the other."""
    better = "lower" if pair[0].measure.removesuffix(RATIO) == "width" else "higher"
    winner, loser = pair if aim == better else reversed(pair)
    errors = error_rate_of(entry, view, winner)
    if not (errors and errors.is_too_high):
        return None
    of_loser = error_rate_of(entry, view, loser)
    return None if of_loser and of_loser.rate >= errors.rate else winner
