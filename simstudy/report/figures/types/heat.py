"""Draw heat maps."""

import math
from dataclasses import replace

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize

from simstudy.core import digits
from simstudy.report.figures.lettering import NORMAL, SMALL, fitted, height_of, width_of
from simstudy.report.figures.plot_type import Panel, PlotType
from simstudy.report.figures.scales import Scale, number_text, ticks_of
from simstudy.report.figures.subject import METHOD, Block, Subject

_IN_CELLS = 6.0  # the type size, in points
_BRIGHTNESS = [0.3, 0.59, 0.11]  # of red, green and blue, to the eye
_MOST_SHAPES = 2000  # cells in a PDF, past which they are one image


class Heat(PlotType):
    """This plot shows a measure over two factors, in colours centred on any nominal value.

    Both sides of the centre are dark in greyscale, so each cell has its value written in. If there
    is no room for that, a dot marks those below the centre.
    """

    suffix, value_axis = "heat", "colour"

    def __init__(self, subject: Subject) -> None:
        super().__init__(replace(subject, blocks=subject.blocks[:1]))
        block, plot = subject.blocks[0], subject.plot
        y = plot.y if plot.y in subject.levels else None
        free = [
            name
            for name in (*subject.varying, METHOD)
            if name not in (subject.x, y, *subject.panels)
        ]
        self.x_factor = subject.x or free.pop(0)
        self.y_factor = y or free[0]
        self.inside = [self.x_factor, self.y_factor]
        centres = [at * block.scale for at in plot.reference] or [line.at for line in block.lines]
        self.centre = float(np.mean(centres)) if centres else None
        values = block.limits(block.values)[0]
        low, high = [at * block.scale for at in plot.limits] or (values.min(), values.max())
        if self.centre is not None:
            reach = max(high - self.centre, self.centre - low) or 1
            low, high = self.centre - reach, self.centre + reach
        self.is_log = block.is_log and self.centre is None and low > 0
        self.span = high - low or 1
        self.norm = (LogNorm if self.is_log else Normalize)(low, low + self.span)
        palette = colormaps["YlGnBu" if self.centre is None else "RdBu"]
        self.colours = ScalarMappable(self.norm, palette)

    @classmethod
    def obstacle(cls, subject: Subject) -> str:
        available = set(subject.levels) - set(subject.panels)
        axes = {*subject.varying, METHOD, subject.x, subject.plot.y} & available
        return "" if len(axes) > 1 else "two factors, or a factor and the methods"

    def draw(self, panel: Panel) -> None:
        grid = self._grid(panel)
        edges = (np.arange(size + 1) - 0.5 for size in reversed(grid.shape))
        panel.axes.pcolormesh(
            *edges,
            grid,
            norm=self.norm,
            cmap=self.colours.cmap,
            rasterized=grid.size > _MOST_SHAPES,
        )
        panel.axes.tick_params(length=0)

    def write_in(self, panel: Panel, width: float, height: float) -> None:
        grid = self._grid(panel)
        texts = {at: self._text(value) for at, value in np.ndenumerate(grid) if np.isfinite(value)}
        has_room = height / len(grid) >= height_of("0", _IN_CELLS) and all(
            width_of(text, _IN_CELLS) + 0.02 <= width / grid.shape[1] for text in texts.values()
        )
        if has_room:
            for (row, column), text in texts.items():
                background = self.colours.cmap(self.norm(grid[row, column]))[:3]
                ink = "white" if np.dot(background, _BRIGHTNESS) < 0.5 else "black"
                panel.axes.text(
                    column, row, text, ha="center", va="center", fontsize=_IN_CELLS, color=ink
                )
        elif self.centre is not None:
            rows, columns = np.nonzero(grid < self.centre)
            size = min(3.0, 30 * width / grid.shape[1], 30 * height / len(grid))
            panel.axes.plot(
                columns,
                rows,
                "o",
                markersize=size,
                markerfacecolor="white",
                markeredgecolor="black",
                markeredgewidth=0.4,
            )

    def foot_height(self, width: float) -> float:
        return 0.62

    def draw_foot(self, axes: Axes, width: float) -> None:
        """Draw the key to the colours."""
        axes.set(xticks=[], yticks=[])
        axes.set_axis_off()
        length, block = min(width, 3.0), self.subject.blocks[0]
        bar = axes.inset_axes((0.5 - length / width / 2, 0.7, length / width, 0.14))
        axes.figure.colorbar(self.colours, bar, orientation="horizontal")
        if self.centre is not None and not self.subject.plot.limits:  # only the colours that occur
            values = [*block.limits(block.values)[0], self.centre]
            bar.set_xlim(min(values), max(values) if max(values) > min(values) else None)
        ticks = ticks_of(bar.xaxis, Scale(is_log=self.is_log), length)
        bar.set_xticks(ticks.at, ticks.texts, fontsize=SMALL)
        bar.minorticks_off()
        bar.set_xlabel(fitted(block.label, width, NORMAL, 1))
        if self.centre is not None:
            bar.axvline(self.centre, color="black", linewidth=0.8)

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        word, levels = self.subject.word, self.subject.levels
        x, y = (Scale(word(name), self.names_of(name)) for name in self.inside)
        if self.subject.numbers(self.y_factor):  # numbers run upwards, although names run down
            y = replace(y, limits=(-0.5, len(levels[self.y_factor]) - 0.5))
        return x, y

    def caption(self) -> str:
        x, y = map(self.subject.display.labels.quoted, self.inside)
        caption = f"{self.subject.measures} by {x} and {y}."
        if self.centre is None:
            return caption
        return (
            f"{caption} White is {number_text(self.centre)}. "
            "Where there is no room for values, a dot marks those below that."
        )

    def _grid(self, panel: Panel) -> np.ndarray:
        factors = [self.y_factor, self.x_factor]
        grid = np.full([len(self.subject.levels[name]) for name in factors], np.nan)
        for measured in panel.values:
            grid[self.subject.rank(measured.place, factors)] = (
                panel.block.scale * measured.estimate.value
            )
        return grid

    def _text(self, value: float) -> str:
        """Write a cell's value, with the decimals that give the colours' range two digits."""
        decimals = max(0, 1 - math.floor(math.log10(self.span)))
        text = digits.short(value, 2) if self.is_log else digits.rounded(value, decimals)
        return digits.with_minus(text)
