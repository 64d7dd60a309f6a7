"""What a kind of entry may say of its wording and figures."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator
from simstudy.report.display import Display, Labels, Shown
from simstudy.stats.measures import MEASURES

if TYPE_CHECKING:
    from simstudy.report.figures.parts import Drawn


class Kind(Estimator):
    """A kind needs its keys, `offered` and `subject`. The rest has defaults."""

    def subject(self, labels: Labels) -> str:
        """A title, such as "Mean of loss"."""
        raise NotImplementedError

    def note(self, measure: str, labels: Labels) -> str:
        """How a measure is defined, where its title leaves that open."""
        return ""

    @property
    def estimand(self) -> str | None:
        return None

    @property
    def default_name(self) -> str:
        return f"{self.kind}-{self.output}"

    @property
    def is_named(self) -> bool:
        return bool(self.name) and not self.name.startswith(self.default_name)

    @property
    def quantity(self) -> str:
        """The entry's name, unless that is only a place in a paper, such as "Table 1"."""
        is_a_place = re.match(r"(tab(le)?|fig(ure)?)s?\.? ?[A-Z]?\d", self.name, re.IGNORECASE)
        return self.name if self.is_named and not is_a_place else ""

    def axis(self, title: str, labels: Labels) -> str:
        if self.quantity:
            in_a_sentence = title[0].lower() + title[1:] if title[1:2].islower() else title
            return f"{self.quantity} ({in_a_sentence})"
        measure, per_cent, _ = title.partition(", %")
        return f"{measure} of {labels(self.output)}{per_cent}"

    def shown(self, measure: str, estimates: Estimates["Kind"], labels: Labels) -> Shown:
        if measure not in self.built_in:
            return Shown(
                labels(measure), "", note=f"The MCSE of {labels(measure)} is from a bootstrap."
            )
        properties = MEASURES[measure]
        nominal = (
            getattr(self, properties.nominal)
            if isinstance(properties.nominal, str)
            else properties.nominal
        )
        label = "Nominal" if properties.is_share else "No bias"
        return Shown(
            properties.title, "", nominal, label, 1, self.note(measure, labels), properties
        )

    def main(self, estimates: Estimates["Kind"], available: list[str]) -> list[str]:
        """The measures to lead with, if the entry does not choose."""
        return [name for name in available if MEASURES[name].is_main]

    def display(self, estimates: Estimates["Kind"], labels: Labels) -> Display:
        measures = {}
        for name, values in estimates.values.items():
            if any(one.applies for one in values):
                shown, scale = (
                    self.shown(name, estimates, labels),
                    100 if name in self.percent else 1,
                )
                title = labels.given.get(name, shown.title) + (", %" if scale == 100 else "")
                measures[name] = replace(
                    shown, title=title, axis=self.axis(title, labels), scale=scale
                )
        main = (
            list(measures)
            if self.measures
            else self.main(estimates, list(measures)) or list(measures)
        )
        subject = self.subject(labels)
        return Display(
            estimates, labels, self.name if self.is_named else subject, subject, measures, main
        )

    def figures(self, display: Display) -> Iterator["Drawn"]:
        """The first leads the entry's section, and the others are folded away."""
        from simstudy.report.figures.choose import plots_of_estimates

        return plots_of_estimates(display)
