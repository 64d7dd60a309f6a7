"""Lay out labelled cells in rows and columns, for both a report's tables and DataFrames."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

Place = tuple[int, ...]  # a position among the levels of each dimension


class Margin(NamedTuple):
    """A margin labels a table's rows or its columns.

    Each of `labels` has a text for each of `titles`.
    """

    dimensions: list[str]
    titles: list[str | None]
    labels: list[list[str]]

    def as_index(self) -> "pd.Index":
        import pandas as pd

        levels = list(map(list, zip(*self.labels, strict=True)))
        if len(levels) > 1:
            return pd.MultiIndex.from_arrays(levels, names=self.titles)
        return pd.Index(levels[0], name=self.titles[0]) if levels else pd.Index([""])


class Pivot(NamedTuple):
    """A pivot holds a table's cells, row by row, with the labels of its rows and columns."""

    rows: Margin
    columns: Margin
    body: list[list[Any]]

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.body, self.rows.as_index(), self.columns.as_index())


def widened(
    cells: Mapping[tuple[Place, Place], Any], blank: object
) -> tuple[Sequence[Place], Sequence[Place], list[list[Any]]]:
    """Turn cells keyed by row and column into a grid, with `blank` in the gaps.

    Return the rows and the columns that occur, in order, and the cells by row.
    """
    rows, columns = (sorted(set(places)) for places in zip(*cells, strict=True))
    return rows, columns, [[cells.get((row, column), blank) for column in columns] for row in rows]
