"""Describe what an axis shows, and choose the ticks that it has room for.

Sets of ticks are tried from the most wanted to the least: a factor's own levels, round numbers on a
log scale, and then ever fewer even ones. The first set whose labels do not overlap is taken.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axis import Axis, YAxis
from matplotlib.ticker import LogLocator, MaxNLocator

from simstudy.core import digits
from simstudy.report.figures.lettering import SMALL, fitted, height_of, width_of

OVERHANG = 0.09  # inches by which a tick's label may reach past its panel
MOST_LEVELS_TICKED = 12
_LONGEST_NAME = 1.2  # inches, of a name that stands on end under an axis
_LINE = height_of("x", SMALL)
_LETTER = 0.085  # inches, for a name of one letter
_BETWEEN_NUMBERS = 0.07  # the least gap between two labels, in inches
_BETWEEN_NAMES = 0.06
_TICK_SPACING = 0.3  # inches, at the closest


class Line(NamedTuple):
    """A line marks a nominal or reference value across a panel, and is named in the legend."""

    at: float
    label: str
    is_reference: bool = False


@dataclass(frozen=True)
class Scale:
    """A scale describes one axis of a block of panels."""

    label: str = ""
    names: Sequence[str] | None = None  # of the places 0, 1, 2 and so on, in place of numbers
    levels: Sequence[float] = ()  # a factor's, which get the ticks if they can
    is_log: bool = False
    linear_within: float = 0.0  # of zero, on a scale that is logarithmic beyond that
    limits: tuple[float, float] | None = None
    lines: Sequence[Line] = ()
    always_shared: bool = False  # otherwise panels share it unless that would flatten one
    has_ticks: bool = True


class Ticks(NamedTuple):
    """These are the places and labels of an axis's ticks. Labels `on_end` are turned upright."""

    at: Sequence[float] = ()
    texts: Sequence[str] = ()
    on_end: bool = False

    @property
    def width(self) -> float:
        return max((width_of(text, SMALL) for text in self.texts), default=0.0)

    @property
    def height(self) -> float:
        lines = max((height_of(text, SMALL) for text in self.texts), default=0.0)
        return self.width if self.on_end else lines


def number_text(number: float) -> str:
    return digits.with_minus(digits.short(number, 10))


def ticks_of(axis: Axis, scale: Scale, length: float, room_beside: float = 0.0) -> Ticks:
    """Choose the most ticks that can be read on an axis of `length` inches.

    `room_beside` is the width that the names beside a vertical axis may take.
    """
    if not scale.has_ticks:
        return Ticks()
    if scale.names is not None:
        return _named(scale.names, length, room_beside if isinstance(axis, YAxis) else 0)
    ends = axis.get_transform().transform(np.array(sorted(axis.get_view_interval())))
    is_across = not isinstance(axis, YAxis)
    fewest = Ticks()
    for candidate in _candidates(axis, scale, length):
        places = length * (axis.get_transform().transform(candidate) - ends[0]) / np.ptp(ends)
        texts = np.array(_texts(candidate, scale), object)
        halves = np.array([width_of(text, SMALL) if is_across else _LINE for text in texts]) / 2
        inside = np.minimum(places, length - places) >= np.maximum(halves - OVERHANG, -1e-9)
        if inside.any():
            fewest = Ticks(candidate[inside].tolist(), texts[inside].tolist())
            gaps = np.diff(places[inside]) - halves[inside][1:] - halves[inside][:-1]
            if inside.sum() > 1 and gaps.min() >= _BETWEEN_NUMBERS:
                return fewest
    # Even the fewest labels overlap, so keep the first and the last, or of two only the first.
    shown = slice(None, None, len(fewest.at) - 1) if len(fewest.at) > 2 else slice(1)
    return Ticks(fewest.at[shown], fewest.texts[shown])


def _texts(ticks: Any, scale: Scale) -> list[str]:
    """Label the ticks, all with the same number of decimals on a linear scale."""
    texts = [number_text(at) for at in ticks]
    if scale.is_log or scale.linear_within or scale.levels or "e" in "".join(texts):
        return texts
    decimals = max((len(text.partition(".")[2]) for text in texts), default=0)
    return [digits.with_minus(digits.rounded(at, decimals)) for at in ticks]


def _candidates(axis: Axis, scale: Scale, length: float) -> Iterator[Any]:
    """Yield sets of ticks to try, from the most wanted to the least."""
    low, high = sorted(axis.get_view_interval())
    if 1 < len(scale.levels) <= MOST_LEVELS_TICKED:
        yield np.array(scale.levels, float)
    most = int(np.clip(length / _TICK_SPACING, 3, 7))
    if scale.linear_within:
        decades = math.ceil(math.log10(max(-low, high) / scale.linear_within))
        powers = scale.linear_within * 10.0 ** np.arange(decades + 1)
        for step in (1, 2, 4, 16):
            yield np.array([*-powers[::step][::-1], 0, *powers[::step]])
    elif scale.is_log and high > 4 * low:  # over a narrower range, even ticks serve
        for subs in ((1, 2, 3, 5), (1, 2, 5), (1, 3)):
            at = np.array(LogLocator(subs=subs, numticks=99).tick_values(low, high))
            if 2 < ((at >= low) & (at <= high)).sum() <= most + 2:
                yield at
        powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for step in (1, 2, 3, 5, 10, 20, 50, 100):
            if len(powers) / step <= most + 4:
                yield 10.0 ** powers[powers % step == 0]
    for bins in range(most, 0, -1):
        at = np.array(MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
        at[np.abs(at) < 1e-9 * (high - low)] = 0
        yield at[at > 0] if scale.is_log else at


def length_for(names: Sequence[str]) -> float:
    """Return the inches that a horizontal axis needs to show every one of these names."""
    return len(names) * (_LETTER if max(map(len, names)) == 1 else _LINE)


def _named(names: Sequence[str], length: float, room_beside: float) -> Ticks:
    """Make ticks for an axis of names, which lie flat if they fit and else stand on end.

    If there are too many, only some are written.
    """
    pitch = length / len(names)
    if not room_beside:  # the axis is horizontal
        if max(map(len, names)) == 1 and pitch >= _LETTER:
            return Ticks(range(len(names)), names)
        room = pitch - _BETWEEN_NAMES
        if all(width_of(word, SMALL) < room for name in names for word in name.split(" ")):
            flat = [fitted(name, room, SMALL, most_lines=9) for name in names]
            if max(text.count("\n") for text in flat) < 3:
                return Ticks(range(len(names)), flat)
    every = math.ceil(_LINE / pitch - 1e-9)  # so that each name written has a line's room
    lines = int(np.clip(pitch / _LINE + 1e-9, 1, 3))
    texts = [fitted(name, room_beside or _LONGEST_NAME, SMALL, lines) for name in names[::every]]
    return Ticks(range(0, len(names), every), texts, on_end=not room_beside)
