"""Check the keys of a `rate` entry, and compute its estimates."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from simstudy.analysis.estimator import Estimator, Measured
from simstudy.config.document import Problem
from simstudy.config.entries import ExpectedValue, Outputs
from simstudy.config.keys import Number, unknown
from simstudy.core.design import Design, describe, is_number, level_text, without
from simstudy.stats.estimate import Floats, not_a_proportion
from simstudy.stats.joint import JointError
from simstudy.stats.slope import slope, slope_terms
from simstudy.store.simulation import Simulation


class Rate(Estimator):
    """A `rate` entry reports how fast an average changes with a factor, as a log-log slope."""

    of: Outputs
    """The output whose rate is estimated, `seconds`, or a list of outputs."""
    over: str
    """The factor against which the log-log slope is fitted. It needs two positive levels."""
    average: Literal["mean", "rms"] = "mean"
    """Whether the slope is that of the mean or of the root mean square."""
    guide: Number | None = None
    """A slope to draw for comparison, such as -0.5."""
    exact: str | None = None
    """An output to draw as a curve, such as the error that theory gives."""

    output_keys = ("of", "exact")

    @property
    def offered(self) -> tuple[str, ...]:
        return ("slope", self.average)

    def problems(self, design: Design) -> Iterator[Problem]:
        if self.over not in design.factors:
            yield from unknown("factor", self.over, design.factors, "over")
        elif self.over in self.average_over:
            yield Problem(
                ("average_over",), f'a rate cannot be averaged over its own "{self.over}"'
            )
        elif need := self._need(design):
            yield Problem(("over",), f'a rate over "{self.over}" needs {need}')

    def spanned_by(self, measure: str) -> set[str]:
        return {self.over} if measure == "slope" else set()

    def expected_problems(self, value: ExpectedValue) -> Iterator[Problem]:
        if "slope" in value.measures and self.over in value.at:
            yield Problem((), f'a slope spans all of "{self.over}": leave it out of "at"')

    def measure(self, simulation: Simulation, methods: list[str]) -> Iterator[Measured]:
        for measured in super().measure(simulation, methods):
            yield replace(measured, estimate=not_a_proportion(measured.estimate))
        curves: dict[tuple[int, str], list[int]] = defaultdict(list)
        first: dict[str, int] = {}
        for number, label in simulation.cells:
            if label in methods and "slope" in self.built_in:
                others = describe(without(simulation.conditions[number], self.over))
                curves[first.setdefault(others, number), label].append(number)
        for (start, label), numbers in curves.items():
            yield self._slope(simulation, start, label, numbers)

    def _need(self, design: Design) -> str | None:
        """Say what the factor `over` lacks for a slope to be fitted, if anything."""
        levels = design.levels(self.over)
        others = {describe(without(condition, self.over)) for condition in design.conditions}
        if text := [level for level in levels if not is_number(level)]:
            return f'numeric levels, but one is "{level_text(text[0])}"'
        if bad := [level for level in levels if not 0 < float(level) < math.inf]:
            return f"positive, finite levels, but one is {bad[0]}"
        if len(levels) < 2:
            return "at least two levels, but it has a single level"
        if len(others) == len(design.conditions):
            return "two levels at which the other factors stay the same"
        return None

    def _slope(
        self, simulation: Simulation, start: int, label: str, numbers: list[int]
    ) -> Measured:
        found = slope(*self._matrix(simulation, label, numbers), rms=self.average == "rms")
        others = without(simulation.conditions[start], self.over)
        error = partial(self._slope_error, simulation, label, numbers)
        return Measured("slope", start, others, label, found, error=error)

    def _slope_error(self, simulation: Simulation, label: str, numbers: list[int]) -> JointError:
        terms = slope_terms(*self._matrix(simulation, label, numbers), rms=self.average == "rms")
        levels = zip(numbers, terms.T, strict=True)
        return sum(
            (JointError({simulation.series_of(number): column}) for number, column in levels),
            JointError({}),
        )

    def _matrix(
        self, simulation: Simulation, label: str, numbers: list[int]
    ) -> tuple[Floats, Floats]:
        """Return the levels, and the output as a matrix of replicates by levels."""
        cells = [simulation.cells[number, label] for number in numbers]
        replicates = max(int(rows.replicate.max(initial=0)) for rows in cells)
        matrix = np.full((replicates, len(cells)), np.nan)
        for column, rows in enumerate(cells):
            matrix[rows.replicate - 1, column] = rows.column(self.output)
        levels = [float(simulation.conditions[number][self.over]) for number in numbers]
        return np.array(levels), matrix
