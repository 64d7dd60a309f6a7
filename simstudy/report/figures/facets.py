"""Arrange factors as panels, so that a column means the same in every row."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from simstudy.core.design import ESTIMAND, Condition
from simstudy.report.figures.plot_type import PlotType
from simstudy.report.figures.subject import METHOD, Subject, key_of
from simstudy.report.figures.thinning import selection_note, spread

_USUAL_COLUMNS = 4
_USUAL_ROWS = 4  # over all of a figure's blocks
_MOST_ROWS = 6  # likewise, if the entry names its panels
_LONGEST_TITLE = 26  # characters
_MOST_COLUMNS = 8  # levels of one factor
_MOST_PANELS = 100  # of a figure whose entry names them


class Facets(NamedTuple):
    """Facets say which levels each panel of a block shows, and where it stands in the grid."""

    across: list[str]  # the factors that differ within a row, and make the panels' titles
    down: list[str]  # those that make the rows' headings
    held: list[str]  # those for which there is no room
    rows: list[list[Condition | None]]  # with None where the design has no such panel
    note: str  # says what is left out

    @property
    def factors(self) -> list[str]:
        return [*self.across, *self.down, *self.held]

    @property
    def panels(self) -> list[Condition | None]:
        return [panel for row in self.rows for panel in row]

    @property
    def columns(self) -> int:
        return len(self.rows[0])

    def within(self, usual: int, most: int) -> "Facets":
        """Fit the rows to `usual` columns, or to as many as `most` if that keeps them whole.

        Rows that are too long change places with the columns, or else break into equal parts,
        whichever makes the shorter figure.
        """
        if self.columns <= (most if self.down else min(most, _USUAL_COLUMNS)):
            return self
        parts = math.ceil(self.columns / (usual if self.down else min(usual, _USUAL_COLUMNS)))
        if 1 < len(self.rows) <= most and self.columns < parts * len(self.rows):
            turned = [list(column) for column in zip(*self.rows, strict=True)]
            return self._replace(across=self.down, down=self.across, rows=turned)
        size = math.ceil(self.columns / parts)
        pieces = (row[at : at + size] for row in self.rows for at in range(0, len(row), size))
        return self._replace(rows=[piece + [None] * (size - len(piece)) for piece in pieces])


def facets_of(subject: Subject, inside: Sequence[str]) -> Facets:
    """Make panels of the factors that a plot does not show `inside` one panel.

    The entry's own `panels` come first. Otherwise the methods run across if they make panels, or
    else the factor that lets most panels be shown.
    """
    free = [
        name
        for name in (METHOD, *subject.varying)
        if name not in inside and len(subject.levels[name]) > 1
    ]
    chosen = [name for name in subject.panels if name not in inside]
    free.sort(key=lambda name: name not in (METHOD, ESTIMAND))  # those two first
    factors = list(dict.fromkeys([*chosen, *free]))
    if chosen:
        return _arranged(subject, factors, max(2, _MOST_ROWS // len(subject.blocks)))
    orders = [factors]
    if METHOD not in free:  # try each of the other factors across, too
        orders += [factors[start:] + factors[:start] for start in range(1, len(factors))]
    most_rows = max(1, _USUAL_ROWS // len(subject.blocks))
    return max((_arranged(subject, order, most_rows) for order in orders), key=_merit)


def _merit(facets: Facets) -> tuple[int, bool]:
    """Prefer the facets that show most panels, and then those whose rows need not be broken."""
    shown = sum(panel is not None for panel in facets.panels)
    return shown, facets.columns <= _USUAL_COLUMNS or not facets.down


def _arranged(subject: Subject, factors: list[str], most_rows: int) -> Facets:
    """Arrange the factors in a grid, with the first across.

    A factor for which there is no room is held at one level.
    """
    everything = subject.combinations(factors)
    if len(factors) < 2 or subject.share_crossed(factors) <= 0.5:  # a grid would be half empty
        most = _USUAL_COLUMNS * most_rows
        if factors == [METHOD]:
            most = max(most, _MOST_COLUMNS)
        shown = everything if _keeps_all(subject, everything) else spread(everything, most)
        note = selection_note(len(shown), len(everything), "panels")
        return Facets(factors, [], [], [[*shown]], note)

    across = factors[:1]
    down: list[str] = []
    held = {}
    for name in factors[1:]:
        n_rows = len(subject.distinct(everything, [*down, name]))
        if name in (METHOD, *subject.panels) or n_rows <= most_rows:
            down.append(name)
        elif len(subject.distinct(everything, [*across, name])) <= _USUAL_COLUMNS:
            across.append(name)
        else:
            held[name] = everything[0][name]
            kept = key_of(everything[0], held)
            everything = [panel for panel in everything if key_of(panel, held) == kept]
    columns, rows = subject.distinct(everything, across), subject.distinct(everything, down)
    shown_columns, shown_rows = columns, rows
    if not _keeps_all(subject, everything):
        shown_columns = spread(columns, _MOST_COLUMNS)
        shown_rows = spread(rows, max(most_rows, _MOST_COLUMNS) if down == [METHOD] else most_rows)
    occur = {key_of(panel, factors) for panel in everything}
    grid = [[column | row | held for column in shown_columns] for row in shown_rows]
    note = selection_note(len(shown_columns), len(columns), "columns")
    note += selection_note(len(shown_rows), len(rows), "rows")
    note += f" Shown are only the conditions with {subject.name(held)}." if held else ""
    panels = [[panel if key_of(panel, factors) in occur else None for panel in row] for row in grid]
    return Facets(across, down, list(held), panels, note)


def _keeps_all(subject: Subject, panels: list[Condition]) -> bool:
    """Whether the figure grows to hold all these panels, as it does if the entry names them."""
    return bool(subject.panels) and len(panels) * len(subject.blocks) <= _MOST_PANELS


def titles_of(kind: PlotType, facets: Facets, factors: list[str]) -> list[list[str]]:
    """Name each panel's levels of these factors, in a part for each that differs between panels."""
    subject, panels = kind.subject, [panel for panel in facets.panels if panel is not None]
    differ = [name for name in factors if len({key_of(panel, [name]) for panel in panels}) > 1]

    def part(name: str, levels: Condition) -> str:
        """Write a factor's level, without the factor's name if that is long and not needed."""
        if name == METHOD and name in facets.across:  # a heading has room for the whole name
            return kind.name_of(name, levels[name])
        longest = max(len(subject.name({name: panel[name]})) for panel in panels)
        is_bare = longest > _LONGEST_TITLE and not subject.numbers(name, even_if_positions=True)
        return subject.word(levels[name], name) if is_bare else subject.name({name: levels[name]})

    return [[part(name, panel) for name in differ] if panel else [] for panel in facets.panels]
