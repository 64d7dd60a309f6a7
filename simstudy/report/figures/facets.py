"""Arrange factors as panels, so that a column means the same in every row."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from simstudy.design import ESTIMAND, Condition
from simstudy.report.figures.subject import METHOD, Subject, key_of, selection_note, spread

_USUAL_COLUMNS = 4
_LONGEST_TITLE = 26  # characters
_MOST_COLUMNS = 8  # levels of one factor


class Facets(NamedTuple):
    """Facets say which levels each panel of a block shows, and where it stands in the grid."""

    factors: list[str]
    panels: list[Condition | None]  # row by row, with None where the design has no such panel
    columns: int
    note: str  # says what is left out

    def within(self, most_columns: int) -> "Facets":
        """Rewrap the panels in rows of at most `most_columns`.

        A row that is too long breaks into equal parts if it can, and otherwise rows run on into
        each other.
        """
        columns = math.ceil(self.columns / math.ceil(self.columns / most_columns))
        gaps = [None] * (-len(self.panels) % columns)
        return self._replace(panels=[*self.panels, *gaps], columns=columns)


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
            facets.columns <= _USUAL_COLUMNS,
        ),
    )


def _arranged(subject: Subject, factors: list[str], most_rows: int) -> Facets:
    """Arrange the factors in a grid, with the first across.

    A factor for which there is no room is held at one level.
    """
    everything = subject.combinations(factors)
    if len(factors) < 2 or not subject.is_crossed(factors):
        shown = spread(
            everything, max(_USUAL_COLUMNS * most_rows, _MOST_COLUMNS * (factors == [METHOD]))
        )
        note = selection_note(len(shown), len(everything), "panels")
        return Facets(factors, [*shown], len(shown), note).within(_USUAL_COLUMNS)

    def combinations(names: list[str]) -> list[Condition]:
        found = {
            subject.rank(one, names): {name: one[name] for name in names} for one in everything
        }
        return [found[rank] for rank in sorted(found)]

    across, down, held = factors[:1], list[str](), {}
    for name in factors[1:]:
        if name in subject.panels or len(combinations([*down, name])) <= most_rows:
            down.append(name)
        elif len(combinations([*across, name])) <= _USUAL_COLUMNS:
            across.append(name)
        else:
            held[name] = everything[0][name]
            everything = [one for one in everything if key_of(one, held) == key_of(held, held)]
    columns, rows = combinations(across), combinations(down)
    shown_columns, shown_rows = spread(columns, _MOST_COLUMNS), spread(rows, most_rows)
    occur = {key_of(one, factors) for one in everything}
    grid = [column | row | held for row in shown_rows for column in shown_columns]
    note = selection_note(len(shown_columns), len(columns), "columns")
    note += selection_note(len(shown_rows), len(rows), "rows")
    note += f" Shown are only the conditions with {subject.name(held)}." if held else ""
    panels = [one if key_of(one, factors) in occur else None for one in grid]
    return Facets(factors, panels, len(shown_columns), note)


def titles_of(subject: Subject, facets: Facets) -> list[list[str]]:
    """Return each panel's title, in a part for each factor that differs between the panels."""
    panels = [one for one in facets.panels if one is not None]
    differ = [name for name in facets.factors if len({key_of(one, [name]) for one in panels}) > 1]

    def part(name: str, levels: Condition) -> str:
        """Write a factor's level, without the factor's name if that is long and not needed."""
        longest = max(len(subject.name({name: one[name]})) for one in panels)
        is_bare = longest > _LONGEST_TITLE and not subject.numbers(name, even_if_positions=True)
        return subject.word(levels[name]) if is_bare else subject.name({name: levels[name]})

    return [[part(name, one) for name in differ] if one else [] for one in facets.panels]
