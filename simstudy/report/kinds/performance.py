"""Word and draw a `performance` entry."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.kinds import performance
from simstudy.core import digits
from simstudy.core.design import ESTIMAND, fits, level_text
from simstudy.report.display import Labels, Shown
from simstudy.report.kinds.base import Kind
from simstudy.stats.measures import MEASURES

if TYPE_CHECKING:
    from simstudy.report.figures.plot_type import PlotType
    from simstudy.report.figures.subject import Subject

_MOST_ESTIMANDS = 12  # of an entry whose single replicates are drawn, estimand by estimand


class Performance(performance.Performance, Kind):
    def subject(self, labels: Labels) -> str:
        return self.titled("Performance" if self.estimate else "Rejections", labels)

    def note(self, measure: str, labels: Labels) -> str:
        if measure == "power" and self.p:
            size = digits.given(1 - self.level)
            return f"A test rejects if {labels.quoted(self.p)} is at most {size}."
        if measure == "adjusted_power":
            return (
                "The size-adjusted power uses the critical value that rejects "
                f"{digits.given(100 * (1 - self.level))}% "
                f"of the replicates with {labels.of_levels(self.null_at)}."
            )
        if measure == "relprec":
            return f"The precision gain is over {labels(self.baseline, 'method')}."
        if measure in ("empse", "relerror", "var") and self.mcse == "normal":
            return "MCSEs assume normal estimates."
        if not {"limits", "test"} & set(MEASURES[measure].needs):
            return ""
        if self.lower:
            source = f"{labels.quoted(self.lower)} and {labels.quoted(self.upper)}"
        else:
            source = f"the SE and a {'normal' if self.df is None else 't'} quantile"
        return f"Intervals are {digits.given(100 * self.level)}%, from {source}."

    def shown(self, measure: str, estimates: Estimates[Kind], labels: Labels) -> Shown:
        """Word a measure, calling the rejection rate power only where the null is false."""
        shown = super().shown(measure, estimates, labels)
        if measure == "mean" and measure in self.built_in and self.is_single:
            return replace(shown, title="Estimate")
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
        if not labels.find(truth):  # it may be a formula, whose names have labels
            truth = re.sub(r"[^\W\d][\w.]*", lambda name: labels.quoted(name[0]), truth)
        return f"{estimate}, and its true value is {labels.quoted(truth)}."

    def axis(self, title: str, labels: Labels) -> str:
        return super().axis(title, labels) if self.quantity else title

    def plots(self, subject: "Subject") -> Iterator["PlotType"]:
        from simstudy.report.figures.gather import subject_of
        from simstudy.report.figures.types import qq, scatter
        from simstudy.report.figures.types.zip import Zip

        yield from super().plots(subject)
        if self.average_over or len(subject.levels.get(ESTIMAND, ())) > _MOST_ESTIMANDS:
            return
        if self.estimate is None:
            if not qq.AgainstUniform.obstacle(subject):
                yield qq.AgainstUniform(subject)
            return
        for measure, plot_type in (("cover", Zip), ("modelse", scatter.Scatter)):
            if measure in subject.display.measures:
                found = subject_of(subject.display, [measure])
                if found:
                    yield plot_type(found)
        if len(subject.methods) > 1 and scatter.are_paired(subject):
            yield scatter.AgainstBaseline(subject, self.baseline)

    def _is_a_test(self) -> bool:
        """Whether the entry says what is tested. For a variance or a ratio, 0 is no null."""
        return self.p is not None or self.null_value is not None or "power" in self.measures

    def _true_nulls(self, estimates: Estimates[Kind]) -> set[bool]:
        """Return {True} if the null holds in every condition, {False} if in none, or else both.

        The set is empty if there is neither `null_at` nor a truth to tell by.
        """
        if self.null_at:
            shown = {measured.condition for measured in estimates.values["power"]}
            return {fits(estimates.design.conditions[number], self.null_at) for number in shown}
        if self.truth is None:
            return set()
        cells = estimates.view.cells
        first_method: dict[int, str] = {}  # whose rows give a condition's truth
        for condition, method in cells:
            first_method.setdefault(condition, method)
        truths = (cells[key].column(self.column("truth")) for key in first_method.items())
        return {bool((truth == (self.null_value or 0)).all()) for truth in truths if truth.size}
