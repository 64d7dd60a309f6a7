"""An entry's estimates with the words for them: all that its tables and figures need."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.design import Condition, level_text
from simstudy.stats.measures import MEASURES, Measure


@dataclass(frozen=True)
class Labels:
    """The config's `labels`, for factors, levels, methods, outputs and measures."""

    given: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, name: object) -> str:
        """A method of a grid gets the labels of its parts."""
        text = level_text(name)
        if text in self.given or not (self.given and text.endswith(")") and "=" in text):
            return self.given.get(text, text)
        family, _, settings = text[:-1].rpartition(" (")
        pairs = (setting.partition("=") for setting in settings.split(", "))
        words = [f"{self(key)}{sign}{self(value) if sign else ''}" for key, sign, value in pairs]
        return f"{self(family)} ({', '.join(words)})" if family else text

    def of_levels(self, levels: Condition) -> str:
        return ", ".join(f"{self(name)} = {self(level)}" for name, level in levels.items())


@dataclass(frozen=True)
class Shown:
    """How one measure is shown."""

    title: str  # heads its column
    axis: str
    nominal: float | None = None  # where it should be, as a fraction even if shown in per cent
    nominal_label: str = ""
    scale: int = 1  # 100 for per cent
    note: str = ""  # defines it
    properties: Measure = MEASURES["mean"]
    with_limits: bool = False  # in a column beside it


@dataclass(frozen=True)
class Display:
    estimates: Estimates[Estimator]
    labels: Labels
    heading: str
    subject: str
    measures: dict[str, Shown]  # those that have anything to show
    main: list[str]  # the measures of the leading table and figure
    dimension: str = "Measure"  # or "Output", where several outputs share a table

    def values(self, measure: str) -> list[Measured]:
        return [one for one in self.estimates.values[measure] if one.applies]
