"""Draw estimates over one factor or over the methods, with the other factors as panels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from simstudy.analysis.estimator import Measured
from simstudy.core.errors import InputError
from simstudy.report.figures.plot_type import HOLLOW, Look, OfEstimates, Panel
from simstudy.report.figures.scales import MOST_LEVELS_TICKED, Scale, number_text
from simstudy.report.figures.subject import METHOD, Block, Subject
from simstudy.stats.estimate import Floats

_MOST_BARS = 25  # along a curve. More intervals than that are drawn as a band
_MARKERS_ON_A_BAND = 8
_GUIDE: Look = {"color": "#999999", "linewidth": 0.8, "linestyle": (0, (6, 3))}
_EXACT: Look = {"linewidth": 4.5, "alpha": 0.22, "zorder": 1}


class Curves(OfEstimates):
    """This plot shows estimates along one factor, joined by lines only if it is numeric."""

    suffix = "curves"

    def __init__(self, subject: Subject, factor: str = "") -> None:
        super().__init__(subject)
        numeric = [name for name in subject.free if subject.numbers(name)]
        longest = max(
            reversed(numeric or subject.free),
            key=lambda name: len(subject.levels[name]),
            default=subject.color,
        )
        self.factor = factor or subject.x or longest
        self.numbers = subject.numbers(self.factor, even_if_positions=self.factor == subject.x)
        self.x_factor = "" if self.numbers else self.factor
        self.inside = subject.with_color([self.factor])

    def look(self, series: str) -> Look:
        return self.subject.look(series) if self.numbers else self.subject.marks(series)

    def draw(self, panel: Panel) -> None:
        subject, axes = self.subject, panel.axes
        for label, values in panel.by_series(self.subject).items():
            values.sort(key=self._x)
            x, look = np.array([*map(self._x, values)]), self.look(label)
            if self.factor != subject.color and subject.color in self.inside:
                x = self._set_apart(x, subject.dodge(label))
            value, lower, upper = panel.block.limits(values)
            every = len(x) // _MARKERS_ON_A_BAND if self.numbers and len(x) > _MOST_BARS else 1
            if every > 1:
                axes.fill_between(x, lower, upper, color=look["color"], alpha=0.15, linewidth=0)
            else:
                axes.vlines(x, lower, upper, look["color"], linewidth=0.9, alpha=0.7)
            # The series take turns, so that their markers do not hide each other.
            first = subject.series.index(label) * every // len(subject.series)
            axes.plot(x, value, **look, markevery=(first, every))
            if subject.shows_expected and any(measured.expected for measured in values):
                axes.plot(x, panel.block.expectations(values), **subject.marks(label), **HOLLOW)

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        subject = self.subject
        label = "" if self.factor == METHOD else subject.word(self.factor)
        if self.numbers:
            return numeric_scale(subject, label, self.numbers), self.value_scale(block)
        return Scale(label, self.names_of(self.factor)), self.value_scale(block)

    def caption(self) -> str:
        factor = self.subject.display.labels.quoted(self.factor)
        return f"{self.subject.measures} by {factor}{self.subject.with_intervals}."

    def _set_apart(self, x: Floats, dodge: float) -> Floats:
        """Shift a series' points, so that its intervals do not hide the others' at each level."""
        if not self.numbers:
            return x + dodge
        scale = self.scales(self.subject.blocks[0])[0]
        if not 1 < len(scale.levels) <= MOST_LEVELS_TICKED:  # the true places could not be read
            return x
        places = np.log(scale.levels) if scale.is_log else np.array(scale.levels)
        # Together they take a small share of the axis, and at most a third of the closest gap.
        share = min(0.012 * len(self.subject.series), 0.08)
        shift = dodge * min(share * np.ptp(places), np.diff(places).min() / 3)
        return x * np.exp(shift) if scale.is_log else x + shift

    def _x(self, measured: Measured) -> float:
        (rank,) = self.subject.rank(measured.place, [self.factor])
        return self.numbers[rank] if self.numbers else float(rank)


def numeric_scale(subject: Subject, label: str, numbers: list[float]) -> Scale:
    """Make a numeric factor's axis, logarithmic if its levels are spaced more like powers."""

    def unevenness(positions: Any) -> float:
        return float(np.diff(positions).max() / np.diff(positions).min())

    levels = np.unique(numbers)
    is_wide = len(levels) > 2 and levels[0] > 0 and levels[-1] >= 8 * levels[0]
    is_log = is_wide and unevenness(np.log(levels)) < unevenness(levels)
    if subject.plot.x_log and levels[0] <= 0:
        raise InputError(f'the entry "{subject.entry.name}": "x_log" needs levels above 0')
    is_log = is_log if subject.plot.x_log is None else subject.plot.x_log
    return Scale(label, levels=levels.tolist(), is_log=bool(is_log), always_shared=True)


class Theory(NamedTuple):
    """This holds the theoretical slope and exact values that a rate is drawn beside."""

    guide: float | None  # a slope
    exact: str  # an output's label
    averages: dict[tuple[int, str], float]  # of that output, by cell


class LogLog(Curves):
    """This plot shows a `rate` entry's averages on log scales, where a rate is a straight line."""

    suffix = "rate"

    def __init__(self, subject: Subject, factor: str, theory: Theory) -> None:
        blocks = [
            block._replace(
                is_log=subject.plot.log is not False
                and all(measured.estimate.value > 0 for measured in block.values)
            )
            for block in subject.blocks
        ]
        super().__init__(replace(subject, blocks=blocks), factor)
        self.theory = theory

    def draw(self, panel: Panel) -> None:
        super().draw(panel)
        theory, axes, scale = self.theory, panel.axes, panel.block.scale
        if theory.averages:
            for label, values in panel.by_series(self.subject).items():
                values.sort(key=self._x)
                cells = [(measured.condition, measured.method) for measured in values]
                exact = [scale * theory.averages[cell] for cell in cells]
                axes.plot([*map(self._x, values)], exact, color=self.look(label)["color"], **_EXACT)
        points = [measured for measured in panel.values if measured.estimate.value > 0]
        if theory.guide is not None and points:  # the guide starts a little under the first point
            x = np.unique([*map(self._x, points)])
            start = min(measured.estimate.value for measured in points if self._x(measured) == x[0])
            axes.plot(x, 0.8 * scale * start * (x / x[0]) ** theory.guide, **_GUIDE)

    def _set_apart(self, x: Floats, dodge: float) -> Floats:
        return x  # or the points would leave the exact values' lines

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        x, y = super().scales(block)
        return replace(x, is_log=self.subject.plot.x_log is not False), y

    def legend(self, drawn: list[Measured]) -> Iterator[tuple[str, Look]]:
        yield from super().legend(drawn)
        if self.theory.averages:
            name = "" if self.theory.exact.lower() == "exact" else f" ({self.theory.exact})"
            yield f"Exact{name}", _EXACT | {"color": "#000000"}
        if self.theory.guide is not None:
            yield f"Slope {number_text(self.theory.guide)}", _GUIDE
