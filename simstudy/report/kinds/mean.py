"""`mean`: the average of an output."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from simstudy.analysis.estimator import Measured
from simstudy.report.display import Labels
from simstudy.report.kinds.base import Kind
from simstudy.stats.estimate import not_a_proportion
from simstudy.stats.measures import MEASURES
from simstudy.store.simulation import Simulation


class Mean(Kind):
    of: str
    average: Literal["mean", "rms"] = "mean"

    @property
    def offered(self) -> tuple[str, ...]:
        return (self.average,)

    def subject(self, labels: Labels) -> str:
        return f"{MEASURES[self.average].title} of {labels(self.of)}"

    def measure(self, simulation: Simulation, methods: list[str]) -> Iterator[Measured]:
        """The means are shares only if the output is 0 or 1 in every cell."""
        values = list(super().measure(simulation, methods))
        if all(one.estimate.is_share or not one.estimate.replicates for one in values):
            return iter(values)
        return (replace(one, estimate=not_a_proportion(one.estimate)) for one in values)
