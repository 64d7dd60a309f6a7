"""This module computes adjusted power and simultaneous coverage, which need several cells."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from simstudy.analysis.estimator import CellRows, Estimator, Measured
from simstudy.core.design import ESTIMAND, describe, without
from simstudy.stats.adjusted_power import Adjusted, adjusted_power
from simstudy.stats.estimate import Floats
from simstudy.stats.estimator_measures import covered, share_of
from simstudy.stats.joint import JointError
from simstudy.store.simulation import Simulation


def adjusted_powers(
    entry: Estimator, level: float, simulation: Simulation, methods: list[str]
) -> Iterator[Measured]:
    """Estimate each cell's power at the critical value from its matching null condition."""
    numbers = {describe(levels): number for number, levels in enumerate(simulation.conditions)}
    for number, label in simulation.cells:
        levels = simulation.conditions[number]
        null = numbers.get(describe(levels | entry.conditions_needed), number)
        if label in methods and null != number and (null, label) in simulation.cells:
            p, null_p = (
                simulation.cells[at, label].column(entry.column("p")) for at in (number, null)
            )
            found = adjusted_power(p, null_p, 1 - level)
            error = partial(_adjusted_error, entry, simulation, (number, null), label, found)
            yield Measured(
                "adjusted_power", number, levels, label, found.power, of_shares=True, error=error
            )


def _adjusted_error(
    entry: Estimator, simulation: Simulation, numbers: tuple[int, int], label: str, found: Adjusted
) -> JointError:
    """Combine the errors from the cell and from its null condition.

    More p-values below the critical value raise the power, but under the null they lower it.
    """
    cell_error = math.sqrt(max(found.power.mcse**2 - found.critical_error**2, 0))
    errors = []
    for number, mcse in zip(numbers, (cell_error, found.critical_error), strict=True):
        rows = simulation.cells[number, label]
        terms = found.rejections(rows.column(entry.column("p")))
        errors.append(
            JointError.of_terms(simulation.series_of(number), rows.replicate, terms, mcse)
        )
    return errors[0] - errors[1]


def simultaneous_coverages(
    entry: Estimator, simulation: Simulation, methods: list[str]
) -> Iterator[Measured]:
    """Estimate how often the intervals of all estimands cover their true values at once.

    Only replicates that have an interval for every estimand count.
    """
    members: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, label in simulation.cells:
        if label in methods:
            condition = describe(without(simulation.conditions[number], ESTIMAND))
            members[condition, label].append(number)
    for (_, label), numbers in members.items():
        found = share_of(_all_covered(entry, simulation, numbers, label))
        levels = without(simulation.conditions[numbers[0]], ESTIMAND)
        error = partial(_all_covered_error, entry, simulation, numbers, label, found.mcse)
        yield Measured("cover_all", numbers[0], levels, label, found, error=error)


def _all_covered_error(
    entry: Estimator, simulation: Simulation, numbers: list[int], label: str, mcse: float
) -> JointError:
    terms = _all_covered(entry, simulation, numbers, label)
    return JointError.of_terms(simulation.series_of(numbers[0]), np.arange(terms.size), terms, mcse)


def _all_covered(
    entry: Estimator, simulation: Simulation, numbers: list[int], label: str
) -> Floats:
    """Give 1 where every interval covers, 0 where one does not, and NaN where one is missing.

    The array is indexed by replicate number, so position 0 is unused.
    """
    product = np.ones(1 + int(simulation.cells[numbers[0], label].replicate.max(initial=0)))
    for rows in (simulation.cells[number, label] for number in numbers):
        covers = np.full(max(product.size, 1 + int(rows.replicate.max(initial=0))), np.nan)
        covers[rows.replicate] = covered(entry.sample(CellRows(rows, None)))
        product *= covers[: product.size]
    return product
