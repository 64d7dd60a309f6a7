"""Place a figure's panels, ticks, labels and legend.

The layout is in inches, so that text keeps its size in points. matplotlib's own layout engine
neither wraps text nor drops ticks, and it draws each figure twice.

The texts beside the panels are fitted first, and the panels share the width that is left. The texts
above and below are fitted to that width. The figure's height is then the sum of its parts, unless
that exceeds a page or a height was asked for, in which case the panels' height gives way.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simstudy.report.figures.lettering import (
    NORMAL,
    POINTS_PER_INCH,
    SMALL,
    fitted,
    height_of,
    width_of,
)
from simstudy.report.figures.plot_type import Look, Panel, PlotType
from simstudy.report.figures.scales import OVERHANG, Scale, Ticks, ticks_of

_EDGE = 0.04  # inches around the figure
_PAD = 0.05  # between texts
_TICK = 0.09  # a tick and its gap
GAP = 2 * OVERHANG + 0.04  # between panels
_PAGE_HEIGHT = 9.5
_LEAST_WIDTH, _LEAST_HEIGHT = 0.2, 0.55  # of a panel
_LEAST_BELOW = 0.06  # under a row of panels, for its tick marks
_LEGEND_KEY = 0.6  # the width of a key and the space around it
_WIDEST_IN_LEGEND = 3.5  # a key with its label
_ROW_GAP = 0.07  # above each row of panels
_TITLE_SIZE = 1.15  # of the figure's title, relative to other text

# A panel's usual height follows the number of rows, but a narrow panel is lower.
_HEIGHT_BY_ROWS, _HEIGHT_IN_MORE_ROWS = {1: 2.6, 2: 1.7, 3: 1.3}, 1.1
_ASPECT, _NARROW_HEIGHT = 0.8, 0.95  # its height over its width, and the least that this leads to
_ROUGH_Y_AXIS = 0.6  # the width beside the panels, before any text is fitted
_TALLEST_FOR_NAMES = 3.0  # to which a panel grows to give each name beside it a line
_LEAST_LIST, _LEAST_ROW = 0.8, 0.12  # of a panel that is a list of rows, and of a squeezed row
_SQUEEZED_ROW = 0.6  # of a row's usual height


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
        ticks = self.y_ticks.width + _TICK if self.shows_y else 0.0
        return ticks + _padded(self.y_label)

    @property
    def above(self) -> float:
        return _padded(self.title)

    @property
    def below(self) -> float:
        ticks = self.x_ticks.height + _TICK if self.shows_x else 0.0
        return ticks + _padded(self.x_label)


def room_for_names(width: float) -> float:
    """Return the width that the names beside a vertical axis may take in a figure."""
    return min(0.3 * width, 2.0)


def _padded(text: str) -> float:
    return height_of(text, NORMAL) + _PAD if text else 0.0


def _title_text(parts: list[str], room: float) -> str:
    """Fit a panel's title on one line, or else start a line for each part so that none is cut."""
    whole = fitted(", ".join(filter(None, parts)), room, NORMAL)
    if "\n" not in whole:
        return whole
    return "\n".join(fitted(part, room, NORMAL, 4) for part in parts if part)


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
        self._title = fitted(kind.subject.plot.title, self._width - 2 * _EDGE, NORMAL * _TITLE_SIZE)
        self._legend_height = self._add_legend(legend)
        # A label that all panels have is written once, along the whole figure.
        x_labels = {slot.x.label for slot in slots.values()}
        y_labels = {slot.y.label for slot in slots.values()}
        self._whole_x = x_labels.pop() if len(x_labels) == 1 and columns > 1 else ""
        self._whole_y = y_labels.pop() if len(y_labels) == 1 and self._rows > 1 else ""

    def arrange(self) -> str:
        """Lay the figure out, at the height asked for, or else within a page.

        Return a sentence for the caption if it had to be taller than that.
        """
        size = self._kind.subject.plot.size
        is_asked = len(size) > 1  # it may give only a width
        most = size[1] if is_asked else _PAGE_HEIGHT
        height, least = self._usual_heights()
        around = self._fit_texts(height)
        if is_asked or around + self._rows * height > most:
            for _ in range(2):  # ticks and labels follow the height, and change it
                around = self._fit_texts(max(least, (most - around) / self._rows))
            height = max(least, (most - around) / self._rows)
        total = around + self._rows * height
        is_taller = total > most + 0.005
        self._figure.set_figheight(most if is_asked and not is_taller else total)
        self._place(height)
        is_worth_saying = is_taller and size
        return f" To be legible, the figure is {total:.1f} inches tall." if is_worth_saying else ""

    def _usual_heights(self) -> tuple[float, float]:
        """Return a panel's height if the entry gives none, and the least that it may have."""
        kind = self._kind
        for_rows = _HEIGHT_BY_ROWS.get(self._rows, _HEIGHT_IN_MORE_ROWS)
        rough_width = (self._width - _ROUGH_Y_AXIS) / self._columns
        usual = min(for_rows, max(_NARROW_HEIGHT, _ASPECT * rough_width))
        names = next(iter(self._slots.values())).y.names  # which need a line each
        if not names:
            return usual, _LEAST_HEIGHT
        tallest = max(height_of(fitted(name, self._names_room, SMALL), SMALL) for name in names)
        if not kind.row_height:
            return max(usual, min(_TALLEST_FOR_NAMES, len(names) * tallest)), _LEAST_HEIGHT
        least = len(names) * max(_LEAST_ROW, _SQUEEZED_ROW * kind.row_height)
        return max(_LEAST_LIST, len(names) * max(kind.row_height, tallest + _PAD)), least

    def _fit_texts(self, height: float) -> float:
        """Fit every text to panels of that height. Return the height of all that is not a panel."""
        self._fit_beside(height)
        self._fit_above_and_below(self._panel_width)
        ends = (
            _TITLE_SIZE * _padded(self._title)
            + _padded(self._x_label)
            + self._kind.foot_height(self._panel_width)
            + self._legend_height
        )
        return sum(self._aboves) + sum(self._belows) + ends + 2 * _EDGE

    def _fit_beside(self, height: float) -> None:
        """Fit the y axes' texts, and give the panels the width that is left."""
        for at, slot in self._slots.items():
            texts = self._texts[at]
            texts.y_ticks = ticks_of(slot.panel.axes.yaxis, slot.y, height, self._names_room)
            left = self._slots.get(at - 1) if at % self._columns else None
            is_as_left = left is not None and left.y == slot.y
            texts.shows_y = not (is_as_left and slot.shares_y)
            label = "" if is_as_left or self._whole_y else slot.y.label
            texts.y_label = fitted(label, height + 2 * _PAD, NORMAL, 4)
        self._y_label = fitted(self._whole_y, self._rows * height, NORMAL)
        self._lefts = [
            self._most(range(column, self._rows * self._columns, self._columns), "left")
            for column in range(self._columns)
        ]
        gaps = GAP * (self._columns - 0.5)  # with half a gap after the last column
        taken = _EDGE + _padded(self._y_label) + sum(self._lefts) + gaps + _EDGE
        self._panel_width = max(_LEAST_WIDTH, (self._width - taken) / self._columns)

    def _fit_above_and_below(self, width: float) -> None:
        """Fit the x axes' texts, the titles and the rows' headings to panels of that width."""
        for at, slot in self._slots.items():
            texts = self._texts[at]
            texts.x_ticks = ticks_of(slot.panel.axes.xaxis, slot.x, width)
            under = self._slots.get(at + self._columns)
            is_as_under = under is not None and under.x == slot.x
            texts.shows_x = not (is_as_under and slot.shares_x)
            label = "" if is_as_under or self._whole_x else slot.x.label
            texts.x_label = fitted(label, width + OVERHANG, NORMAL, 4)
            is_titled = self._title_above(at) != slot.title
            texts.title = _title_text(slot.title, width + OVERHANG / 2) if is_titled else ""
        self._x_label = fitted(self._whole_x, self._columns * width, NORMAL)
        rows = [range(row * self._columns, (row + 1) * self._columns) for row in range(self._rows)]
        self._headings = self._row_headings(rows, self._width - self._lefts[0] - 0.3)
        self._aboves = [
            self._most(row, "above") + _padded(heading) + _ROW_GAP
            for row, heading in zip(rows, self._headings, strict=True)
        ]
        self._belows = [max(self._most(row, "below"), _LEAST_BELOW) for row in rows]

    def _title_above(self, at: int) -> list[str]:
        """Return the title of the nearest panel above, since one title serves a whole column."""
        above = range(at - self._columns, -1, -self._columns)
        return next((self._slots[other].title for other in above if other in self._slots), [])

    def _row_headings(self, rows: list[range], room: float) -> list[str]:
        """Return each row's heading, or "" where a row goes on from the one above."""
        headings, last = [], ""
        for row in rows:
            heading = next((self._slots[at].heading for at in row if at in self._slots), last)
            headings.append(fitted(heading, room, NORMAL, 2) if heading != last else "")
            last = heading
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
            _EDGE + _padded(self._y_label) + sum(self._lefts[: n + 1]) + n * (width + GAP)
            for n in range(self._columns)
        ]
        top = down - _EDGE - _TITLE_SIZE * _padded(self._title)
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
            slot.panel.axes.set_title(
                self._texts[at].title, pad=POINTS_PER_INCH * (_PAD + title_lift) + 1
            )
            self._write_around(slot, self._texts[at], self._lefts[column] / width, height)
            self._kind.write_in(slot.panel, width, height)
        self._write_ends(lefts, bottoms, height)

    def _write_ends(self, lefts: list[float], bottoms: list[float], height: float) -> None:
        """Write what serves all the panels: the title, the shared labels and any key."""
        figure, width = self._figure, self._panel_width
        across, down = figure.get_size_inches()
        end = bottoms[-1] - self._belows[-1] - _padded(self._x_label)
        if self._title:
            figure.suptitle(self._title, y=1 - _EDGE / down, fontsize=NORMAL * _TITLE_SIZE)
        if self._y_label:
            middle = (bottoms[0] + height + bottoms[-1]) / 2
            figure.supylabel(self._y_label, x=_EDGE / across, y=middle / down)
        if self._x_label:
            middle = (lefts[0] + lefts[-1] + width) / 2
            figure.supxlabel(self._x_label, x=middle / across, y=end / down)
        if tall := self._kind.foot_height(width):
            if not self._kind.is_stacked:  # one key serves all the columns
                lefts, width = lefts[:1], lefts[-1] + width - lefts[0]
            for left in lefts:
                place = left / across, (end - tall) / down, width / across, tall / down
                self._kind.draw_foot(figure.add_axes(place), width)

    def _write_around(self, slot: Slot, texts: _Texts, left: float, height: float) -> None:
        """Write a panel's ticks and labels. `left` is the room there, as a share of its width."""
        axes = slot.panel.axes
        axes.set_xticks(
            texts.x_ticks.at,
            texts.x_ticks.texts,
            rotation=90 if texts.x_ticks.on_end else 0,
            multialignment="right" if texts.x_ticks.on_end else "center",
        )
        axes.set_yticks(texts.y_ticks.at, texts.y_ticks.texts)
        axes.minorticks_off()
        axes.tick_params(labelbottom=texts.shows_x, labelleft=texts.shows_y)
        axes.set_xlabel(texts.x_label, va="bottom")
        axes.set_ylabel(texts.y_label, va="top")
        axes.xaxis.set_label_coords(0.5, -texts.below / height)
        axes.yaxis.set_label_coords(-left, 0.5)
        if self._kind.value_axis in ("x", "y"):
            getattr(axes, f"{self._kind.value_axis}axis").grid(True)

    def _add_legend(self, keys: list[tuple[str, Look]]) -> float:
        """Put the legend under the plot, in as many columns as fit. Return its height."""
        if not keys:
            return 0.0
        room = self._width - 2 * _EDGE
        labels = [
            fitted(label, min(room, _WIDEST_IN_LEGEND) - _LEGEND_KEY, NORMAL, 3)
            for label, _ in keys
        ]
        widths = [width_of(label, NORMAL) + _LEGEND_KEY for label in labels]
        for rows in range(1, len(keys) + 1):
            columns = math.ceil(len(keys) / rows)
            # matplotlib fills one column after another.
            if sum(map(max, np.array_split(widths, columns))) <= room:
                break
        handles = [Line2D([], [], **look) for _, look in keys]
        legend = self._figure.legend(
            handles, labels, loc="lower center", ncols=columns, borderaxespad=0.1
        )
        return float(legend.get_window_extent().height / self._figure.dpi) + _PAD
