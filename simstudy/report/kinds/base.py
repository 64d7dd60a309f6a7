"""Give an entry its usual titles, notes and figures, which each kind of entry may override."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator
from simstudy.config.plot import NO_FIGURE
from simstudy.core.errors import listing
from simstudy.report.display import Display, Labels, Shown, in_a_sentence, with_unit
from simstudy.stats.measures import MEASURES, RATIO

if TYPE_CHECKING:
    from simstudy.report.figures.canvas import Drawn
    from simstudy.report.figures.plot_type import PlotType
    from simstudy.report.figures.subject import Subject


class Kind(Estimator):
    """A kind of entry adds wording and figures to the estimates that `Estimator` computes.

    A subclass also inherits from its namesake in `analysis/kinds`, and must give a `subject`.
    """

    def subject(self, labels: Labels) -> str:
        """Return a title for what the entry reports, such as "Mean of loss"."""
        raise NotImplementedError

    def note(self, measure: str, labels: Labels) -> str:
        """Say how a measure is defined, where its title leaves that open."""
        return ""

    def estimand(self, labels: Labels) -> str | None:
        """Say in a sentence what is estimated, for the report's design section."""
        return None

    @property
    def is_named(self) -> bool:
        return bool(self.name) and not self.name.startswith(self.default_name)

    @property
    def quantity(self) -> str:
        """The entry's name, unless that is only a place in a paper, such as "Table 1"."""
        is_a_place = re.match(r"(tab(le)?|fig(ure)?)s?\.? ?[A-Z]?\d", self.name, re.IGNORECASE)
        return self.name if self.is_named and not is_a_place else ""

    def axis(self, title: str, labels: Labels) -> str:
        """Return the label of a figure's axis for the measure with this title."""
        without_unit = re.split(", %| ×", title)[0]
        if self.quantity.lower() == without_unit.lower():
            return title  # and not "Bias (bias)"
        if self.quantity:
            return f"{self.quantity} ({in_a_sentence(title)})"
        measure, per_cent, _ = title.partition(", %")
        return title if len(self.subjects) > 1 else self.titled(measure, labels) + per_cent

    def titled(self, what: str, labels: Labels) -> str:
        """Join `what` to the outputs' names in a title, such as "Mean of loss".

        A user's label is a title in itself, so it comes first: "Test error: mean".
        """
        names = listing([labels(name) for name in self.subjects], most=6)
        if not any(labels.find(name) for name in self.subjects):
            return f"{what} of {names}"
        return f"{names}: {in_a_sentence(what)}"

    def named(self, labels: Labels) -> str:
        """Name the entry's output for use within a sentence."""
        return "the output" if len(self.subjects) > 1 else labels.quoted(self.output)

    def shown(self, measure: str, estimates: Estimates["Kind"], labels: Labels) -> Shown:
        """Return a measure's title, nominal value and note, before any scaling."""
        if measure in self.ratios:
            base = measure.removesuffix(RATIO)
            title = labels.find(base, "measure") or (
                MEASURES[base].title if base in self.built_in else base
            )
            note = f"A ratio is to the value with {labels.of_levels(self.relative_to)}."
            return Shown(f"{title} ratio", nominal=1, nominal_label="No difference", note=note)
        if measure not in self.built_in:
            note = f"The MCSE of {labels.quoted(measure, 'measure')} is from a bootstrap."
            return Shown(labels(measure, "measure"), note=note)
        properties = MEASURES[measure]
        nominal = properties.nominal  # a number, or the entry's key that gives one
        return Shown(
            properties.title,
            nominal=getattr(self, nominal) if isinstance(nominal, str) else nominal,
            nominal_label="Nominal" if properties.is_share else "No bias",
            note=self.note(measure, labels),
            properties=properties,
        )

    def main(self, estimates: Estimates["Kind"], available: list[str]) -> list[str]:
        """Choose the measures to lead with, for an entry that lists none."""
        return [name for name in available if MEASURES[name.removesuffix(RATIO)].is_main]

    def display(self, estimates: Estimates["Kind"], labels: Labels) -> Display:
        """Give the estimates their wording and scales, and choose the measures that lead."""
        measures = {}
        for name, values in estimates.values.items():
            if any(measured.applies for measured in values):
                shown = self.shown(name, estimates, labels)
                title = with_unit(labels.find(name, "measure") or shown.title, self, name)
                measures[name] = replace(
                    shown, title=title, axis=self.axis(title, labels), scale=self.scale_of(name)
                )
        available = list(measures)
        usual = available if self.measures else self.main(estimates, available)
        leading = {*(usual or available), *self.best, *(claim.measure for claim in self.claims)}
        main = [name for name in available if name in leading]
        subject = self.subject(labels)
        heading = self.name if self.is_named else subject
        return Display(estimates, labels, heading, subject, measures, main)

    def plots(self, subject: "Subject") -> Iterator["PlotType"]:
        """Yield the kind's usual plots. An entry with `plot` gets only the first."""
        from simstudy.report.figures.choose import plots_of_estimates

        return plots_of_estimates(subject)

    def figures(self, display: Display) -> Iterator["Drawn"]:
        """Draw the entry's figures. The first leads its section, and the others are folded away."""
        from simstudy.report.figures.canvas import drawn
        from simstudy.report.figures.choose import of_type
        from simstudy.report.figures.gather import main_subject

        if self.plot.type == NO_FIGURE:
            return
        subject = main_subject(display, is_a_search=bool(self.spans))
        if not subject:
            return
        plots = [of_type(self.plot.type, subject)] if self.plot.type else self.plots(subject)
        yield from map(drawn, islice(plots, 1 if self.plot.is_given else None))
