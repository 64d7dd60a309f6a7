"""This module finds how far a study's estimates are from their target MCSEs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simstudy.analysis.estimates import estimates_of
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.stats.until import shortfall
from simstudy.store.simulation import Simulation


class Shortfall(NamedTuple):
    """This is an estimate that misses its target MCSE, with how much more it needs."""

    measured: Measured
    times: float  # the factor by which its replicates need to grow
    conditions: list[int]  # the numbers of the study's conditions behind it


def shortfalls(
    entries: Sequence[Estimator], simulation: Simulation, targets: Mapping[str, float]
) -> Iterator[Shortfall]:
    """Find the estimates that miss their target MCSE.

    Timings have no target, since they are not reproducible.
    """
    for entry in entries:
        names = [name for name in entry.built_in if name in targets]
        if not names or entry.is_timed:
            continue
        targeted = entry.model_copy(update={"measures": names, "best": [], "relative_to": {}})
        estimates = estimates_of(targeted, simulation, {})
        for measured in sorted(
            estimates, key=lambda measured: (measured.condition, measured.method)
        ):
            if measured.estimate.unbounded:  # more replicates cannot make the mean width finite
                continue
            values = np.empty(0)
            if len(measured.levels) == len(estimates.view.factors):  # it is no slope or average
                values = entry.by_replicate(estimates.view, measured.condition, measured.method)
            if (times := shortfall(measured.estimate, values, targets[measured.measure])) > 1:
                yield Shortfall(measured, times, estimates.view.in_study(measured.levels))
