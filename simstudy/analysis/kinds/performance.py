"""Check the keys of a `performance` entry, and compute its estimates."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from simstudy.analysis.across_cells import adjusted_powers, simultaneous_coverages
from simstudy.analysis.estimator import CellRows, Estimator, Measured
from simstudy.analysis.view import View
from simstudy.config.document import Problem
from simstudy.config.keys import Number, unknown
from simstudy.config.levels import choice_problems
from simstudy.core.design import ESTIMAND, Design, describe
from simstudy.core.rows import Rows
from simstudy.stats.error_rate import ErrorRate, error_rate
from simstudy.stats.estimate import Floats, not_a_proportion
from simstudy.stats.estimator_measures import (
    PointEstimates,
    Sample,
    covered,
    rejected,
    wald_limits,
    widths,
)
from simstudy.stats.measures import MEASURES, family
from simstudy.store.simulation import Simulation

# The keys of which any one meets a measure's need.
_MET_BY = {
    "truth": ["truth"],
    "se": ["se"],
    "limits": ["lower", "se"],
    "test": ["p", "lower", "se"],
    "p": ["p"],
}


class Performance(Estimator):
    """A `performance` entry reports an estimator's bias, precision, coverage and power."""

    estimate: str | None = None
    """The output that holds the estimate. Only an entry with `p` can do without it."""
    truth: Number | str | list[Number] | dict[str, Number] | None = None
    """The true value: numbers, a factor, an output, a set-up value, or arithmetic on those."""
    se: str | None = None
    """The output that holds the estimate's standard error."""
    df: Annotated[Number, Field(gt=0)] | str | None = None
    """The degrees of freedom, for t intervals from `se`: a number, a factor or an output."""
    lower: str | None = None
    """The output that holds the lower confidence limit."""
    upper: str | None = None
    """The output that holds the upper confidence limit."""
    p: str | None = None
    """The output that holds the p-value."""
    baseline: str | None = None
    """The method with which each other one's precision is compared."""
    null_at: dict[str, Any] = Field(default_factory=dict)
    """The levels at which the null hypothesis holds, such as {effect: 0}, for `adjusted_power`."""
    null_value: Number | None = None
    """The value that `power` tests against. By default it is 0."""
    level: Annotated[Number, Field(gt=0, lt=1)] = 0.95
    """The confidence level of the intervals. Tests are at 1 minus this level."""
    mcse: Literal["robust", "normal"] = "robust"
    """Whether the MCSEs of spreads are robust, or assume that the estimates are normal."""

    output_keys = ("estimate", "truth", "se", "df", "lower", "upper", "p")
    factor_keys = ("truth", "df")

    @property
    def subject_key(self) -> str:
        return "p" if self.estimate is None else "estimate"

    @property
    def subjects(self) -> list[str]:
        # "seconds" always exists, so an entry with neither key gets one error rather than two.
        return [self.estimate or self.p or "seconds"]

    @property
    def conditions_needed(self) -> dict[str, Any]:
        return self.null_at

    @property
    def plot_types(self) -> list[str]:
        types = super().plot_types
        if self.average_over:
            return types
        more = ["scatter"] if self.se is not None else []
        if "cover" in self.offered:
            more.append("zip")
        return [name for name in dict.fromkeys(types + more) if name != "qq" or self.p]

    @property
    def offered(self) -> tuple[str, ...]:
        limits = self.se is not None or self.lower is not None
        has = {
            "truth": self.truth is not None,
            "nonzero truth": self.truth != 0,
            "se": self.se is not None,
            "limits": limits,
            "test": limits or self.p is not None,
            "p": self.p is not None,
            "null_at": bool(self.null_at),
            "baseline": self.baseline is not None,
        }
        names = (*family("performance"), "mean") if self.estimate else ("power", "adjusted_power")
        return tuple(name for name in names if all(has[need] for need in MEASURES[name].needs))

    @property
    def computed(self) -> tuple[str, ...]:
        # Here the mean is reported only if `measures` lists it, unlike in other kinds of entry.
        return tuple(name for name in super().computed if name != "mean" or self.measures)

    @property
    def compared_with(self) -> str | None:
        return self.baseline

    def problems(self, design: Design) -> Iterator[Problem]:
        if self.estimate is None and (self.p is None or self.se or self.lower or self.baseline):
            yield Problem((), 'the key "estimate" is missing. Only "p" can stand without it')
        yield from self._null_problems(design)
        if self.baseline is not None:
            yield from unknown("method", self.baseline, design.methods, "baseline")
        if (self.lower is None) != (self.upper is None):
            yield Problem((), 'give both "lower" and "upper", or neither')
        if self.df is not None and self.se is None:
            yield Problem(("df",), '"df" makes t intervals from the SE, so it needs "se"')
        for key, name in self.outputs.items():
            if name not in design.factors:
                continue
            values = [design.value_of(name, level) for level in design.levels(name)]
            if any(isinstance(value, str | bool) for value in values):
                yield Problem((key,), f'the factor "{name}" is not numeric')

    def sample(self, cell: CellRows) -> Sample:
        sides = [self._point_estimates(rows).centred for rows in cell.pair or ()]
        return self._sample(cell.rows, (sides[0], sides[1]) if sides else None)

    def argument(self, measure: str, sample: Sample) -> Sample | Floats:
        return sample.estimate if measure == "mean" else sample

    def has_needs(self, measure: str, given: Collection[str]) -> bool:
        needs = MEASURES[measure].needs if measure in self.built_in else ()
        return all(
            any(self.column(key) in given for key in _MET_BY[need])
            for need in needs
            if need in _MET_BY
        )

    def usable(self, measure: str, sample: Sample) -> NDArray[np.bool_]:
        if measure == "width":
            return ~np.isnan(widths(sample))
        if measure == "relerror":
            return np.isfinite(sample.se + sample.centred)
        return super().usable(measure, sample)

    def error_rate(self, value: Measured, view: View) -> ErrorRate | None:
        """Judge a width by its misses, and a power by its rejections at `null_at`.

        Where only one of those rates is known, it serves for both measures.
        """
        if value.measure not in ("width", "power") or value.measure not in self.built_in:
            return None
        sample, size = self._sample(view.cells[value.condition, value.method]), None
        null = view.numbers.get(describe(value.levels | self.null_at)) if self.null_at else None
        if null is not None and (null, value.method) in view.cells:
            at_null = self._sample(view.cells[null, value.method])
            size = error_rate(rejected(at_null), 1 - self.level)
        misses = error_rate(1 - covered(sample), 1 - self.level)
        if value.measure == "width":
            return misses or size
        is_null = null == value.condition if self.null_at else (sample.truth == sample.null).all()
        return None if is_null else size or misses  # at the null, the power is the error rate

    def spanned_by(self, measure: str) -> set[str]:
        return {ESTIMAND} if measure == "cover_all" else set()

    def measure(self, simulation: Simulation, methods: list[str]) -> Iterator[Measured]:
        for cell in super().measure(simulation, methods):
            if cell.measure == "mean":  # like the bias, even if the estimates are all 0 or 1
                cell = replace(cell, estimate=not_a_proportion(cell.estimate))
            yield cell
        if "adjusted_power" in self.built_in:
            yield from adjusted_powers(self, self.level, simulation, methods)
        if "cover_all" in self.built_in:
            yield from simultaneous_coverages(self, simulation, methods)

    def _null_problems(self, design: Design) -> Iterator[Problem]:
        if not self.null_at:
            return
        levels = {name: design.levels(name) for name in design.factors}
        choice = {name: [level] for name, level in self.null_at.items()}
        if problems := list(choice_problems(choice, levels, ("null_at",))):
            yield from problems
            return
        if "power" in self.built_in and (mixed := self.null_at.keys() & set(self.average_over)):
            yield Problem(
                ("average_over",),
                f'an average of "power" over "{min(mixed)}" would mix the size at "null_at" with '
                'the power elsewhere. Keep that factor, or list "measures" without "power"',
            )
        if "adjusted_power" not in self.built_in:
            return
        existing = set(map(describe, design.conditions))
        for condition in design.conditions:
            if (null := describe(condition | self.null_at)) not in existing:
                yield Problem(
                    ("null_at",),
                    f"{describe(condition)} has no null condition, since the study lacks "
                    f'{null}. Name in "null_at" every factor that differs there',
                )
                return

    def _point_estimates(self, rows: Rows) -> PointEstimates:
        estimates, truths = (rows.column(self.column(key)) for key in ("estimate", "truth"))
        return PointEstimates(_finite_or_nan(estimates), truths)

    def _sample(self, rows: Rows, pair: tuple[Floats, Floats] | None = None) -> Sample:
        """Gather a cell's columns for the measures.

        A cell with no limits, p or df at all is treated as if none were named.
        """

        def column(key: str) -> Floats:
            return rows.column(self.column(key))

        def given(key: str) -> Floats | None:
            return None if np.isnan(values := column(key)).all() else values

        points, se = self._point_estimates(rows), column("se")
        lower, upper = given("lower"), given("upper")
        if lower is None or upper is None:
            # An infinite SE gives an unbounded interval.
            lower, upper = wald_limits(points.estimate, se, given("df"), self.level)
        return Sample(
            points.estimate,
            points.truth,
            _finite_or_nan(se),
            lower,
            upper,
            given("p"),
            level=self.level,
            robust=self.mcse == "robust",
            pair=pair,
            null=self.null_value or 0,
        )


def _finite_or_nan(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)
