"""This module tests a study's claims against its estimates.

"The RMSE of Firth is below that of ML" is one inequality in each condition, which `beats` tests.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from simstudy.analysis.averaging import cancels
from simstudy.analysis.contest import Outcome, beats
from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator, Measured, Obstacle
from simstudy.config.claim_keys import Claim
from simstudy.core.design import ESTIMAND, OUTPUT, describe, fits
from simstudy.stats.agreement import ALPHA, FEWEST
from simstudy.stats.estimate import undefined
from simstudy.stats.measures import RATIO
from simstudy.stats.until import EARLY_LEVEL, LAST_LEVEL

HOLDS, FAILS, UNDECIDED = "holds", "fails", "undecided"
# The measures that may be a share of the replicates, which no wild row can move far.
_SHARES = ("cover", "cover_all", "power", "win_rate", "mean")
_OUT_OF_REACH = 1e12  # replicates, beyond which no number is suggested


class _Bound(NamedTuple):
    """This is one thing to test: that a cell's value is "above" or "below" its rival."""

    measured: Measured
    side: str
    rival: Measured | float


class Inequality(NamedTuple):
    """This is what became of one bound of a claim in one cell."""

    measured: Measured
    other: Measured | None  # the method that it is compared with, if the bound is no number
    outcome: Outcome  # it wins if the claim is shown there
    is_refuted: bool
    level: float  # of its test


@dataclass(frozen=True)
class Judged:
    """This is a claim with its verdict, and the evidence that the report gives for it."""

    entry: str
    claim: Claim
    methods: list[str]  # of the study, which tell a bound that is a method from a number
    verdict: str
    inequalities: list[Inequality]
    weakest: Inequality | None  # the cell that speaks most against the claim
    replicates_needed: int | None  # for an undecided claim, the least that might decide it
    is_partial: bool  # the run has not finished, so no claim can hold
    share: float  # of the rows, in the cell where the verdict rests on fewest
    left_out: list[str]  # the methods that never give an output, and that it does not name

    @property
    def cells(self) -> int:
        return len({describe(cell.measured.place) for cell in self.inequalities})


def may_stop_early(entry: Estimator, measure: str) -> bool:
    """Whether claims about a measure may be tested before the last look, if it is a share."""
    name = measure.removesuffix(RATIO)
    return name in _SHARES and name in entry.built_in and not entry.is_timed


def judged_claims(
    estimates: Estimates[Estimator], is_partial: bool, last_look: int | None = None
) -> Iterator[Judged]:
    """Decide whether each of an entry's claims holds, fails or is undecided.

    A claim holds if the run is complete and every cell shows it (an intersection-union test). It
    fails if Holm's procedure refutes it in some cell. A study that stops on its claims gives its
    `last_look`, and each cell is then tested at the level of the look at which it stands.
    """
    for claim in estimates.entry.claims:
        bounds, left_out = _bounds_to_test(claim, estimates)
        with np.errstate(all="ignore"), estimates.view.cells.reading():
            tests = [_tested(estimates, bound, len(bounds), last_look) for bound in bounds]
        refuted = [cell for cell in tests if cell.is_refuted]
        blocked = [cell for cell in tests if cell.outcome.obstacle]
        verdict, needed = UNDECIDED, None
        if refuted:
            verdict = FAILS
        elif tests and not is_partial and all(cell.outcome.wins for cell in tests):
            verdict = HOLDS
        elif tests and not is_partial and not blocked:
            needed = _replicates_needed(tests)
        weakest = min(refuted or blocked or tests, key=_support, default=None)
        behind = [weakest] if weakest and refuted else tests
        yield Judged(
            estimates.entry.name,
            claim,
            estimates.design.methods,
            verdict,
            tests,
            weakest,
            needed,
            is_partial,
            min((cell.outcome.share for cell in behind), default=1),
            left_out,
        )


def _bounds_to_test(
    claim: Claim, estimates: Estimates[Estimator]
) -> tuple[list[_Bound], list[str]]:
    """List each cell that a claim covers with each side and bound, and the methods left out.

    A cell that should have a value and has none is covered too.
    """
    entry, design, values = estimates.entry, estimates.design, estimates.values[claim.measure]
    cells = {describe(measured.place): measured for measured in values if measured.applies}
    given = {_subject(measured) for measured in cells.values()}
    methods = entry.methods_in(
        [label for label in design.methods if entry.keeps({"method": label})]
    )
    bounds: list[_Bound] = []
    left_out: dict[str, None] = {}

    def cell_of(label: str, beside: Measured) -> Measured | None:
        """Find a method's value in another's condition, or None if `when` removes it."""
        if not fits(beside.levels, design.when.get(label, {}), as_far_as_known=True):
            return None
        empty = Measured(claim.measure, beside.condition, beside.levels, label, undefined())
        return cells.get(describe(empty.place), empty)

    one_per_condition = {describe(measured.levels): measured for measured in values}
    for beside in one_per_condition.values():
        for label in methods:
            measured = cell_of(label, beside)
            if not (measured and claim.is_about(measured.place)):
                continue
            if not claim.method and _subject(measured) not in given:
                left_out[label] = None
            elif claim.method or not _is_the_reference(entry, measured):
                for side, bound in claim.bounds(design.methods):
                    rival = cell_of(bound, beside) if isinstance(bound, str) else float(bound)
                    if rival is not None:
                        bounds.append(_Bound(measured, side, rival))
    return bounds, list(left_out)


def _subject(measured: Measured) -> tuple[object, ...]:
    return measured.method, measured.levels.get(OUTPUT), measured.levels.get(ESTIMAND)


def _is_the_reference(entry: Estimator, measured: Measured) -> bool:
    """Whether this is a method's ratio to itself, which a claim about all methods leaves out."""
    if not (measured.is_ratio and "method" in entry.relative_to):
        return False
    return measured.parts[0] is measured.parts[1]


def _tested(
    estimates: Estimates[Estimator], bound: _Bound, tests: int, last_look: int | None
) -> Inequality:
    """Try to show one of a claim's `tests` inequalities, and to refute it."""
    entry, view = estimates.entry, estimates.view
    measured, side, rival = bound
    other = rival if isinstance(rival, Measured) else None
    values = [measured, other] if other else [measured]
    aim, opposite = ("higher", "lower") if side == "above" else ("lower", "higher")
    level = _level(estimates, values, last_look) if last_look else ALPHA
    outcome = beats(entry, view, measured, rival, aim, level)
    if not level and outcome.obstacle is not Obstacle.NO_VALUE:
        outcome = outcome._replace(wins=False, obstacle=Obstacle.STOPPED_EARLY, culprit=measured)
    elif outcome.test.z < 0:  # it leans the other way. Holm's first step is at level / tests
        against = beats(entry, view, measured, rival, opposite, level / tests)
        if against.wins:
            return Inequality(measured, other, outcome._replace(obstacle=None), True, level)
        if against.obstacle:
            outcome = against._replace(test=outcome.test)
    for value in values:
        if not outcome.obstacle and cancels(entry, value):
            outcome = outcome._replace(wins=False, obstacle=Obstacle.CANCELS, culprit=value)
    return Inequality(measured, other, outcome, False, level)


def _level(estimates: Estimates[Estimator], values: list[Measured], last_look: int) -> float:
    """Give the level of a test in a study that stops on its claims, or 0 if none may be made."""
    view, cells = estimates.view, [cell for value in values for cell in value.cells]
    keys = [(number, cell.method) for cell in cells for number in view.spanned(cell.levels)]
    is_last = all(view.cells.counts(key).rows >= last_look for key in keys if key in view.cells)
    if may_stop_early(estimates.entry, values[0].measure) and all(cell.is_share for cell in cells):
        return LAST_LEVEL if is_last else EARLY_LEVEL
    return ALPHA if is_last else 0.0  # it is tested only once


def _support(cell: Inequality) -> float:
    """Give the z by which a cell speaks for the claim, which is 0 if it could not be tested."""
    return 0 if math.isnan(cell.outcome.test.z) else cell.outcome.test.z


def _replicates_needed(tests: list[Inequality]) -> int | None:
    """Estimate the replicates that would decide a claim, if the estimates stayed where they are.

    That is enough to show it in every cell, or to refute it in the worst, with as many rows lost.
    """

    def enough(cell: Inequality, level: float) -> float:
        """Give the replicates at which z, growing as their square root, would pass at `level`."""
        have = min(value.estimate.replicates for value in (cell.measured, cell.other) if value)
        z, share = abs(cell.outcome.test.z), cell.outcome.share
        if not share or (have >= FEWEST and not z > 0):
            return math.inf
        if have < FEWEST:
            return FEWEST / share
        return max(have + 1, have * (NormalDist().inv_cdf(1 - level) / z) ** 2) / share

    if against := [cell for cell in tests if cell.outcome.test.z < 0]:
        needed = min(enough(cell, cell.level / len(tests)) for cell in against)
    else:
        needed = max(enough(cell, cell.level) for cell in tests if not cell.outcome.wins)
    return math.ceil(needed) if needed < _OUT_OF_REACH else None
