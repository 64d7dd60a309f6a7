"""Give an entry's estimates the titles, labels and units that its tables and figures need."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.config.entries import Entry
from simstudy.design import ESTIMAND, OUTPUT, Condition, level_text
from simstudy.stats.measures import MEASURES, Measure

_IN_THE_OUTPUTS_UNIT = ("mean", "rms", "median", "q1", "q3", "difference")


@dataclass(frozen=True)
class Labels:
    """This applies the config's `labels` to factors, levels, methods, outputs and measures."""

    given: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, name: object) -> str:
        """Return the label for a name, or the name itself if it has none.

        A method of a grid, such as "ridge (penalty=1)", is labelled part by part.
        """
        text = level_text(name)
        if text in self.given or not (self.given and text.endswith(")") and "=" in text):
            return self.given.get(text, text)
        family, _, settings = text[:-1].rpartition(" (")
        pairs = (setting.partition("=") for setting in settings.split(", "))
        words = [f"{self(key)}{sign}{self(value) if sign else ''}" for key, sign, value in pairs]
        return f"{self(family)} ({', '.join(words)})" if family else text

    def quoted(self, name: object) -> str:
        """Return the label for use within a sentence.

        One that the user gave is quoted, since "Sample size" would read as ordinary words. Labels
        of one or two characters are not.
        """
        text = self(name)
        return f"“{text}”" if level_text(name) in self.given and len(text) > 2 else text

    def of_levels(self, levels: Condition) -> str:
        return ", ".join(f"{self(name)} = {self(level)}" for name, level in levels.items())


def in_a_sentence(title: str) -> str:
    """Put a title's first letter in lower case, unless it starts an acronym such as "RMSE"."""
    return title[0].lower() + title[1:] if title[1:2].islower() else title


def with_unit(title: str, entry: Entry, name: str) -> str:
    """Add to the title of a measure or an output how it is scaled, such as ", %" or "× 100"."""
    if name in entry.percent:
        return title if "%" in title else f"{title}, %"
    power = round(math.log10(entry.scale_of(name)))
    if abs(power) > 3:
        return f"{title} × 10" + str(power).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{title} × {10.0**power:,g}" if power else title


@dataclass(frozen=True)
class Shown:
    """This says how one measure is shown: its titles, scale, nominal value and note."""

    title: str  # heads its column
    axis: str
    nominal: float | None = None  # where it should be, as a fraction even if shown in per cent
    nominal_label: str = ""
    scale: float = 1  # 100 for per cent
    note: str = ""  # defines it
    properties: Measure = MEASURES["mean"]
    with_limits: bool = False  # in a column beside it


@dataclass(frozen=True)
class Display:
    """A display holds an entry's estimates with the wording for its tables and figures."""

    estimates: Estimates[Estimator]
    labels: Labels
    heading: str
    subject: str
    measures: dict[str, Shown]  # those that have anything to show
    main: list[str]  # the measures of the leading table and figure
    dimension: str = "Measure"  # or "Output", where several outputs share a table

    def values(self, measure: str) -> list[Measured]:
        return [one for one in self.estimates.values[measure] if one.applies]

    def output_of(self, one: Measured) -> str:
        """Name the output that a value belongs to, or return "" if the entry has only one."""
        return str(one.levels.get(OUTPUT, "")) if self.estimates.entry.subjects[1:] else ""

    def scale_of(self, one: Measured) -> float:
        """Return what a value is multiplied by where it is shown."""
        entry, shown = self.estimates.entry, self.measures.get(one.measure)
        # A win rate, a slope or a ratio has no unit, so the output's scale is not for it.
        has_unit = one.measure in _IN_THE_OUTPUTS_UNIT or (
            one.measure in entry.computed and one.measure not in entry.built_in
        )
        return (shown.scale if shown else 1) * (
            entry.scale_of(self.output_of(one)) if has_unit else 1
        )

    def title_of(self, dimension: str) -> str:
        """Return the heading of a factor, or of the methods, measures, estimands or outputs."""
        usual = {"method": "Method", "measure": self.dimension, ESTIMAND: "Estimand"}
        usual |= {OUTPUT: "Output"} if self.estimates.entry.subjects[1:] else {}
        return self.labels.given.get(dimension) or usual.get(dimension, dimension)
