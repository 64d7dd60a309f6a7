"""This module finds the conditions that need more replicates, if a study stops on its claims."""

from collections.abc import Iterator, Sequence

from simstudy.analysis.claims import FAILS, Inequality, judged_claims, may_stop_early
from simstudy.analysis.estimates import estimates_of
from simstudy.analysis.estimator import Estimator
from simstudy.analysis.shortfalls import Shortfall
from simstudy.analysis.view import View
from simstudy.config.amount import Until
from simstudy.config.claim_keys import Claim
from simstudy.core.design import Condition, Design, fits
from simstudy.store.simulation import Simulation


def unsettled(
    entries: Sequence[Estimator], simulation: Simulation, amount: Until, missed: list[Shortfall]
) -> set[int]:
    """Find the conditions with a claim that is neither shown nor refuted, or a `missed` target.

    If there are no targets, nothing stops a condition that no claim covers, nor the null condition
    by which a power is judged.
    """
    going = {number for shortfall in missed for number in shortfall.conditions}
    groups: list[set[int]] = []  # the conditions behind each inequality, which stop together
    nulls: set[int] = set()
    for entry in entries:
        early = [claim for claim in entry.claims if may_stop_early(entry, claim.measure)]
        for claim in entry.claims:
            if claim not in early:
                going.update(_conditions_of(claim, entry, simulation))
        if not early:
            continue
        measures = list({claim.measure: None for claim in early})
        entry = entry.model_copy(update={"measures": measures, "claims": early, "best": []})
        estimates = estimates_of(entry, simulation, {})
        for judged in judged_claims(estimates, False, amount.max):
            for inequality in judged.inequalities:
                behind = _behind(inequality, estimates.view, {})
                groups.append(behind)
                if judged.verdict != FAILS and not inequality.outcome.wins:
                    going |= behind
                if judged.claim.measure == "power":
                    nulls |= _behind(inequality, estimates.view, entry.conditions_needed) - behind
    if not amount.targets:
        unclaimed = set(range(len(simulation.conditions))).difference(*groups)
        going |= nulls | unclaimed
    return _with_partners(going, groups)


def _behind(inequality: Inequality, view: View, moved_to: Condition) -> set[int]:
    """The conditions behind an inequality's values, or those at the levels `moved_to`."""
    values = filter(None, (inequality.measured, inequality.other))
    cells = (cell for value in values for cell in value.cells)
    return {number for cell in cells for number in view.in_study(cell.levels | moved_to)}


def _conditions_of(claim: Claim, entry: Estimator, design: Design) -> Iterator[int]:
    """Yield the conditions that a claim covers, and those of its reference or its null."""
    for moved_to in ({}, entry.relative_to, entry.conditions_needed):
        choices = entry.where | moved_to, claim.at | moved_to
        for number, levels in enumerate(design.conditions):
            if all(fits(levels, choice, as_far_as_known=True) for choice in choices):
                yield number


def _with_partners(going: set[int], groups: list[set[int]]) -> set[int]:
    """Add the conditions that averages and ratios join to these, directly or through others."""
    while True:
        partners = {number for group in groups if group & going for number in group}
        if partners <= going:
            return going
        going = going | partners
