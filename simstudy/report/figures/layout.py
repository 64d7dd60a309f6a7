"""What an entry's figures show: its measures, methods and factors, in the reader's words."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from simstudy.analysis.estimator import Measured
from simstudy.design import Condition, level_text
from simstudy.report.display import Display

Item = TypeVar("Item")
METHOD = "method"

# Okabe and Ito's colours, then Paul Tol's. Marker and dashes tell methods apart in greyscale.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#882255", "#999933", "#332288", "#888888", "#44AA99"),
)
_MARKERS = "os^DvPX<>p*hd"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2)))
_MOST_METHODS = 36
_MOST_MEASURES = 4


class Line(NamedTuple):
    at: float
    label: str


class Plotted(NamedTuple):
    """One measure of one entry, ready to plot."""

    label: str
    values: list[Measured]
    scale: float
    lines: list[Line]  # the nominal value and the entry's reference, scaled

    @property
    def spans_decades(self) -> bool:
        """Whether the estimates need a log scale to be told apart."""
        values = [one.estimate.value for one in self.values]
        return (
            all(line.at > 0 for line in self.lines)
            and not any(one.estimate.is_share for one in self.values)
            and 0 < 30 * min(values) < max(values)
        )

    def limits(self, values: Sequence[Measured], logarithmic: bool) -> tuple[Any, Any, Any]:
        """Estimates with their limits. A log scale cuts short an interval that reaches 0."""
        rows = [(one.estimate.value, one.estimate.lower, one.estimate.upper) for one in values]
        value, lower, upper = self.scale * np.array(rows).reshape(-1, 3).T
        return value, np.maximum(lower, value / 10) if logarithmic else lower, upper

    def expectations(self, values: Sequence[Measured]) -> Any:
        return self.scale * np.array([one.expected and one.expected.value for one in values], float)


@dataclass(frozen=True)
class Layout:
    display: Display
    measures: list[Plotted]
    methods: list[str]
    conditions: list[Condition]  # those with something to draw
    levels: dict[str, list[Any]]  # of each factor, and of `method`
    left_out: str  # tells the caption which methods and measures

    @property
    def varying(self) -> list[str]:
        return [name for name, own in self.levels.items() if len(own) > 1 and name != METHOD]

    @property
    def x(self) -> str | None:
        """The entry's choice, if these estimates have it."""
        chosen = self.display.estimates.entry.plot.x
        return chosen if chosen in self.levels else None

    @property
    def panels(self) -> list[str]:
        chosen = self.display.estimates.entry.plot.panels or []
        return [name for name in dict.fromkeys(chosen) if name in self.levels and name != self.x]

    def look(self, method: str) -> dict[str, Any]:
        index = self.display.estimates.view.methods.index(method)
        return {
            "color": _COLOURS[index % len(_COLOURS)],
            "marker": _MARKERS[index % len(_MARKERS)],
            "linestyle": _DASHES[index % len(_DASHES)],
        }

    def marks(self, method: str) -> dict[str, Any]:
        return self.look(method) | {"linestyle": "none"}

    def word(self, name: object) -> str:
        text = self.display.labels(name)
        return text.capitalize() if text == name and name in (METHOD, "estimand") else text

    def name(self, levels: Condition) -> str:
        """A method or a named estimand needs no factor's name before it."""
        labels = self.display.labels
        return ", ".join(
            labels(level)
            if name == METHOD or (name == "estimand" and not labels(level).isdigit())
            else labels.of_levels({name: level})
            for name, level in levels.items()
            if name == METHOD or name in self.varying
        )

    def rank(self, levels: Condition, factors: Iterable[str]) -> tuple[int, ...]:
        return tuple(
            [*map(level_text, self.levels[name])].index(level_text(levels[name]))
            for name in factors
        )

    def count(self, factors: Sequence[str]) -> int:
        """How many combinations of these factors occur."""
        named = [name for name in factors if name != METHOD]
        combinations = len({key_of(levels, named) for levels in self.conditions})
        return combinations * (len(self.methods) if METHOD in factors else 1)

    def is_crossed(self, factors: Sequence[str]) -> bool:
        return 2 * self.count(factors) >= math.prod(len(self.levels[name]) for name in factors)


def place(one: Measured) -> Condition:
    return {**one.levels, METHOD: one.method}


def key_of(levels: Condition, factors: Iterable[str]) -> tuple[str, ...]:
    return tuple(level_text(levels[name]) for name in factors)


def layout_of(display: Display, names: Sequence[str]) -> Layout | None:
    """Of those measures that have anything to draw, if any has."""
    estimates = display.estimates
    found = {
        name: values
        for name in names
        if (values := [one for one in display.values(name) if abs(one.estimate.value) < 1e300])
    }
    if not found:
        return None
    present = {one.method for values in found.values() for one in values}
    methods = [label for label in estimates.methods if label in present][:_MOST_METHODS]
    factors = list(next(iter(found.values()))[0].levels)  # a slope has one fewer than a mean
    measures = {
        name: _plotted(display, name, own, len(found) == 1)
        for name, values in found.items()
        if list(values[0].levels) == factors
        and (own := [one for one in values if one.method in methods])
    }
    shown = _with_reference(display, list(measures.values())[:_MOST_MEASURES])
    conditions = {one.condition: one.levels for plotted in shown for one in plotted.values}
    levels: dict[str, list[Any]] = {METHOD: methods}
    for name in factors:
        used = {level_text(one[name]) for one in conditions.values()}
        levels[name] = [one for one in estimates.design.levels(name) if level_text(one) in used]
    left_out = first_note(len(methods), len(present), "methods")
    left_out += first_note(len(shown), len(found), f"{display.dimension.lower()}s")
    ordered = [conditions[number] for number in sorted(conditions)]
    return Layout(display, shown, methods, ordered, levels, left_out)


def _line(at: float, label: str, scale: float) -> Line:
    number = f"{scale * at:g}"
    return Line(scale * at, f"{label} ({number})" if at else label)


def _plotted(display: Display, name: str, values: list[Measured], alone: bool) -> Plotted:
    shown = display.measures[name]
    nominal = [] if shown.nominal is None else [shown.nominal]
    lines = [_line(at, shown.nominal_label, shown.scale) for at in nominal]
    return Plotted(shown.axis if alone else shown.title, values, shown.scale, lines)


def _with_reference(display: Display, measures: list[Plotted]) -> list[Plotted]:
    """It goes to the measure that comes nearest to it, and to a share if it could be one."""
    if (at := display.estimates.entry.plot.reference) is None:
        return measures

    def distance(plotted: Plotted) -> tuple[bool, float]:
        is_share = 0 < at < 1 and plotted.values[0].estimate.is_share
        return not is_share, min(abs(one.estimate.value - at) for one in plotted.values)

    nearest = min(measures, key=distance)
    line = _line(at, "Reference", nearest.scale)
    if any(math.isclose(line.at, other.at) for other in nearest.lines):
        return measures
    return [one._replace(lines=[*one.lines, line]) if one is nearest else one for one in measures]


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most`, evenly spaced from the first to the last."""
    picks = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[index] for index in picks]


def first_note(shown: int, total: int, what: str) -> str:
    return f" Shown are the first {shown:,} of {total:,} {what}." if shown < total else ""


def selection_note(shown: int, total: int, what: str = "conditions") -> str:
    return f" Shown are {shown:,} of {total:,} {what}, evenly spaced." if shown < total else ""
