"""Arrange factors as panels, so that a column means the same in every row."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from simstudy.analysis.estimator import Measured
from simstudy.core.design import ESTIMAND, Condition
from simstudy.report.figures.plot_type import PlotType
from simstudy.report.figures.subject import METHOD, Subject, key_of, selection_note, spread

_USUAL_COLUMNS = 4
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
        return [one for row in self.rows for one in row]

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
    factors = list(
        dict.fromkeys([*chosen, *sorted(free, key=lambda name: name not in (METHOD, ESTIMAND))])
    )
    if chosen:
        return _arranged(subject, factors, max(2, 6 // len(subject.blocks)))
    orders = [factors[start:] + factors[:start] for start in range(max(1, len(factors)))]
    return max(
        (
            _arranged(subject, order, max(1, 4 // len(subject.blocks)))
            for order in orders[: 1 if METHOD in free else None]
        ),
        key=lambda facets: (
            sum(one is not None for one in facets.panels),
            facets.columns <= _USUAL_COLUMNS or not facets.down,
        ),
    )


def _arranged(subject: Subject, factors: list[str], most_rows: int) -> Facets:
    """Arrange the factors in a grid, with the first across.

    A factor for which there is no room is held at one level.
    """
    everything = subject.combinations(factors)
    if len(factors) < 2 or subject.share_crossed(factors) <= 0.5:
        most = max(_USUAL_COLUMNS * most_rows, _MOST_COLUMNS * (factors == [METHOD]))
        shown = everything if _keeps_all(subject, everything) else spread(everything, most)
        note = selection_note(len(shown), len(everything), "panels")
        return Facets(factors, [], [], [[*shown]], note)

    def combinations(names: list[str]) -> list[Condition]:
        found = {
            subject.rank(one, names): {name: one[name] for name in names} for one in everything
        }
        return [found[rank] for rank in sorted(found)]

    across, down, held = factors[:1], list[str](), {}
    for name in factors[1:]:
        if name in (METHOD, *subject.panels) or len(combinations([*down, name])) <= most_rows:
            down.append(name)
        elif len(combinations([*across, name])) <= _USUAL_COLUMNS:
            across.append(name)
        else:
            held[name] = everything[0][name]
            everything = [one for one in everything if key_of(one, held) == key_of(held, held)]
    columns, rows = combinations(across), combinations(down)
    shown_columns, shown_rows = columns, rows
    if not _keeps_all(subject, everything):
        shown_columns = spread(columns, _MOST_COLUMNS)
        shown_rows = spread(rows, max(most_rows, _MOST_COLUMNS * (down == [METHOD])))
    occur = {key_of(one, factors) for one in everything}
    grid = [[column | row | held for column in shown_columns] for row in shown_rows]
    note = selection_note(len(shown_columns), len(columns), "columns")
    note += selection_note(len(shown_rows), len(rows), "rows")
    note += f" Shown are only the conditions with {subject.name(held)}." if held else ""
    panels = [[one if key_of(one, factors) in occur else None for one in row] for row in grid]
    return Facets(across, down, list(held), panels, note)


def _keeps_all(subject: Subject, panels: list[Condition]) -> bool:
    """Whether the figure grows to hold all these panels, as it does if the entry names them."""
    return bool(subject.panels) and len(panels) * len(subject.blocks) <= _MOST_PANELS


def panels_lacking(subject: Subject, drawn: list[Measured]) -> list[str]:
    """Describe each panel that the entry's `plot` names and that has none of the values drawn."""
    display, plot = subject.display, subject.plot
    named = [name for name in plot.panels or [] if name not in (plot.x, plot.y)]

    def panel_of(value: Measured) -> str:
        place = value.place | {"measure": display.measures[value.measure].title}
        return display.labels.of_levels({name: place[name] for name in named if name in place})

    if not named:
        return []
    wanted = [panel_of(value) for name in display.main for value in display.values(name)]
    shown = set(map(panel_of, drawn))
    return [panel for panel in dict.fromkeys(wanted) if panel and panel not in shown]


def titles_of(kind: PlotType, facets: Facets, factors: list[str]) -> list[list[str]]:
    """Name each panel's levels of these factors, in a part for each that differs between panels."""
    subject, panels = kind.subject, [one for one in facets.panels if one is not None]
    differ = [name for name in factors if len({key_of(one, [name]) for one in panels}) > 1]

    def part(name: str, levels: Condition) -> str:
        """Write a factor's level, without the factor's name if that is long and not needed."""
        if name == METHOD and name in facets.across:  # a heading has room for the whole name
            return kind.name_of(name, levels[name])
        longest = max(len(subject.name({name: one[name]})) for one in panels)
        is_bare = longest > _LONGEST_TITLE and not subject.numbers(name, even_if_positions=True)
        return subject.word(levels[name], name) if is_bare else subject.name({name: levels[name]})

    return [[part(name, one) for name in differ] if one else [] for one in facets.panels]
