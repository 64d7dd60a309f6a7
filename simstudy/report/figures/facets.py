"""Arrange factors as panels, so that a column means the same in every row."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from simstudy.design import Condition
from simstudy.report.figures.layout import METHOD, Layout, key_of, selection_note, spread


class Facets(NamedTuple):
    factors: list[str]
    rows: list[list[Condition | None]]  # None where the design has no such panel
    note: str  # says what is left out

    @property
    def panels(self) -> list[Condition | None]:
        return [levels for row in self.rows for levels in row]


def facets_of(layout: Layout, free: Sequence[str], most_rows: int) -> Facets:
    """The entry's own `panels` come first. Else the factor that lets most be shown runs across."""
    factors = list(dict.fromkeys([*layout.panels, *sorted(free, key=lambda n: n != "estimand")]))
    if layout.panels:
        return _arranged(layout, factors, max(2, 6 // len(layout.measures)))
    orders = [factors[start:] + factors[:start] for start in range(max(1, len(factors)))]
    return max(
        (_arranged(layout, order, most_rows) for order in orders),
        key=lambda facets: sum(one is not None for one in facets.panels),
    )


def _arranged(layout: Layout, factors: list[str], most_rows: int) -> Facets:
    """A factor that finds no room is held at one level."""
    places = [{**levels, METHOD: label} for levels in layout.conditions for label in layout.methods]

    def combinations(names: list[str]) -> list[Condition]:
        found = {key_of(one, names): {name: one[name] for name in names} for one in places}
        return sorted(found.values(), key=lambda one: layout.rank(one, names))

    if len(factors) < 2 or not layout.is_crossed(factors):
        everything = combinations(factors)
        shown = spread(everything, 4 * most_rows)
        most_columns = 3 if max(len(layout.name(one)) for one in shown) > 40 else 4
        width = math.ceil(len(shown) / math.ceil(len(shown) / most_columns))
        padded = [*shown, *[None] * (-len(shown) % width)]
        rows = [padded[start : start + width] for start in range(0, len(padded), width)]
        return Facets(factors, rows, selection_note(len(shown), len(everything), "panels"))
    across, down, held = factors[:1], list[str](), {}
    for name in factors[1:]:
        if name in layout.panels or len(combinations([*down, name])) <= most_rows:
            down.append(name)
        elif len(combinations([*across, name])) <= 4:
            across.append(name)
        else:
            held[name] = places[0][name]
            places = [one for one in places if key_of(one, held) == key_of(held, held)]
    columns, lines = combinations(across), combinations(down)
    occur = {key_of(one, factors) for one in places}
    grid = [
        [column | line | held for column in spread(columns, 6)] for line in spread(lines, most_rows)
    ]
    note = selection_note(len(grid[0]), len(columns), "columns")
    note += selection_note(len(grid), len(lines), "rows")
    note += f" Shown are only the conditions with {layout.name(held)}." if held else ""
    return Facets(
        factors,
        [[one if key_of(one, factors) in occur else None for one in row] for row in grid],
        note,
    )


def titles_of(layout: Layout, facets: Facets) -> list[str | None]:
    """What all panels have in common is left to the caption."""
    panels = [one for one in facets.panels if one is not None]
    differ = [name for name in facets.factors if len({key_of(one, [name]) for one in panels}) > 1]
    return [
        None if one is None else layout.name({name: one[name] for name in differ})
        for one in facets.panels
    ]
