"""Define what a type of plot must do: draw inside a panel, and describe its axes and caption."""

from collections.abc import Iterator
from functools import cached_property
from string import ascii_uppercase
from typing import Any, ClassVar, NamedTuple

from matplotlib.axes import Axes

from simstudy.analysis.estimator import Measured
from simstudy.core.rows import Rows
from simstudy.report.figures.scales import Scale
from simstudy.report.figures.subject import METHOD, Block, Subject
from simstudy.stats.estimate import Floats, finite

Look = dict[str, Any]  # a line's or a marker's properties, as matplotlib takes them
LEAST_WIDTH = 1.15  # inches, of a panel
GREY = "#555555"
THIN: Look = {"color": GREY, "linewidth": 0.7, "zorder": 1}
TRUTH: Look = {"color": "#000000", "linewidth": 1.0, "linestyle": (0, (3, 1.5)), "zorder": 4}
_LONGEST_UNDER, _LONGEST_BESIDE = 14, 28  # characters of a method's name at a panel
HOLLOW: Look = {"markersize": 8, "markerfacecolor": "none", "markeredgewidth": 0.7}


class Panel(NamedTuple):
    """A panel is one pair of axes, with the estimates to draw in it."""

    axes: Axes
    block: Block
    values: list[Measured]

    def by_series(self, subject: Subject) -> dict[str, list[Measured]]:
        groups: dict[str, list[Measured]] = {}
        for measured in self.values:
            groups.setdefault(subject.series_of(measured), []).append(measured)
        return groups


class PlotType:
    """A type of plot draws the inside of each panel, and describes its axes and caption.

    A subclass needs `suffix`, `inside`, `draw`, `scales` and `caption`. The rest has defaults.
    """

    suffix: str  # of the figure's file
    # The factors, and perhaps `method`, that one panel shows. The others make panels.
    inside: list[str]
    x_factor = y_factor = ""  # a factor whose levels are written along that axis as names
    value_axis = "y"  # the axis that the entry's `log`, `limits` and `reference` apply to
    least_width = LEAST_WIDTH
    row_height = 0.0  # the least, in inches, for each name on an upright axis
    is_stacked: ClassVar[bool] = False  # whether a few panels each take the whole width

    def __init__(self, subject: Subject) -> None:
        self.subject = subject

    @classmethod
    def obstacle(cls, subject: Subject) -> str:
        """Say what the type needs and these estimates lack, or return "" if it can be drawn."""
        return ""

    def draw(self, panel: Panel) -> None:
        raise NotImplementedError

    def scales(self, block: Block) -> tuple[Scale, Scale]:
        """Describe the x and y axes of a block, once its panels are drawn."""
        raise NotImplementedError

    def caption(self) -> str:
        raise NotImplementedError

    def legend(self, drawn: list[Measured]) -> Iterator[tuple[str, Look]]:
        """Yield the legend's labels and styles: by default, the series not named elsewhere."""
        subject = self.subject
        if self._is_named(subject.color):
            return
        present = set(map(subject.series_of, drawn))
        for label in subject.series:
            if label in present:
                name = subject.name({subject.color: label}) or subject.word(label, subject.color)
                yield name, self.look(label)

    def letter_keys(self) -> Iterator[tuple[str, Look]]:
        """Yield the legend's lines that spell out the methods' letters."""
        for label, letter in self._letters.items():
            yield f"{letter}: {self.subject.word(label, METHOD)}", {"linestyle": "none"}

    def name_of(self, factor: str, level: object) -> str:
        """Name a level on an axis or over a panel, where a long method has only a letter."""
        is_lettered = factor == METHOD and self._letters
        return self._letters[str(level)] if is_lettered else self.subject.word(level, factor)

    def names_of(self, factor: str) -> list[str]:
        return [self.name_of(factor, level) for level in self.subject.levels[factor]]

    @property
    def y_names(self) -> list[str]:
        return self.names_of(self.y_factor) if self.y_factor else []

    def _is_named(self, factor: str) -> bool:
        """Whether a factor's levels are named on an axis or in the panels' titles."""
        return factor in (self.x_factor, self.y_factor) or factor not in self.inside

    @cached_property
    def _letters(self) -> dict[str, str]:
        """The letters that stand for the methods, if their names would crowd the panels out."""
        methods = self.subject.methods
        longest = _LONGEST_UNDER if self.x_factor == METHOD else _LONGEST_BESIDE
        is_long = max(len(self.subject.word(label, METHOD)) for label in methods) > longest
        titles_once = len(self.subject.blocks) == 1 and {*self.subject.varying} <= {*self.inside}
        is_cramped = self._is_named(METHOD) and (METHOD in self.inside or not titles_once)
        if not (is_cramped and is_long and len(methods) > 2):
            return {}
        letters = [*ascii_uppercase, *(2 * letter for letter in ascii_uppercase)]  # A to Z, then AA
        return dict(zip(methods, letters, strict=False))

    def look(self, series: str) -> Look:
        return self.subject.look(series)

    def write_in(self, panel: Panel, width: float, height: float) -> None:
        """Add any text that must know the panel's size in inches."""

    def foot_height(self, width: float) -> float:
        """Return the inches that `draw_foot` needs under panels of that width."""
        return 0.0

    def draw_foot(self, axes: Axes, width: float) -> None:
        """Draw a key under a column of panels."""


class OfEstimates(PlotType):
    """This is the base of the types that show estimates with their Monte Carlo intervals."""

    def value_scale(self, block: Block) -> Scale:
        is_shared = block.is_share or METHOD not in self.inside
        return Scale(block.label, is_log=block.is_log, lines=block.lines, always_shared=is_shared)

    def legend(self, drawn: list[Measured]) -> Iterator[tuple[str, Look]]:
        yield from super().legend(drawn)
        if self.subject.shows_expected and any(measured.expected for measured in drawn):
            hollow = HOLLOW | {"marker": "o", "color": GREY, "linestyle": "none"}
            yield f"{self.subject.entry.expected_label} (hollow)", hollow


class OfReplicates(PlotType):
    """This is the base of the types that show single replicates.

    Their estimates serve only to say which cells there are.
    """

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject.of_replicates())
        self.has_truth = False  # until `draw` marks a true value

    def legend(self, drawn: list[Measured]) -> Iterator[tuple[str, Look]]:
        yield from super().legend(drawn)
        if self.has_truth:
            yield "Truth", TRUTH

    def rows(self, measured: Measured) -> Rows:
        return self.subject.display.estimates.view.cells[measured.condition, measured.method]

    def column(self, measured: Measured, key: str = "") -> Floats:
        """Return the finite values of a cell's output, or of what a key such as "truth" gives."""
        entry = self.subject.entry
        return finite(self.rows(measured).column(entry.column(key) if key else entry.output))[0]

    def truth(self, measured: Measured) -> float | None:
        """Return the cell's true value, if it has a single one."""
        values = self.column(measured, "truth")
        return float(values[0]) if values.size and values.min() == values.max() else None
