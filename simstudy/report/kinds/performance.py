"""`performance`: an estimator's bias, precision, coverage and power."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import CellRows
from simstudy.config.document import Problem
from simstudy.config.entries import Number, unknown
from simstudy.design import Design, level_text
from simstudy.report.content import Table
from simstudy.report.kinds.base import Kind
from simstudy.report.tables import table_of
from simstudy.stats.estimate import Floats
from simstudy.stats.measures import MEASURES, family
from simstudy.stats.performance import Sample, wald_limits
from simstudy.store.rows import Rows

if TYPE_CHECKING:
    from simstudy.report.figures.parts import Drawn

_MOST_STACKED = 6  # conditions; with more, each measure gets a table of its own


class Performance(Kind):
    estimate: str
    truth: Number | str | list[Number] | dict[str, Number] | None = None
    se: str | None = None
    df: Annotated[Number, Field(gt=0)] | str | None = None
    lower: str | None = None
    upper: str | None = None
    p: str | None = None
    baseline: str | None = None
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

    @property
    def subject(self) -> str:
        return f"Performance of {self.estimate}"

    @property
    def definition(self) -> str:
        sentences = []
        if self.lower or self.se:
            source = f"the SE and a {'normal' if self.df is None else 't'} quantile"
            source = f"{self.lower} and {self.upper}" if self.lower else source
            sentences.append(f"Intervals are {100 * self.level:g}%, from {source}.")
        if "power" in self.offered:
            rule = (
                f"{self.p} at most {1 - self.level:g}" if self.p else "an interval that excludes 0"
            )
            sentences.append(f"Power is the share with {rule}.")
        if self.baseline is not None:
            sentences.append(f"The precision gain is over {self.baseline}.")
        if self.mcse == "normal":
            sentences.append("MCSEs assume normal estimates.")
        return " ".join(sentences)

    @property
    def estimand(self) -> str:
        if self.truth is None:
            return f"{self.estimate}, with no true value given"
        return f"{self.estimate} estimates {level_text(self.truth)}"

    def problems(self, design: Design) -> Iterator[Problem]:
        if self.baseline is not None:
            yield from unknown("method", self.baseline, design.methods, "baseline")
        if (self.lower is None) != (self.upper is None):
            yield Problem((), 'give both "lower" and "upper", or neither')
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

    def axis_label(self, measure: str) -> str:
        return MEASURES[measure].title

    def tables(self, estimates: Estimates[Kind], stem: str) -> list[Table]:
        if len({measured.condition for measured in estimates}) <= _MOST_STACKED:
            return [
                table_of(estimates, self.offered, stem, self.subject, self.definition, stacked=True)
            ]
        return [
            table_of(
                estimates,
                [name],
                f"{stem}--{name}",
                f"{self.subject}: {MEASURES[name].title}",
                self.definition,
                main=MEASURES[name].is_main or any(one.verdict for one in estimates.values[name]),
            )
            for name in self.offered
        ]

    def figures(self, estimates: Estimates[Kind]) -> Iterator["Drawn"]:
        from simstudy.report.figures import choose, parts, replicates

        layout = parts.layout_of(estimates)
        yield from choose.plots_of_estimates(estimates, overview=True)
        if "cover" in self.offered and parts.plotted(estimates, ["cover"]):
            yield replicates.zip_plot(layout, self.level, lambda _, rows: self._sample(rows))
        yield from replicates.against(layout, self.estimate, self.baseline)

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
        return Sample(*columns, self.level, self.mcse == "robust", pair)
