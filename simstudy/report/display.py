"""Give an entry's estimates the titles, labels and units that its tables and figures need."""

import itertools
import math
import re
from dataclasses import dataclass, field, replace

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.config.entries import Entry
from simstudy.config.labels import GivenLabels, nested_under, unnested
from simstudy.core.design import ESTIMAND, OUTPUT, Condition, elements_of, level_text
from simstudy.stats.measures import MEASURES, Measure
from simstudy.store.simulation import Simulation

_IN_THE_OUTPUTS_UNIT = ("mean", "rms", "median", "q1", "q3", "difference")


@dataclass(frozen=True)
class Labels:
    """This applies the config's `labels` to factors, levels, methods, outputs and measures."""

    given: GivenLabels = field(default_factory=dict)
    study_names: frozenset[str] = frozenset()  # a label for one of these is not for a measure

    @classmethod
    def for_study(cls, given: GivenLabels, simulation: Simulation) -> "Labels":
        outputs = simulation.subjects
        names = {*simulation.factors, *outputs}
        names.update(label.partition(" (")[0] for label in simulation.methods)
        for factor in simulation.factors:
            names.update(map(level_text, simulation.levels(factor)))
        for output in outputs:
            names.update(elements_of(output, simulation.output_names))
        return cls(given, frozenset(names))

    def find(self, name: object, of: str = "") -> str | None:
        """Return the label that the user gave to a name, if there is one.

        `of` says what the name is: "method", "measure", or the factor of which it is a level.
        Without it, the name is that of a factor or an output.
        """
        text = level_text(name)
        for group in [of] if of else ["factor", OUTPUT]:
            nested = nested_under(self.given, group)
            if text in nested:
                return nested[text]
        if of == "measure" and text in self.study_names:
            return None
        label = self.given.get(text)
        return label if isinstance(label, str) else None

    def __call__(self, name: object, of: str = "") -> str:
        """Return the label for a name, or the name itself if it has none.

        A method of a grid, such as "ridge (penalty=1)", is labelled part by part.
        """
        text = level_text(name)
        if (label := self.find(name, of)) is not None:
            return label
        if not (self.given and text.endswith(")") and "=" in text):
            return text
        family, _, settings = text[:-1].rpartition(" (")
        pairs = (setting.partition("=") for setting in settings.split(", "))
        words = [
            f"{self(key)}{sign}{self(value, key) if sign else ''}" for key, sign, value in pairs
        ]
        return f"{self(family, of)} ({', '.join(words)})" if family else text

    def quoted(self, name: object, of: str = "") -> str:
        """Return the label for use within a sentence.

        One that the user gave is quoted, since "Sample size" would read as ordinary words. Labels
        of one or two characters are not.
        """
        text = self(name, of)
        return f"“{text}”" if self.find(name, of) and len(text) > 2 else text

    def of_levels(self, levels: Condition) -> str:
        return ", ".join(f"{self(name)} = {self(level, name)}" for name, level in levels.items())

    @property
    def texts(self) -> list[str]:
        nested = (nested_under(self.given, group).values() for group in self.given)
        return [*unnested(self.given).values(), *itertools.chain(*nested)]


def in_a_sentence(title: str) -> str:
    """Put a title's first letter in lower case, unless it starts an acronym such as "RMSE"."""
    return title[0].lower() + title[1:] if title[1:2].islower() else title


def with_unit(title: str, entry: Entry, name: str) -> str:
    """Add to the title of a measure or an output how it is scaled, such as ", %" or "× 100"."""
    if name in entry.percent:
        # A % after a number, as in "95% CI", is not the title's unit.
        has_the_unit = re.search(r"(?<![\d ])%|(?<!\d) %", title)
        return title if has_the_unit or title.startswith("%") else f"{title}, %"
    power = round(math.log10(entry.scale_of(name)))
    if abs(power) > 3:
        return f"{title} × 10" + str(power).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{title} × {10.0**power:,g}" if power else title


@dataclass(frozen=True)
class Shown:
    """This says how one measure is shown: its titles, scale, nominal value and note."""

    title: str  # heads its column
    axis: str = ""  # labels its axis in a figure
    nominal: float | None = None  # where it should be, as a fraction even if shown in per cent
    nominal_label: str = ""
    scale: float = 1  # 100 for per cent
    note: str = ""  # defines it
    properties: Measure = MEASURES["mean"]
    with_limits: bool = False  # whether its Monte Carlo interval has a column beside it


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

    @property
    def has_many_outputs(self) -> bool:
        return len(self.estimates.entry.subjects) > 1

    def values(self, *measures: str) -> list[Measured]:
        """List these measures' values, for the methods that give what each needs."""
        values = itertools.chain(*(self.estimates.values[name] for name in measures))
        return [measured for measured in values if measured.applies]

    def with_entry(self, **keys: object) -> "Display":
        """Show the same estimates with other values for some of the entry's keys."""
        entry = self.estimates.entry.model_copy(update=keys)
        return replace(self, estimates=replace(self.estimates, entry=entry))

    def output_of(self, measured: Measured) -> str:
        """Name the output that a value belongs to, or return "" if the entry has only one."""
        return str(measured.levels.get(OUTPUT, "")) if self.has_many_outputs else ""

    def scale_of(self, measured: Measured) -> float:
        """Return what a value is multiplied by where it is shown."""
        entry, shown = self.estimates.entry, self.measures.get(measured.measure)
        # A win rate, a slope or a ratio has no unit, so the output's scale is not for it.
        has_unit = measured.measure in _IN_THE_OUTPUTS_UNIT or (
            measured.measure in entry.computed and measured.measure not in entry.built_in
        )
        scale = shown.scale if shown else 1
        return scale * entry.scale_of(self.output_of(measured)) if has_unit else scale

    def title_of(self, dimension: str) -> str:
        """Return the heading of a factor, or of the methods, measures, estimands or outputs."""
        usual = {"method": "Method", "measure": self.dimension, ESTIMAND: "Estimand"}
        if self.has_many_outputs:
            usual[OUTPUT] = "Output"
        return self.labels.find(dimension) or usual.get(dimension, dimension)
