"""This module tests a study's claims against its estimates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from simstudy.analysis.comparing import against_number, against_value
from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.config.claim_keys import Claim
from simstudy.design import describe, level_text
from simstudy.stats.agreement import ALPHA, FEWEST
from simstudy.stats.one_sided import Sides

HOLDS, FAILS, UNDECIDED = "holds", "fails", "undecided"


class Inequality(NamedTuple):
    """This is the test of one bound of a claim in one cell.

    `test.above` is small if the claim is shown there, and `test.below` if it is refuted.
    """

    one: Measured
    other: Measured | None  # the method that it is compared with, if the bound is no number
    test: Sides


@dataclass(frozen=True)
class Judged:
    """This is a claim with its verdict, and the evidence that the report gives for it."""

    entry: str
    claim: Claim
    methods: list[str]  # of the study, which tell a bound that is a method from a number
    verdict: str
    cells: int
    weakest: Inequality | None  # the cell that speaks most against the claim
    replicates_needed: int | None = None  # for an undecided claim, the least that might decide it
    is_partial: bool = False  # the run, in which no claim can hold


def judged_claims(estimates: Estimates[Estimator], is_partial: bool) -> Iterator[Judged]:
    """Decide whether each of an entry's claims holds, fails or is undecided.

    A claim holds if the run is complete and every cell shows it (an intersection-union test). It
    fails if Holm's procedure refutes it in some cell.
    """
    for claim in estimates.entry.claims:
        with estimates.view.cells.reading():
            tests = list(_inequalities(claim, estimates))
        cells = len({(one.condition, one.method) for one, *_ in tests})
        weakest = min(
            tests, key=lambda one: one.test.z if not math.isnan(one.test.z) else 0, default=None
        )
        verdict, needed = UNDECIDED, None
        if refuted := [one for one in tests if one.test.below <= ALPHA / len(tests)]:
            verdict, weakest = FAILS, min(refuted, key=lambda one: (one.test.below, one.test.z))
        elif tests and not is_partial and all(one.test.above <= ALPHA for one in tests):
            verdict = HOLDS
        elif tests and not is_partial:
            needed = _replicates_needed(tests)
        yield Judged(
            estimates.entry.name,
            claim,
            estimates.design.methods,
            verdict,
            cells,
            weakest,
            needed,
            is_partial,
        )


def _inequalities(claim: Claim, estimates: Estimates[Estimator]) -> Iterator[Inequality]:
    values = [one for one in estimates.values[claim.measure] if one.applies]
    cells = {(describe(one.levels), one.method): one for one in values}
    for one in values:
        if not claim.is_about(one.place):
            continue
        for side, bound in claim.bounds(estimates.design.methods):
            other = (
                cells.get((describe(one.levels), level_text(bound)))
                if isinstance(bound, str)
                else None
            )
            if other or not isinstance(bound, str):
                test = against_value(one, other) if other else against_number(one, float(bound))
                yield Inequality(one, other, test if side == "above" else test.reversed())


def _replicates_needed(tests: list[Inequality]) -> int | None:
    """Estimate the replicates that would decide a claim, if the estimates stayed where they are.

    That is enough to show it in every cell, or to refute it in the worst.
    """

    def enough(one: Inequality, level: float) -> float:
        have, z = one.one.estimate.replicates, abs(one.test.z)
        if have < FEWEST:
            return FEWEST
        return (
            max(have + 1, have * (NormalDist().inv_cdf(1 - level) / z) ** 2) if z > 0 else math.inf
        )

    if against := [one for one in tests if one.test.z < 0]:
        needed = min(enough(one, ALPHA / len(tests)) for one in against)
    else:
        needed = max(enough(one, ALPHA) for one in tests if one.test.above > ALPHA)
    return math.ceil(needed) if needed < 1e12 else None
