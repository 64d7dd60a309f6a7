"""Place a figure's panels, ticks, labels and legend.

The layout is in inches, so that text keeps its size in points. matplotlib's own layout engine
neither wraps text nor drops ticks, and it draws each figure twice.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simstudy.report.figures.lettering import NORMAL, SMALL, fitted, height_of, width_of
from simstudy.report.figures.plot_type import Look, Panel, PlotType
from simstudy.report.figures.scales import OVERHANG, Scale, Ticks, ticks_of

_EDGE = 0.04  # inches around the figure
_PAD = 0.05  # between texts
_TICK = 0.09  # a tick and its gap
GAP = 2 * OVERHANG + 0.04  # between panels
_PAGE_HEIGHT = 9.5
_LEAST_HEIGHT = 0.55  # of a panel
_LEGEND_KEY = 0.6  # the width of a key and the space around it


class Slot(NamedTuple):
    """A slot holds a panel with its title and the scales of its axes."""

    panel: Panel
    title: list[str]  # in parts, one for each factor
    heading: str  # of its row
    x: Scale
    y: Scale
    shares_x: bool
    shares_y: bool


@dataclass
class _Texts:
    """This holds the ticks, labels and title that are written around one panel."""

    x_ticks: Ticks = field(default_factory=Ticks)
    y_ticks: Ticks = field(default_factory=Ticks)
    shows_x: bool = True
    shows_y: bool = True
    x_label: str = ""
    y_label: str = ""
    title: str = ""

    @property
    def left(self) -> float:
        return self.shows_y * (self.y_ticks.width + _TICK) + _padded(self.y_label)

    @property
    def above(self) -> float:
        return _padded(self.title)

    @property
    def below(self) -> float:
        return self.shows_x * (self.x_ticks.height + _TICK) + _padded(self.x_label)


def room_for_names(width: float) -> float:
    """Return the width that the names beside a vertical axis may take in a figure."""
    return min(0.3 * width, 2.0)


def _padded(text: str) -> float:
    return height_of(text, NORMAL) + _PAD if text else 0.0


def _title_text(parts: list[str], room: float) -> str:
    """Fit a panel's title on one line, or else start a line for each part so that none is cut."""
    whole = fitted(", ".join(filter(None, parts)), room, NORMAL)
    return (
        "\n".join(fitted(part, room, NORMAL, 4) for part in parts if part)
        if "\n" in whole
        else whole
    )


class Page:
    """A page lays out one figure whose panels are already drawn.

    `slots` are numbered row by row, and may have gaps.
    """

    def __init__(
        self,
        figure: Figure,
        kind: PlotType,
        slots: dict[int, Slot],
        columns: int,
        legend: list[tuple[str, Look]],
    ) -> None:
        self._figure, self._kind, self._slots, self._columns = figure, kind, slots, columns
        self._rows, self._width = max(slots) // columns + 1, figure.get_figwidth()
        self._texts = {at: _Texts() for at in slots}
        self._names_room = room_for_names(self._width)
        self._title = fitted(kind.subject.plot.title, self._width - 2 * _EDGE, NORMAL * 1.15)
        self._legend_height = self._add_legend(legend)
        # A label that all panels have is written once, along the whole figure.
        x_labels, y_labels = (
            {getattr(slot, name).label for slot in slots.values()} for name in "xy"
        )
        self._whole_x = x_labels.pop() if len(x_labels) == 1 and columns > 1 else ""
        self._whole_y = y_labels.pop() if len(y_labels) == 1 and self._rows > 1 else ""

    def arrange(self) -> str:
        """Lay the figure out, at the height asked for, or else within a page.

        Return a sentence for the caption if it had to be taller than that.
        """
        asked = self._kind.subject.plot.size[1:]
        most = asked[0] if asked else _PAGE_HEIGHT
        height, least = self._usual_heights()
        around = self._fit_texts(height)
        if asked or around + self._rows * height > most:
            for _ in range(2):  # ticks and labels follow the height, and change it
                around = self._fit_texts(max(least, (most - around) / self._rows))
            height = max(least, (most - around) / self._rows)
        total = around + self._rows * height
        is_taller = total > most + 0.005
        self._figure.set_figheight(most if asked and not is_taller else total)
        self._place(height)
        is_worth_saying = is_taller and self._kind.subject.plot.size
        return f" To be legible, the figure is {total:.1f} inches tall." if is_worth_saying else ""

    def _usual_heights(self) -> tuple[float, float]:
        """Return a panel's height if the entry gives none, and the least that it may have."""
        kind, across = self._kind, (self._width - 0.6) / self._columns
        usual = min({1: 2.6, 2: 1.7, 3: 1.3}.get(self._rows, 1.1), max(0.95, 0.8 * across))
        if not (names := next(iter(self._slots.values())).y.names):
            return usual, _LEAST_HEIGHT
        tallest = max(height_of(fitted(name, self._names_room, SMALL), SMALL) for name in names)
        if not kind.row_height:
            return max(usual, min(3.0, len(names) * tallest)), _LEAST_HEIGHT
        least = len(names) * max(0.12, 0.6 * kind.row_height)
        return max(0.8, len(names) * max(kind.row_height, tallest + _PAD)), least

    def _fit_texts(self, height: float) -> float:
        """Fit every text to panels of that height. Return the height of all that is not a panel."""
        for at, slot in self._slots.items():
            texts, left = self._texts[at], self._slots.get(at - 1) if at % self._columns else None
            texts.y_ticks = ticks_of(slot.panel.axes.yaxis, slot.y, height, self._names_room)
            is_as_left = bool(left and left.y == slot.y)
            texts.shows_y = not (is_as_left and slot.shares_y)
            texts.y_label = (
                "" if is_as_left or self._whole_y else fitted(slot.y.label, height + 0.1, NORMAL, 4)
            )
        self._side = fitted(self._whole_y, self._rows * height, NORMAL)
        self._lefts = [
            self._most(range(column, self._rows * self._columns, self._columns), "left")
            for column in range(self._columns)
        ]
        taken = _EDGE + _padded(self._side) + sum(self._lefts) + GAP * (self._columns - 0.5) + _EDGE
        self._panel_width = width = max(0.2, (self._width - taken) / self._columns)
        for at, slot in self._slots.items():
            texts, under = self._texts[at], self._slots.get(at + self._columns)
            texts.x_ticks = ticks_of(slot.panel.axes.xaxis, slot.x, width)
            is_as_under = bool(under and under.x == slot.x)
            texts.shows_x = not (is_as_under and slot.shares_x)
            texts.x_label = (
                ""
                if is_as_under or self._whole_x
                else fitted(slot.x.label, width + OVERHANG, NORMAL, 4)
            )
            is_titled = self._title_above(at) != slot.title
            texts.title = _title_text(slot.title, width + OVERHANG / 2) if is_titled else ""
        self._foot = fitted(self._whole_x, self._columns * width, NORMAL)
        rows = [range(row * self._columns, (row + 1) * self._columns) for row in range(self._rows)]
        self._headings = self._row_headings(rows, self._width - self._lefts[0] - 0.3)
        self._aboves = [
            self._most(row, "above") + _padded(heading) + 0.07
            for row, heading in zip(rows, self._headings, strict=True)
        ]
        self._belows = [max(self._most(row, "below"), 0.06) for row in rows]
        ends = (
            1.15 * _padded(self._title)
            + _padded(self._foot)
            + self._kind.foot_height(width)
            + self._legend_height
        )
        return sum(self._aboves) + sum(self._belows) + ends + 2 * _EDGE

    def _title_above(self, at: int) -> list[str]:
        """Return the title of the nearest panel above, since one title serves a whole column."""
        above = range(at - self._columns, -1, -self._columns)
        return next((self._slots[one].title for one in above if one in self._slots), [])

    def _row_headings(self, rows: list[range], room: float) -> list[str]:
        """Return each row's heading, or "" where a row goes on from the one above."""
        headings, last = [], ""
        for row in rows:
            own = next((self._slots[at].heading for at in row if at in self._slots), last)
            headings.append(fitted(own, room, NORMAL, 2) if own != last else "")
            last = own
        return headings

    def _most(self, places: range, side: str) -> float:
        """Return the most room that the texts of any of these panels take on that side."""
        return max(
            (getattr(self._texts[at], side) for at in places if at in self._texts), default=0.0
        )

    def _place(self, height: float) -> None:
        """Move the panels into place at that height, and write the texts around them."""
        figure, width = self._figure, self._panel_width
        across, down = figure.get_size_inches()
        lefts = [
            _EDGE + _padded(self._side) + sum(self._lefts[: n + 1]) + n * (width + GAP)
            for n in range(self._columns)
        ]
        top = down - _EDGE - 1.15 * _padded(self._title)
        bottoms = [
            top - sum(self._aboves[: n + 1]) - sum(self._belows[:n]) - (n + 1) * height
            for n in range(self._rows)
        ]
        # As in a table, titles that serve every row come first, and the rows' headings under them.
        has_one_title_row = not any(
            self._texts[at].title for at in self._slots if at >= self._columns
        )
        for row, heading in enumerate(self._headings):
            up = _PAD if has_one_title_row else self._aboves[row] - _padded(heading) - 0.02
            if heading:
                place = lefts[0] / across, (bottoms[row] + height + up) / down
                figure.text(*place, heading, va="bottom", style="italic")
        title_lift = _padded(self._headings[0]) if has_one_title_row else 0.0
        for at, slot in self._slots.items():
            row, column = divmod(at, self._columns)
            slot.panel.axes.set_position(
                (lefts[column] / across, bottoms[row] / down, width / across, height / down)
            )
            slot.panel.axes.set_title(self._texts[at].title, pad=72 * (_PAD + title_lift) + 1)
            self._write_around(slot, self._texts[at], self._lefts[column] / width, height)
            self._kind.write_in(slot.panel, width, height)
        middle, end = (lefts[0] + lefts[-1] + width) / 2 / across, bottoms[-1] - self._belows[-1]
        if self._title:
            figure.suptitle(self._title, y=1 - _EDGE / down, fontsize=NORMAL * 1.15)
        if self._side:
            figure.supylabel(
                self._side, x=_EDGE / across, y=(bottoms[0] + height + bottoms[-1]) / 2 / down
            )
        if self._foot:
            figure.supxlabel(self._foot, x=middle, y=(end - _padded(self._foot)) / down)
        if tall := self._kind.foot_height(width):
            bottom = (end - _padded(self._foot) - tall) / down
            feet = (
                [(left, width) for left in lefts]
                if self._kind.is_stacked
                else [(lefts[0], lefts[-1] + width - lefts[0])]
            )
            for left, own in feet:
                self._kind.draw_foot(
                    figure.add_axes((left / across, bottom, own / across, tall / down)), own
                )

    def _write_around(self, slot: Slot, texts: _Texts, left: float, height: float) -> None:
        """Write a panel's ticks and labels. `left` is the room there, as a share of its width."""
        axes = slot.panel.axes
        axes.set_xticks(
            texts.x_ticks.at,
            texts.x_ticks.texts,
            rotation=90 * texts.x_ticks.on_end,
            multialignment="right" if texts.x_ticks.on_end else "center",
        )
        axes.set_yticks(texts.y_ticks.at, texts.y_ticks.texts)
        axes.minorticks_off()
        axes.tick_params(labelbottom=texts.shows_x, labelleft=texts.shows_y)
        axes.set_xlabel(texts.x_label, va="bottom")
        axes.set_ylabel(texts.y_label, va="top")
        axes.xaxis.set_label_coords(0.5, -texts.below / height)
        axes.yaxis.set_label_coords(-left, 0.5)
        if (value := self._kind.value_axis) in ("x", "y"):
            getattr(axes, f"{value}axis").grid(True)

    def _add_legend(self, keys: list[tuple[str, Look]]) -> float:
        """Put the legend under the plot, in as many columns as fit. Return its height."""
        if not keys:
            return 0.0
        room = self._width - 2 * _EDGE
        labels = [fitted(label, min(room, 3.5) - _LEGEND_KEY, NORMAL, 3) for label, _ in keys]
        widths = [width_of(label, NORMAL) + _LEGEND_KEY for label in labels]
        rows = next(  # matplotlib fills one column after another
            rows
            for rows in range(1, len(keys) + 1)
            if rows == len(keys)
            or sum(map(max, np.array_split(widths, math.ceil(len(keys) / rows)))) <= room
        )
        columns = math.ceil(len(keys) / rows)
        handles = [Line2D([], [], **look) for _, look in keys]
        legend = self._figure.legend(
            handles, labels, loc="lower center", ncols=columns, borderaxespad=0.1
        )
        return float(legend.get_window_extent().height / self._figure.dpi) + _PAD
