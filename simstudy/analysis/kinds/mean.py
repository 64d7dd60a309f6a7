"""Check the keys of a `mean` entry, and compute its estimates."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from simstudy.analysis.estimator import Estimator, Measured
from simstudy.config.entries import Outputs
from simstudy.core.design import OUTPUT
from simstudy.stats.estimate import not_a_proportion
from simstudy.store.simulation import Simulation


class Mean(Estimator):
    """A `mean` entry reports the mean of an output, or its root mean square."""

    of: Outputs
    """The output to average, `seconds`, or a list of outputs."""
    average: Literal["mean", "rms"] = "mean"
    """Whether to take the mean or the root mean square."""

    @property
    def offered(self) -> tuple[str, ...]:
        return (self.average,)

    def measure(self, simulation: Simulation, methods: list[str]) -> Iterator[Measured]:
        """Estimate the means, as proportions only if the output is 0 or 1 in every cell."""
        values = list(super().measure(simulation, methods))

        def output(cell: Measured) -> object:
            return cell.levels[OUTPUT] if len(self.subjects) > 1 else self.output

        not_binary = {
            output(cell)
            for cell in values
            if cell.estimate.replicates and not cell.estimate.is_share
        }
        for cell in values:
            if output(cell) in not_binary:
                cell = replace(cell, estimate=not_a_proportion(cell.estimate))
            yield cell
