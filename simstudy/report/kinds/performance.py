"""This module defines the `performance` kind of entry."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from simstudy.analysis.across_cells import adjusted_powers, simultaneous_coverages
from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import CellRows, Measured
from simstudy.config.document import Problem
from simstudy.config.keys import Number, unknown
from simstudy.config.levels import choice_problems
from simstudy.design import ESTIMAND, Design, describe, fits, level_text
from simstudy.report.display import Labels, Shown
from simstudy.report.kinds.base import Kind
from simstudy.stats.estimate import Floats
from simstudy.stats.estimator_measures import Sample, wald_limits
from simstudy.stats.measures import MEASURES, family
from simstudy.store.rows import Rows
from simstudy.store.simulation import Simulation

if TYPE_CHECKING:
    from simstudy.report.figures.plot_type import PlotType
    from simstudy.report.figures.subject import Subject

_MOST_ESTIMANDS = 12  # of an entry whose single replicates are drawn, estimand by estimand


class Performance(Kind):
    """A `performance` entry reports an estimator's bias, precision, coverage and power."""

    estimate: str | None = None
    truth: Number | str | list[Number] | dict[str, Number] | None = None
    se: str | None = None
    df: Annotated[Number, Field(gt=0)] | str | None = None
    lower: str | None = None
    upper: str | None = None
    p: str | None = None
    baseline: str | None = None
    null_at: dict[str, Any] = Field(default_factory=dict)
    null_value: Number | None = None
    level: Annotated[Number, Field(gt=0, lt=1)] = 0.95
    mcse: Literal["robust", "normal"] = "robust"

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
        names = family("performance") if self.estimate else ("power", "adjusted_power")
        return tuple(name for name in names if all(has[need] for need in MEASURES[name].needs))

    @property
    def compared_with(self) -> str | None:
        return self.baseline

    def subject(self, labels: Labels) -> str:
        return self.titled("Performance" if self.estimate else "Rejections", labels)

    def note(self, measure: str, labels: Labels) -> str:
        source = f"the SE and a {'normal' if self.df is None else 't'} quantile"
        source = (
            f"{labels.quoted(self.lower)} and {labels.quoted(self.upper)}" if self.lower else source
        )
        if measure == "power" and self.p:
            return f"A test rejects if {labels.quoted(self.p)} is at most {1 - self.level:g}."
        if measure == "adjusted_power":
            return (
                "The size-adjusted power uses the critical value that rejects "
                f"{100 * (1 - self.level):g}% "
                f"of the replicates with {labels.of_levels(self.null_at)}."
            )
        if measure == "relprec":
            return f"The precision gain is over {labels(self.baseline)}."
        if measure in ("empse", "relerror", "var") and self.mcse == "normal":
            return "MCSEs assume normal estimates."
        needs_limits = {"limits", "test"} & set(MEASURES[measure].needs)
        return f"Intervals are {100 * self.level:g}%, from {source}." if needs_limits else ""

    def shown(self, measure: str, estimates: Estimates[Kind], labels: Labels) -> Shown:
        """Word a measure, calling the rejection rate power only where the null is false."""
        shown = super().shown(measure, estimates, labels)
        if measure != "power" or measure not in self.built_in:
            return shown
        true_nulls, null = self._true_nulls(estimates), level_text(self.null_value or 0)
        if True in true_nulls:
            title = "Type I error" if true_nulls == {True} else "Rejection rate"
            rule = "" if self.p else f" A test rejects if the interval excludes {null}."
            where = labels.of_levels(self.null_at) or f"the truth is {null}"
            mixed = f" Where {where}, the rate is the type I error." if False in true_nulls else ""
            return replace(
                shown,
                title=title,
                nominal=round(1 - self.level, 12),
                note=shown.note + rule + mixed,
            )
        if not self._is_a_test():
            return replace(shown, title=f"Intervals that exclude {null}")
        rule = "" if self.p else f" Power is the share of them that exclude {null}."
        return replace(shown, note=shown.note + rule)

    def main(self, estimates: Estimates[Kind], available: list[str]) -> list[str]:
        tests = self._is_a_test() or ("power" in available and True in self._true_nulls(estimates))
        return [name for name in super().main(estimates, available) if name != "power" or tests]

    def estimand(self, labels: Labels) -> str:
        if self.estimate is None:
            null = f", which holds where {labels.of_levels(self.null_at)}" if self.null_at else ""
            return (
                f"The target is a null hypothesis{null}. Its p-value is the output "
                f"“{labels(self.p)}”."
            )
        estimate = f"The estimate is the output “{labels(self.estimate)}”"
        if self.truth is None:
            return f"{estimate}, and no true value is given."
        truth = level_text(self.truth)
        if truth not in labels.given:
            truth = re.sub(r"[^\W\d][\w.]*", lambda name: labels.quoted(name[0]), truth)
        return f"{estimate}, and its true value is {labels.quoted(truth)}."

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
            values = (
                [design.value_of(name, level) for level in design.levels(name)]
                if name in design.factors
                else []
            )
            if any(isinstance(value, str | bool) for value in values):
                yield Problem((key,), f'the factor "{name}" is not numeric')

    def sample(self, cell: CellRows) -> Sample:
        sides = [self._sample(rows).centred for rows in cell.pair or ()]
        return self._sample(cell.rows, (sides[0], sides[1]) if sides else None)

    def spanned_by(self, measure: str) -> set[str]:
        return {ESTIMAND} if measure == "cover_all" else set()

    def axis(self, title: str, labels: Labels) -> str:
        return super().axis(title, labels) if self.quantity else title

    def measure(self, simulation: Simulation, methods: list[str]) -> Iterator[Measured]:
        yield from super().measure(simulation, methods)
        if "adjusted_power" in self.built_in:
            yield from adjusted_powers(self, self.level, simulation, methods)
        if "cover_all" in self.built_in:
            yield from simultaneous_coverages(self, simulation, methods)

    def plots(self, subject: "Subject") -> Iterator["PlotType"]:
        from simstudy.report.figures.subject import subject_of
        from simstudy.report.figures.types import qq, scatter
        from simstudy.report.figures.types.zip import Zip

        yield from super().plots(subject)
        folded = replace(subject, is_leading=False)
        if self.average_over or len(subject.levels.get(ESTIMAND, ())) > _MOST_ESTIMANDS:
            return
        if self.estimate is None:
            if not qq.AgainstUniform.obstacle(folded):
                yield qq.AgainstUniform(folded)
            return
        if "cover" in subject.display.measures and (
            found := subject_of(subject.display, ["cover"])
        ):
            yield Zip(replace(found, is_leading=False))
        if "modelse" in subject.display.measures and (
            found := subject_of(subject.display, ["modelse"])
        ):
            yield scatter.Scatter(replace(found, is_leading=False))
        if len(subject.methods) > 1 and scatter.are_paired(folded):
            yield scatter.AgainstBaseline(folded, self.baseline)

    def _null_problems(self, design: Design) -> Iterator[Problem]:
        if not self.null_at:
            return
        levels = {name: design.levels(name) for name in design.factors}
        if problems := list(
            choice_problems(
                {name: [level] for name, level in self.null_at.items()}, levels, ("null_at",)
            )
        ):
            yield from problems
            return
        existing = set(map(describe, design.conditions))
        for own in design.conditions if "adjusted_power" in self.built_in else ():
            if (null := describe(own | self.null_at)) not in existing:
                yield Problem(
                    ("null_at",),
                    f"{describe(own)} has no null condition, since the study lacks "
                    f'{null}. Name in "null_at" every factor that differs there',
                )
                return

    def _is_a_test(self) -> bool:
        """Whether the entry says what is tested. For a variance or a ratio, 0 is no null."""
        return self.p is not None or self.null_value is not None or "power" in self.measures

    def _true_nulls(self, estimates: Estimates[Kind]) -> set[bool]:
        """Return {True} if the null holds in every condition, {False} if in none, or else both.

        The set is empty if there is neither `null_at` nor a truth to tell by.
        """
        if self.null_at:
            shown = {one.condition for one in estimates.values["power"]}
            return {fits(estimates.design.conditions[number], self.null_at) for number in shown}
        cells, first = estimates.view.cells, dict(reversed(list(estimates.view.cells)))
        truths = (
            cells[key].column(self.column("truth"))
            for key in first.items()
            if self.truth is not None
        )
        return {bool((truth == (self.null_value or 0)).all()) for truth in truths if truth.size}

    def _sample(self, rows: Rows, pair: tuple[Floats, Floats] | None = None) -> Sample:
        """Gather a cell's columns for the measures.

        A cell with no limits, p or df at all is treated as if none were named.
        """

        def column(key: str) -> Floats:
            return rows.column(self.column(key))

        def given(key: str) -> Floats | None:
            return None if np.isnan(values := column(key)).all() else values

        estimates, se = (
            np.where(np.isfinite(values), values, np.nan)
            for values in (column("estimate"), column("se"))
        )
        lower, upper = given("lower"), given("upper")
        if lower is None or upper is None:
            lower, upper = wald_limits(estimates, se, given("df"), self.level)
        columns = estimates, column("truth"), se, lower, upper, given("p")
        return Sample(*columns, self.level, self.mcse == "robust", pair, self.null_value or 0)
