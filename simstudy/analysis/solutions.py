"""This module gathers the rows of a study with `solve` into the curves that it fits."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from simstudy.config.amount import Solve
from simstudy.core.design import Condition, describe, without
from simstudy.stats.curve import Curve, Range
from simstudy.store.simulation import Simulation


def curves(solve: Solve, simulation: Simulation) -> Iterator[tuple[int, Condition, str, Curve]]:
    """Yield a curve for each method and each combination of the other factors' levels.

    Before the curve come the number of its first condition, those levels and the method.
    """
    members: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, label in simulation.cells:
        others = describe(without(simulation.conditions[number], solve.argument))
        members[others][label].append(number)
    for by_method in members.values():
        first = min(numbers[0] for numbers in by_method.values())
        for label in simulation.methods:
            if label not in by_method:
                continue
            seen = {}
            for number in by_method[label]:
                rows = simulation.cells[number, label]
                values = np.full(rows.replicate.max(initial=0), np.nan)
                values[rows.replicate - 1] = rows.column(solve.of)
                seen[float(simulation.conditions[number][solve.argument])] = values
            shared = len({simulation.data_of[number] for number in by_method[label]}) < len(seen)
            curve = Curve(seen, Range(*solve.between), solve.target, shared)
            yield first, without(simulation.conditions[first], solve.argument), label, curve
