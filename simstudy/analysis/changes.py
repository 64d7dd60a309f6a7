"""This module pairs the estimates of two runs, and finds how far each one moved."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from simstudy.analysis.claims import Judged
from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.analysis.sides import Side, implied_levels, summarised
from simstudy.core.design import Condition, describe, level_text, without
from simstudy.core.errors import InputError, listing
from simstudy.stats.change import ROUNDING, change_mcse, least_quantile_mcse, share_mcse
from simstudy.stats.estimate import Quantile
from simstudy.stats.measures import MEASURES


class Change(NamedTuple):
    """This is one estimate in both runs. A value is NaN if that run has none."""

    entry: Estimator
    measure: str
    place: Condition  # its levels and its method
    old: float
    new: float
    mcse: float  # of the difference
    has_moved: bool
    was_bold: bool
    is_bold: bool


@dataclass
class Changes:
    """This holds all that is known about how two runs differ."""

    estimates: list[Change] = field(default_factory=list)
    claims: list[tuple[Judged | None, Judged]] = field(default_factory=list)  # old and new
    notes: list[str] = field(default_factory=list)


class _Placed:
    """This holds one side's estimates for an entry, under keys that the other side shares."""

    def __init__(self, estimates: Estimates[Estimator] | None, implied: Condition) -> None:
        self._estimates = estimates
        self._digests: dict[tuple[int, str], bytes] = {}
        self.values: dict[object, Measured] = {}
        self.places: dict[object, Condition] = {}  # with any levels that this side only implies
        if estimates is None:
            return
        entry = estimates.entry
        for value in estimates:
            place = without(implied, *entry.average_over) | value.place
            if entry.keeps(place):
                # An output that is no vector has a blank estimand only beside one that is.
                texts = ((name, level_text(level)) for name, level in place.items() if level != "")
                key = value.measure, frozenset(texts)
                self.values[key], self.places[key] = value, place

    def rows_behind(self, value: Measured) -> list[bytes]:
        """Give a digest of each cell that a built-in measure reads, sorted so that sides agree."""
        if value.parts:
            return sorted(digest for part in value.parts for digest in self.rows_behind(part))
        assert self._estimates
        entry, view = self._estimates.entry, self._estimates.view
        needs = MEASURES[value.measure].needs if value.measure in entry.built_in else ()
        numbers, labels = view.spanned(value.levels), [value.method]
        if "null_at" in needs:
            numbers += view.spanned(value.levels | entry.conditions_needed)
        if "baseline" in needs:
            labels.append(str(entry.compared_with))
        keys = [(number, label) for number in numbers for label in labels]
        keys = [key for key in keys if key in view.cells]
        for key in keys:
            if key not in self._digests:
                rows = view.cells[key]
                columns = [rows.replicate, *(rows.outputs[name] for name in sorted(rows.outputs))]
                self._digests[key] = hashlib.sha256(np.array(columns).tobytes()).digest()
        return sorted(self._digests[key] for key in keys)


def changes_between(old: Side, new: Side, entries: Sequence[Estimator]) -> Changes:
    """Summarise two runs with the same entries, and compare their estimates and claims."""
    changes, sides = Changes(), {"old": old, "new": new}
    implied = {}  # for each side, its levels of the factors that only the other has
    for name, side, other in (("old", old, new), ("new", new, old)):
        implied[name] = implied_levels(side.simulation, other.simulation)
        changes.notes += _notes_on(name, side, other, implied[name])
    for entry in entries:
        found = {name: summarised(entry, side) for name, side in sides.items()}
        changes.notes += [
            f'In the {name} results, for "{entry.name}", {lack.partition(". ")[0]}.'
            for name in sides
            for lack in found[name].lacks
        ]
        before, after = (_Placed(found[name].estimates, implied[name]) for name in sides)
        # Waking BLAS's threads for each of many short sums takes far longer than the sums.
        with np.errstate(all="ignore"), threadpool_limits(1):
            changes.estimates += _compared(entry, before, after)
        shared = [place for key, place in after.places.items() if key in before.places]
        for judged in found["new"].claims:
            # An old verdict on none of the same cells would be about something else.
            earlier = found["old"].claims if any(map(judged.claim.is_about, shared)) else []
            same = (verdict for verdict in earlier if verdict.claim == judged.claim)
            changes.claims.append((next(same, None), judged))
    return changes


def _notes_on(name: str, side: Side, other: Side, implied: Condition) -> Iterator[str]:
    if side.is_partial:
        yield f"The {name} results are from a run that has not finished."
    lacking = [
        factor for factor in other.simulation.factors if factor not in side.simulation.factors
    ]
    if implied:
        yield f"The {name} results lack {listing(lacking)}, and are taken as {describe(implied)}."
    elif lacking:
        yield (
            f"The {name} results lack {listing(lacking)}. No single level repeats their values, "
            "so the level at which they stood is unknown, and those cells are not compared. "
            "Make such an edit and add the factor in two runs."
        )


def _compared(entry: Estimator, old: _Placed, new: _Placed) -> Iterator[Change]:
    # Going cell by cell reads each one's rows once.
    shared = [key for key in new.values if key in old.values]
    shared.sort(key=lambda key: (new.values[key].condition, new.values[key].method))
    errors = {key: _mcse(entry, old, new, key) for key in shared}
    for key in new.values | old.values:
        newest = new if key in new.values else old
        place, either = newest.places[key], newest.values[key]
        sides = [side.values.get(key) for side in (old, new)]
        before, after = (value.estimate.value if value else math.nan for value in sides)
        slack = ROUNDING * np.nan_to_num(either.estimate.mcse)
        is_same = math.isclose(before, after, rel_tol=ROUNDING, abs_tol=slack)
        has_moved = not (is_same or math.isnan(before) or math.isnan(after))
        was_bold, is_bold = (bool(value and value.is_best) for value in sides)
        mcse = errors.get(key, math.nan)
        yield Change(
            entry, either.measure, place, before, after, mcse, has_moved, was_bold, is_bold
        )


def _mcse(entry: Estimator, old: _Placed, new: _Placed, key: object) -> float:
    """Give the MCSE of the change in an estimate that both sides have."""
    before, after = old.values[key], new.values[key]
    first, second = before.estimate, after.estimate
    if not math.isfinite(second.value - first.value):
        return math.nan
    # A user's measure may read any output, so only its resamples can show that it is unchanged.
    could_be_same = first.value == second.value and after.cells[0].measure in entry.built_in
    if could_be_same and old.rows_behind(before) == new.rows_behind(after):
        return 0.0
    parts = [cell.estimate for cell in before.cells + after.cells]
    is_tied = any(isinstance(part, Quantile) and part.has_ties for part in parts)
    if is_tied or math.isnan(first.mcse + second.mcse):
        return math.nan
    try:
        mcse = change_mcse(before.error(), after.error())
    except InputError:  # a user's measure was stored without its resamples
        return 0.0 if first == second else math.hypot(first.mcse, second.mcse)
    if isinstance(first, Quantile) and isinstance(second, Quantile):
        return max(mcse, least_quantile_mcse(first, second))
    if before.is_share and after.is_share:
        return share_mcse(mcse, sum(cell.estimate.replicates for cell in after.cells))
    return mcse
