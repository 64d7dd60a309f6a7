"""Check the keys of a `solution` entry, and compute its estimates."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from simstudy.analysis.estimator import Estimator, Measured
from simstudy.config.amount import SolutionEntry
from simstudy.core.design import level_text
from simstudy.stats.estimate import estimate
from simstudy.stats.joint import JointError
from simstudy.store.simulation import Simulation


class Solution(SolutionEntry, Estimator):
    """A `solution` entry reports the level at which each curve of a search meets the target."""

    def measure(self, simulation: Simulation, methods: list[str]) -> Iterator[Measured]:
        from simstudy.analysis.solutions import curves  # which imports SciPy

        for number, levels, label, curve in curves(self.solve, simulation):
            found, obstacle = curve.solution()
            rounded_up = math.nan if obstacle else math.ceil(found.value)
            least = estimate(rounded_up, math.nan, found.replicates)
            # How two solutions covary is not known, so those from the same data are taken to move
            # as one.
            parts = {simulation.series_of(number): np.array([found.mcse])}
            error = partial(JointError, parts, is_resampled=True)
            for position, name in enumerate(self.built_in):
                remark = self._explained(obstacle) if position == 0 else ""  # it is said once
                measured = Measured(name, number, levels, label, found, remark=remark, error=error)
                if name != "solution":
                    measured = replace(measured, estimate=least, unrounded=found)
                yield measured

    def _explained(self, obstacle: str) -> str:
        """Say why a search has no solution, or return "" if it has one."""
        low, high = map(level_text, self.solve.between)
        mean, span = f"the mean of {self.of}", f"{self.solve.argument} from {low} to {high}"
        outside = f"the target for {span}, so there is no solution in that range"
        return {
            "above": f"{mean} stays above {outside}",
            "below": f"{mean} stays below {outside}",
            "not monotone": f"{mean} both rises and falls for {span}, so no solution is given",
            "flat": f"{mean} changes too little for {span} to say where it meets the target",
            "failed": "too few replicates gave a value to fit a curve",
        }.get(obstacle, "")
