"""This module fits the newer entries to each of two runs, whose designs and outputs may differ."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy.analysis.cell_origins import unknown_in
from simstudy.analysis.claims import Judged, judged_claims
from simstudy.analysis.estimates import Estimates, entry_view, estimates_of
from simstudy.analysis.estimator import Estimator, joined
from simstudy.analysis.own_measures import StoredMeasures, own_values
from simstudy.config.amount import Solve
from simstudy.core.design import Condition, describe, without
from simstudy.core.errors import InputError
from simstudy.core.rows import Rows
from simstudy.stats.measures import RATIO
from simstudy.store.simulation import Simulation

_FOR_SOME_MEASURES = ("baseline", "null_at")  # keys that the other measures can do without


@dataclass(frozen=True)
class Side:
    """A side is one of the two runs that are compared."""

    simulation: Simulation
    measures: StoredMeasures
    solve: Solve | None = None
    is_partial: bool = False
    last_look: int | None = None  # if the run stopped on its claims


class Summarised(NamedTuple):
    """This holds as much of an entry as one side's rows can give."""

    estimates: Estimates[Estimator] | None
    claims: list[Judged]
    lacks: list[str]  # why the rest is missing


def summarised(entry: Estimator, side: Side) -> Summarised:
    """Estimate an entry as far as a side has the factors, outputs and measures that it needs."""
    entry, simulation = entry.with_search(side.solve), side.simulation
    problems = list(entry.problems(simulation))
    lacks = [problem.message for problem in (*problems, *unknown_in([entry], simulation))]
    if any(not problem.place or problem.place[0] not in _FOR_SOME_MEASURES for problem in problems):
        return Summarised(None, [], lacks)
    try:
        absent = _measures_not_stored(entry, side)
        lacks += [f'the measure "{name}" was not computed' for name in absent]
        absent += [name + RATIO for name in absent]
        named = zip(entry.asked, entry.measures, strict=True)
        measures = [measure for name, measure in named if name not in absent]
        if absent and not measures:
            return Summarised(None, [], lacks)
        claims = [claim for claim in entry.claims if claim.measure not in absent]
        entry = entry.model_copy(update={"measures": measures, "claims": claims})
        estimates = estimates_of(entry, simulation, side.measures)
        judged = judged_claims(estimates, side.is_partial, side.last_look)
        return Summarised(estimates, list(judged), lacks)
    except InputError as error:
        return Summarised(None, [], lacks or list(error.args))


def _measures_not_stored(entry: Estimator, side: Side) -> list[str]:
    absent = []
    for measure in entry.own_measures:
        view = entry_view(entry, side.simulation)
        alone = entry.model_copy(update={"measures": [measure]})
        try:
            list(own_values(alone, view, entry.methods_in(view.shown), side.measures))
        except InputError:
            absent.append(measure.name)
    return absent


def implied_levels(lacking: Simulation, having: Simulation) -> Condition:
    """Find the levels at which one run stood, of the factors that only the other has.

    They are the only levels, or else those that repeat most of its values exactly. The result is
    empty if neither rule decides.
    """
    extra = [name for name in having.factors if name not in lacking.factors]
    choices = [{name: levels[name] for name in extra} for levels in having.conditions]
    by_name = {describe(choice): choice for choice in choices}
    if len(by_name) == 1:
        return choices[0]
    numbers = defaultdict(list)
    for number, levels in enumerate(having.conditions):
        numbers[_in_order(without(levels, *extra), lacking.factors)].append(number)
    repeated = Counter[str]()
    for number, label in lacking.cells:
        for other in numbers[_in_order(lacking.conditions[number], lacking.factors)]:
            if (other, label) in having.cells:
                cells = lacking.cells[number, label], having.cells[other, label]
                repeated[describe(choices[other])] += _outputs_repeated(*cells)
    most = max(repeated.values(), default=0)
    best = [name for name, count in repeated.items() if count == most]
    return by_name[best[0]] if most and len(best) == 1 else {}


def _in_order(levels: Condition, factors: Sequence[str]) -> str:
    return describe({name: levels[name] for name in factors if name in levels})


def _outputs_repeated(left: Rows, right: Rows) -> int:
    """Count the outputs that vary, and that are equal in every replicate that both cells have."""
    left, right = joined(left[left.ok], right[right.ok])
    return sum(
        np.array_equal(values, right.column(name), equal_nan=True) and np.unique(values).size > 1
        for name, values in left.outputs.items()
    )
