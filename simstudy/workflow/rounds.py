"""Decide which conditions and replicates each round of a run needs.

A round depends only on the rows of the earlier ones. A study of fixed size has one round.
"""

from collections.abc import Callable, Generator, Iterator
from itertools import pairwise

from simstudy.analysis.kinds import ESTIMATORS, entries_for
from simstudy.analysis.shortfalls import Shortfall, shortfalls
from simstudy.analysis.unsettled import unsettled
from simstudy.config.amount import Solve, Until
from simstudy.config.study import Study
from simstudy.core import digits
from simstudy.core.design import describe, without
from simstudy.runner.steering import Round
from simstudy.stats import until
from simstudy.stats.measures import MEASURES
from simstudy.store.simulation import Simulation

_UNMET_SHOWN = 5


class Rounds:
    """Iterating over this gives a study's rounds, each decided from the rows so far.

    After the last, `unmet` describes any target MCSE that was missed.
    """

    def __init__(self, study: Study, rows_so_far: Callable[[], Simulation]) -> None:
        self._study, self._rows_so_far, self.unmet = study, rows_so_far, ""

    def __iter__(self) -> Iterator[Round]:
        study = self._study
        if study.solve:
            yield from _search(study, study.solve, self._rows_so_far)
        elif isinstance(study.amount, Until) and study.amount.follows_claims:
            self.unmet = yield from _until_settled(study, study.amount, self._rows_so_far)
        elif isinstance(study.amount, Until):
            self.unmet = yield from _until(study, study.amount, self._rows_so_far)
        else:
            yield Round(study.design.conditions)


def _until(
    study: Study, amount: Until, rows_so_far: Callable[[], Simulation]
) -> Generator[Round, None, str]:
    """Add replicates, up to `max`, until the target MCSEs are met, and return what is unmet."""
    conditions, keys = study.design.conditions, list(study.design.cell_keys())
    counts = needed = [min(until.START, amount.max)] * len(conditions)
    while True:
        expected = sum(min(needed[number], amount.max) for number, _ in keys)
        yield Round(conditions, {key: counts[key[0]] for key in keys}, expected)
        simulation = rows_so_far()
        entries = entries_for(study.report, simulation, ESTIMATORS)
        missed = list(shortfalls(entries, simulation, amount.targets))
        times = [1.0] * len(conditions)  # as many replicates as it has, that each condition needs
        for shortfall in missed:
            for number in shortfall.conditions:
                times[number] = max(times[number], shortfall.times)
        needed = [round(min(count * more, 1e18)) for count, more in zip(counts, times, strict=True)]
        following = [
            until.next_count(*pair, amount.max) for pair in zip(counts, times, strict=True)
        ]
        if following == counts:
            return _unmet(missed, amount)
        counts = following


def _until_settled(
    study: Study, amount: Until, rows_so_far: Callable[[], Simulation]
) -> Generator[Round, None, str]:
    """Take each condition from look to look while it needs more, and return what is unmet.

    Each round judges all conditions afresh, as the report will. One that had stopped therefore goes
    on if the refutation that settled its claim does not last.
    """
    conditions, keys = study.design.conditions, list(study.design.cell_keys())
    looks = until.looks(amount.max)
    after, counts = dict(pairwise([*looks, amount.max])), [looks[0]] * len(conditions)
    while True:
        yield Round(conditions, {key: counts[key[0]] for key in keys})
        simulation = rows_so_far()
        entries = entries_for(study.report, simulation, ESTIMATORS)
        missed = list(shortfalls(entries, simulation, amount.targets))
        going = unsettled(entries, simulation, amount, missed)
        following = [after[count] if n in going else count for n, count in enumerate(counts)]
        if following == counts:
            return _unmet(missed, amount)
        counts = following


def _unmet(missed: list[Shortfall], amount: Until) -> str:
    """Describe the targets that are missed by most, or give "" if none is."""
    if not missed:
        return ""
    worst = sorted(missed, key=lambda shortfall: -shortfall.times)[:_UNMET_SHOWN]
    lines = [_what_it_needs(shortfall, amount) for shortfall in worst]
    if len(missed) > _UNMET_SHOWN:
        lines.append(f"and {len(missed) - _UNMET_SHOWN:,} more need fewer")
    return f'a "max" of {amount.max:,} replicates does not reach every target: {"; ".join(lines)}'


def _what_it_needs(shortfall: Shortfall, amount: Until) -> str:
    measured, times, _ = shortfall
    cell = describe(measured.levels | {"method": measured.method})
    needed = float(digits.short(min(amount.max * times, 1e18), 2))
    unit = " percentage points" if MEASURES[measured.measure].is_percentage else ""
    return (
        f"{measured.measure} at {cell} has an MCSE of {digits.short(measured.estimate.mcse, 2)}, "
        f"and needs about {needed:,.0f} replicates to be sure of "
        f"{digits.given(amount.targets[measured.measure])}{unit}"
    )


def _search(
    study: Study, solve: Solve, rows_so_far: Callable[[], Simulation]
) -> Generator[Round, None, None]:
    """Yield the rounds of `solve`, choosing each one's levels from the curves fitted so far.

    There is one search for each method and each condition of the `others`, the factors that are not
    solved for. `wanted` has each search's replicates by level, and `going` those not yet finished.
    """
    from simstudy.analysis.solutions import curves  # which imports SciPy
    from simstudy.stats import search_levels
    from simstudy.stats.curve import Range

    design, whole = study.design, solve.is_whole
    others = {
        describe(rest): rest
        for levels in design.conditions
        for rest in [without(levels, solve.argument)]
    }
    first = search_levels.first_round(Range(*solve.between), whole, study.replicates)
    wanted = {
        (describe(without(design.conditions[number], solve.argument)), label): first
        for number, label in design.cell_keys()
    }
    target = study.amount.targets["solution"] if isinstance(study.amount, Until) else None
    going = set(wanted)
    while going:
        tried = {name: set[float]() for name in others}
        for (name, _), counts in wanted.items():
            tried[name].update(counts)
        places = [(name, level) for name in others for level in sorted(tried[name])]
        conditions = [
            others[name] | {solve.argument: int(level) if whole else float(level)}
            for name, level in places
        ]
        cells = {
            (number, label): wanted.get((name, label), {}).get(level, 0)
            for number, (name, level) in enumerate(places)
            for label in design.methods
        }
        left = 0 if target else sum(study.replicates - sum(wanted[key].values()) for key in going)
        yield Round(conditions, cells, sum(cells.values()) + left)
        for _, levels, label, curve in curves(solve, rows_so_far()):
            if (key := (describe(levels), label)) in going:
                if following := search_levels.next_round(curve, whole, study.replicates, target):
                    wanted[key] = following
                else:
                    going.remove(key)
