"""Gather what an entry's figures show: its measures, methods and factors, with their labels."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from simstudy.analysis.estimator import Estimator, Measured
from simstudy.core.design import ESTIMAND, OUTPUT, Condition, is_number, level_text, numbers_named
from simstudy.core.errors import InputError, counted
from simstudy.report.display import Display, with_unit
from simstudy.report.figures.scales import Line, number_text
from simstudy.report.styles import style_of
from simstudy.report.table_cells import by_output

Item = TypeVar("Item")
METHOD = "method"

_MOST_METHODS = 36  # or levels of the factor that has the colours
_MOST_BLOCKS = 4
_INFINITE = 1e300  # an axis that reaches further overflows
_MOST_NAMED = 4  # of the infinite values, in a caption


class Block(NamedTuple):
    """A block holds one measure of one output, whose panels stand together and have one unit."""

    label: str
    output: str
    values: list[Measured]
    scale: float
    lines: list[Line]  # the nominal value, scaled
    is_log: bool

    @property
    def is_share(self) -> bool:
        return any(one.is_share for one in self.values)

    def limits(self, values: Sequence[Measured]) -> tuple[Any, Any, Any]:
        """Return the scaled estimates, and their lower and upper Monte Carlo limits.

        On a log scale an interval stops at a tenth of the estimate, since it might reach 0.
        """
        rows = [(one.estimate.value, one.estimate.lower, one.estimate.upper) for one in values]
        value, lower, upper = self.scale * np.array(rows).reshape(-1, 3).T
        return value, np.maximum(lower, value / 10) if self.is_log else lower, upper

    def expectations(self, values: Sequence[Measured]) -> Any:
        """Return the scaled expected values, with NaN where there is none."""
        return self.scale * np.array([one.expected and one.expected.value for one in values], float)


@dataclass(frozen=True)
class Subject:
    """A subject holds what one figure shows, whichever type of plot draws it."""

    display: Display
    blocks: list[Block]
    methods: list[str]
    conditions: list[Condition]  # those with something to draw
    levels: dict[str, list[Any]]  # of each factor, and of `method`
    left_out: str  # the caption's sentences on methods and measures that are not shown
    infinite: list[Measured]  # the estimates that no axis can hold

    @property
    def entry(self) -> Estimator:
        return self.display.estimates.entry

    @property
    def plot(self) -> Any:
        return self.entry.plot

    @cached_property
    def varying(self) -> list[str]:
        """The factors that have more than one level here."""
        return [name for name, own in self.levels.items() if len(own) > 1 and name != METHOD]

    @property
    def x(self) -> str | None:
        """The factor that the entry asks for on the x axis, if these estimates have it."""
        return self.plot.x if self.plot.x in self.levels else None

    @property
    def color(self) -> str:
        """What the colours tell apart: the methods, unless the entry asks for a factor."""
        return self.plot.color if self.plot.color in self.levels else METHOD

    @cached_property
    def series(self) -> list[str]:
        """The levels of `color`, as text. Each has its own colour, marker and line style."""
        levels = self.levels[self.color]
        if len(levels) > _MOST_METHODS:
            raise InputError(
                f'the entry "{self.entry.name}": "color" can tell {_MOST_METHODS} levels apart, '
                f'and "{self.color}" has {len(levels):,}. Choose fewer with "where"'
            )
        return [level_text(level) for level in levels]

    def series_of(self, one: Measured) -> str:
        return level_text(one.place[self.color])

    @property
    def free(self) -> list[str]:
        """The varying factors that the entry has given neither panels nor the colours."""
        return [name for name in self.varying if name not in (*self.panels, self.color)]

    def with_color(self, factors: Sequence[str]) -> list[str]:
        """List what one panel shows: these factors, and `color` unless it makes panels."""
        return [*factors] if self.color in self.panels else [*factors, self.color]

    @property
    def panels(self) -> list[str]:
        """The factors that the entry asks for as panels, less any that is on an axis."""
        chosen = dict.fromkeys(self.plot.panels or [])
        return [
            name for name in chosen if name in self.levels and name not in (self.x, self.plot.y)
        ]

    @property
    def shows_expected(self) -> bool:
        return "expected" not in self.entry.hide

    @property
    def measures(self) -> str:
        """What the blocks show, to start a caption."""
        titles = ", ".join(block.label for block in self.blocks).replace(", %", " (%)")
        return titles if len(self.blocks) == 1 else f"{self.display.subject}: {titles}"

    @property
    def with_intervals(self) -> str:
        """The caption's words on the intervals, which one fixed data set does not have."""
        return "" if self.entry.is_single else ", with 95% Monte Carlo intervals"

    @property
    def selection(self) -> str:
        """The caption's sentence on the factors that `where` holds at one level."""
        held = {
            name: levels[0]
            for name, levels in self.levels.items()
            if len(levels) == 1 and name in self.entry.where
        }
        return f" For {self.display.labels.of_levels(held)}." if held else ""

    @property
    def infinite_note(self) -> str:
        """The caption's sentence on infinite estimates, whose gaps would pass for missing ones."""
        if not self.infinite:
            return ""
        places = [
            f"{self.display.measures[one.measure].title} for {self._place_of(one)}"
            for one in self.infinite[:_MOST_NAMED]
        ]
        if more := len(self.infinite) - len(places):
            places.append(f"and {counted(more, 'other')}")
        return f" Infinite, and so not drawn: {'; '.join(places)}."

    def _place_of(self, one: Measured) -> str:
        labels, design = self.display.labels, self.display.estimates.design
        levels = {
            name: level
            for name, level in one.levels.items()
            if level != "" and len(design.levels(name)) > 1
        }
        return ", ".join(filter(None, [labels(one.method, METHOD), labels.of_levels(levels)]))

    def of_replicates(self) -> "Subject":
        """Adapt the subject to a plot of single replicates, with an unscaled block per output."""
        labels = self.display.labels
        blocks = {block.output: block for block in reversed(self.blocks)}
        # The name of any other kind of entry says what is measured, and not what the output is.
        names_the_output = self.entry.kind in ("boxplot", "mean") and len(blocks) == 1
        quantity = getattr(self.entry, "quantity", "") if names_the_output else ""
        own = [
            Block(quantity or labels(name), name, block.values, 1, [], bool(self.plot.log))
            for name, block in reversed(blocks.items())
        ]
        is_cut = len(self.methods) == _MOST_METHODS or len(blocks) == _MOST_BLOCKS
        left_out = self.left_out if is_cut else ""
        return replace(self, blocks=own, left_out=left_out, infinite=[])

    def numbers(self, factor: str, even_if_positions: bool = False) -> list[float] | None:
        """Return a factor's levels as places on an axis, or None if they are not numbers."""
        levels = self.levels[factor]
        if factor == ESTIMAND and all(isinstance(level, str) for level in levels):
            return numbers_named(levels, even_if_positions)
        is_numeric = all(is_number(level) and math.isfinite(level) for level in levels)
        return [float(level) for level in levels] if is_numeric else None

    def look(self, series: str) -> dict[str, Any]:
        """Return the colour, marker and line style of a method, or of a level of `color`."""
        return style_of(self._styled.index(series))

    @cached_property
    def _styled(self) -> list[str]:
        """Each series that the study has, so that an entry which shows a few keeps their styles."""
        view = self.display.estimates.view
        if self.color == METHOD:
            return view.methods
        levels = view.study.levels(self.color) if self.color in view.study.factors else []
        return [*map(level_text, levels), *self.series]

    def marks(self, series: str) -> dict[str, Any]:
        """Return a series' colour and marker, with no line."""
        return self.look(series) | {"linestyle": "none"}

    def dodge(self, series: str) -> float:
        """Return a series' offset among those that share a tick."""
        return 0.8 * ((self.series.index(series) + 0.5) / len(self.series) - 0.5)

    def word(self, name: object, of: str = "") -> str:
        """Return the label of a factor, or of a level `of` one, for an axis or a legend."""
        text = self.display.labels(name, of)
        return text.capitalize() if text == name and name in (METHOD, ESTIMAND) else text

    def name(self, levels: Condition) -> str:
        """Describe some levels for a title or a caption, such as "Firth, n = 50".

        A method or a named estimand needs no factor's name before it.
        """
        labels = self.display.labels
        return ", ".join(
            labels(level, name)
            if name == METHOD
            or (name == ESTIMAND and not numbers_named([labels(level, name)], True))
            else labels.of_levels({name: level})
            for name, level in levels.items()
            if level != "" and (name == METHOD or name in self.varying)
        )

    @cached_property
    def _ranks(self) -> dict[str, dict[str, int]]:
        return {
            name: {level_text(level): at for at, level in enumerate(own)}
            for name, own in self.levels.items()
        }

    def rank(self, levels: Condition, factors: Iterable[str]) -> tuple[int, ...]:
        """Return the position of each of these factors' levels among all of its levels."""
        return tuple(self._ranks[name][level_text(levels[name])] for name in factors)

    def combinations(self, factors: Sequence[str]) -> list[Condition]:
        """List the combinations of these factors' levels that occur, in order."""
        places = (
            {**levels, METHOD: label}
            for levels in self.conditions
            for label in self.methods[: None if METHOD in factors else 1]
        )
        found = {self.rank(one, factors): {name: one[name] for name in factors} for one in places}
        return [found[rank] for rank in sorted(found)]

    def count(self, factors: Sequence[str]) -> int:
        return len(self.combinations(factors))

    def share_crossed(self, factors: Sequence[str]) -> float:
        """Return the share of the possible combinations of these factors' levels that occur."""
        return self.count(factors) / math.prod(len(self.levels[name]) for name in factors)


def key_of(levels: Condition, factors: Iterable[str]) -> tuple[str, ...]:
    return tuple(level_text(levels[name]) for name in factors)


def subject_of(
    display: Display, measures: Sequence[str], with_undefined: bool = False
) -> Subject | None:
    """Gather those of the measures that have anything to draw, or return None if none has.

    `with_undefined` keeps estimates that are not finite, such as a search's with no solution.
    """
    estimates = display.estimates
    plot = estimates.entry.plot
    is_output_an_axis = OUTPUT in (plot.x, plot.y, plot.color)
    found = {
        (name, output): values
        for name in measures
        for output, own in (
            {"": display.values(name)} if is_output_an_axis else by_output(display, name)
        ).items()
        if (values := [one for one in own if with_undefined or abs(one.estimate.value) < _INFINITE])
    }
    if not found:
        return None
    present = {one.method for values in found.values() for one in values}
    methods = [label for label in estimates.methods if label in present][:_MOST_METHODS]
    factors = list(next(iter(found.values()))[0].levels)  # a slope has one fewer than a mean
    blocks = [
        _block(display, *key, own, len({name for name, _ in found}) == 1)
        for key, values in found.items()
        if list(values[0].levels) == factors
        and (own := [one for one in values if one.method in methods])
    ][:_MOST_BLOCKS]
    factors = [name for name in factors if name != OUTPUT or not next(iter(found))[1]]
    conditions = {one.condition: one.levels for block in blocks for one in block.values}
    levels: dict[str, list[Any]] = {METHOD: methods}
    for name in factors:
        used = {level_text(one[name]) for one in conditions.values()}
        levels[name] = [one for one in estimates.design.levels(name) if level_text(one) in used]
    left_out = first_note(len(methods), len(present), "methods")
    left_out += first_note(len(blocks), len(found), f"{display.dimension.lower()}s")
    ordered = {
        key_of(conditions[number], factors): conditions[number] for number in sorted(conditions)
    }
    infinite = [
        one
        for name in measures
        for one in display.values(name)
        if abs(one.estimate.value) >= _INFINITE
    ]
    return Subject(display, blocks, methods, list(ordered.values()), levels, left_out, infinite)


def _block(
    display: Display, measure: str, output: str, values: list[Measured], alone: bool
) -> Block:
    shown, entry = display.measures[measure], display.estimates.entry
    label, scale = shown.axis if alone else shown.title, display.scale_of(values[0])
    if output:
        label = with_unit(display.labels(output), entry, output)
        if not alone:
            label += f": {shown.title}"
    lines = []
    if shown.nominal is not None:
        unit = "%" if measure in entry.percent else ""
        number = f" ({number_text(scale * shown.nominal)}{unit})" if shown.nominal else ""
        lines.append(Line(scale * shown.nominal, shown.nominal_label + number))
    numbers = [one.estimate.value for one in values] + [line.at / scale for line in lines]
    spans_decades = 30 * min(numbers) < max(numbers) and not any(one.is_share for one in values)
    is_log = min(numbers) > 0 and (spans_decades if entry.plot.log is None else entry.plot.log)
    return Block(label, output or entry.output, values, scale, lines, is_log)


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Pick at most `most` items, evenly spaced from the first to the last."""
    picks = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[index] for index in picks]


def first_note(shown: int, total: int, what: str) -> str:
    return f" Shown are the first {shown:,} of {total:,} {what}." if shown < total else ""


def selection_note(shown: int, total: int, what: str = "conditions") -> str:
    return f" Shown are {shown:,} of {total:,} {what}, evenly spaced." if shown < total else ""
