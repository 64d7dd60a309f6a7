"""Hold what one figure shows: its measures, methods and factors, with their labels and styles."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simstudy.analysis.estimator import Estimator, Measured
from simstudy.core.design import ESTIMAND, Condition, is_number, level_text, numbers_named
from simstudy.core.errors import InputError
from simstudy.report.display import Display
from simstudy.report.figures.scales import Line
from simstudy.report.styles import style_of

METHOD = "method"

MOST_METHODS = 36  # in a figure, or levels of the factor that has the colours
MOST_BLOCKS = 4
_DODGE_WIDTH = 0.8  # the share of the distance between ticks that the series at one tick take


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
        return any(measured.is_share for measured in self.values)

    def limits(self, values: Sequence[Measured]) -> tuple[Any, Any, Any]:
        """Return the scaled estimates, and their lower and upper Monte Carlo limits.

        On a log scale an interval stops at a tenth of the estimate, since it might reach 0.
        """
        estimates = [measured.estimate for measured in values]
        rows = [(estimate.value, estimate.lower, estimate.upper) for estimate in estimates]
        value, lower, upper = self.scale * np.array(rows).reshape(-1, 3).T
        return value, np.maximum(lower, value / 10) if self.is_log else lower, upper

    def expectations(self, values: Sequence[Measured]) -> Any:
        """Return the scaled expected values, with NaN where there is none."""
        expected = [measured.expected.value if measured.expected else np.nan for measured in values]
        return self.scale * np.array(expected, float)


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
        return [name for name in self.levels if len(self.levels[name]) > 1 and name != METHOD]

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
        if len(levels) > MOST_METHODS:
            raise InputError(
                f'the entry "{self.entry.name}": "color" can tell {MOST_METHODS} levels apart, '
                f'and "{self.color}" has {len(levels):,}. Choose fewer with "where"'
            )
        return [level_text(level) for level in levels]

    def series_of(self, measured: Measured) -> str:
        return level_text(measured.place[self.color])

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

    def of_replicates(self) -> "Subject":
        """Adapt the subject to a plot of single replicates, with an unscaled block per output."""
        labels = self.display.labels
        blocks = {block.output: block for block in reversed(self.blocks)}
        # These kinds of entry are named for their output. Others are named for a measure of it.
        names_the_output = self.entry.kind in ("boxplot", "mean") and len(blocks) == 1
        quantity = getattr(self.entry, "quantity", "") if names_the_output else ""
        unscaled = [
            Block(quantity or labels(name), name, block.values, 1, [], bool(self.plot.log))
            for name, block in reversed(blocks.items())
        ]
        is_cut = len(self.methods) == MOST_METHODS or len(blocks) == MOST_BLOCKS
        left_out = self.left_out if is_cut else ""
        return replace(self, blocks=unscaled, left_out=left_out, infinite=[])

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
        return _DODGE_WIDTH * ((self.series.index(series) + 0.5) / len(self.series) - 0.5)

    def word(self, name: object, of: str = "") -> str:
        """Return the label of a factor, or of a level `of` one, for an axis or a legend."""
        text = self.display.labels(name, of)
        return text.capitalize() if text == name and name in (METHOD, ESTIMAND) else text

    def name(self, levels: Condition) -> str:
        """Describe some levels for a title or a caption, such as "Firth, n = 50".

        A method or a named estimand needs no factor's name before it.
        """
        labels = self.display.labels
        parts = []
        for name, level in levels.items():
            if level == "" or not (name == METHOD or name in self.varying):
                continue
            label = labels(level, name)
            is_a_word = name == ESTIMAND and not numbers_named([label], even_if_positions=True)
            parts.append(label if name == METHOD or is_a_word else labels.of_levels({name: level}))
        return ", ".join(parts)

    @cached_property
    def _ranks(self) -> dict[str, dict[str, int]]:
        return {
            name: {level_text(level): at for at, level in enumerate(levels)}
            for name, levels in self.levels.items()
        }

    def rank(self, levels: Condition, factors: Iterable[str]) -> tuple[int, ...]:
        """Return the position of each of these factors' levels among all of its levels."""
        return tuple(self._ranks[name][level_text(levels[name])] for name in factors)

    def combinations(self, factors: Sequence[str]) -> list[Condition]:
        """List the combinations of these factors' levels that occur, in order."""
        methods = self.methods if METHOD in factors else self.methods[:1]
        places = ({**levels, METHOD: label} for levels in self.conditions for label in methods)
        return self.distinct(places, factors)

    def distinct(self, places: Iterable[Condition], factors: Sequence[str]) -> list[Condition]:
        """List the combinations of these factors' levels among some places, in order."""
        found = {
            self.rank(place, factors): {name: place[name] for name in factors} for place in places
        }
        return [found[rank] for rank in sorted(found)]

    def count(self, factors: Sequence[str]) -> int:
        return len(self.combinations(factors))

    def share_crossed(self, factors: Sequence[str]) -> float:
        """Return the share of the possible combinations of these factors' levels that occur."""
        return self.count(factors) / math.prod(len(self.levels[name]) for name in factors)


def key_of(levels: Condition, factors: Iterable[str]) -> tuple[str, ...]:
    return tuple(level_text(levels[name]) for name in factors)
