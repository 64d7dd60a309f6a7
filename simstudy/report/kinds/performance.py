"""`performance`: an estimator's bias, precision, coverage and power."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import CellRows
from simstudy.config.document import Problem
from simstudy.config.entries import Number, unknown
from simstudy.design import Design, level_text
from simstudy.report.display import Display, Labels, Shown
from simstudy.report.kinds.base import Kind
from simstudy.stats.estimate import Floats
from simstudy.stats.measures import MEASURES, family
from simstudy.stats.performance import Sample, wald_limits
from simstudy.store.rows import Rows

if TYPE_CHECKING:
    from simstudy.report.figures.parts import Drawn


class Performance(Kind):
    estimate: str
    truth: Number | str | list[Number] | dict[str, Number] | None = None
    se: str | None = None
    df: Annotated[Number, Field(gt=0)] | str | None = None
    lower: str | None = None
    upper: str | None = None
    p: str | None = None
    baseline: str | None = None
    null_value: Number | None = None
    level: Annotated[Number, Field(gt=0, lt=1)] = 0.95
    mcse: Literal["robust", "normal"] = "robust"

    output_keys = ("estimate", "truth", "se", "df", "lower", "upper", "p")
    factor_keys = ("truth", "df")

    @property
    def offered(self) -> tuple[str, ...]:
        limits = self.se is not None or self.lower is not None
        has = {
            "truth": self.truth is not None,
            "nonzero truth": self.truth != 0,
            "se": self.se is not None,
            "limits": limits,
            "test": limits or self.p is not None,
            "baseline": self.baseline is not None,
        }
        names = family("performance")
        return tuple(name for name in names if all(has[need] for need in MEASURES[name].needs))

    @property
    def compared_with(self) -> str | None:
        return self.baseline

    def subject(self, labels: Labels) -> str:
        return self.titled("Performance", labels)

    def note(self, measure: str, labels: Labels) -> str:
        source = f"the SE and a {'normal' if self.df is None else 't'} quantile"
        source = (
            f"{labels.quoted(self.lower)} and {labels.quoted(self.upper)}" if self.lower else source
        )
        if measure == "power" and self.p:
            return f"A test rejects if {labels.quoted(self.p)} is at most {1 - self.level:g}."
        if measure == "relprec":
            return f"The precision gain is over {labels(self.baseline)}."
        if measure in ("empse", "relerror", "var") and self.mcse == "normal":
            return "MCSEs assume normal estimates."
        needs_limits = {"limits", "test"} & set(MEASURES[measure].needs)
        return f"Intervals are {100 * self.level:g}%, from {source}." if needs_limits else ""

    def shown(self, measure: str, estimates: Estimates[Kind], labels: Labels) -> Shown:
        """The share of tests that reject is called power only where the null is false."""
        shown = super().shown(measure, estimates, labels)
        if measure != "power" or measure not in self.built_in:
            return shown
        true_nulls, null = self._true_nulls(estimates), level_text(self.null_value or 0)
        if True in true_nulls:
            title = "Type I error" if true_nulls == {True} else "Rejection rate"
            rule = "" if self.p else f" A test rejects if the interval excludes {null}."
            mixed = (
                f" Where the truth is {null}, the rate is the type I error."
                if False in true_nulls
                else ""
            )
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
        estimate = f"The estimate is the output “{labels(self.estimate)}”"
        if self.truth is None:
            return f"{estimate}, and no true value is given."
        truth = level_text(self.truth)
        if truth not in labels.given:
            truth = re.sub(r"[^\W\d][\w.]*", lambda name: labels.quoted(name[0]), truth)
        return f"{estimate}, and its true value is {labels.quoted(truth)}."

    def problems(self, design: Design) -> Iterator[Problem]:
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

    def figures(self, display: Display) -> Iterator["Drawn"]:
        from simstudy.report.figures import layout, replicates

        yield from super().figures(display)
        if self.average_over:  # single replicates have no average
            return
        if "cover" in display.measures and (found := layout.layout_of(display, ["cover"])):
            yield replicates.zip_plot(found, self.level, self._sample)
        if found := layout.layout_of(display, display.main[:1]):
            axis = self.quantity or display.labels(self.estimate)
            yield from replicates.against(found, self.estimate, axis, self.baseline)

    def _is_a_test(self) -> bool:
        """Whether the entry says what is tested. For a variance or a ratio, 0 is no null."""
        return self.p is not None or self.null_value is not None or "power" in self.measures

    def _true_nulls(self, estimates: Estimates[Kind]) -> set[bool]:
        """For each condition, whether the truth is the null value."""
        cells, first = estimates.view.cells, dict(reversed(list(estimates.view.cells)))
        truths = (
            cells[key].column(self.column("truth"))
            for key in first.items()
            if self.truth is not None
        )
        return {bool((truth == (self.null_value or 0)).all()) for truth in truths if truth.size}

    def _sample(self, rows: Rows, pair: tuple[Floats, Floats] | None = None) -> Sample:
        """A cell with no limits, p or df at all is treated as if none were named."""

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
