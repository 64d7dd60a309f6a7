"""Refuse results in which a factor that nobody named would be pooled.

If each method has 1,000 rows, and an unused column `n` splits them into 500 and 500, then `n` is
surely a factor. A column `converged` that splits them into 970 and 30, in no order, is an outcome.
A cell is the rows of one method and the named factors' levels, and a group is those of one cell
that have one level of the column in question.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError, listing, option
from simstudy.readers.groups import VARIED, Codes, codes_of, combined, holds_row_names, is_varied
from simstudy.readers.table import InputTable

_LEAST_FULL = 0.75  # the share of the groups that must be full, for a split to be even
_NEARLY_FULL = 0.8  # of the largest group, since failed replicates may have been dropped


class _Split(NamedTuple):
    """Records how many groups a column makes, and whether they look designed."""

    groups: int
    name: str
    is_planned: bool


def refuse_hidden(
    table: InputTable, cells: Codes, used: Collection[int], ignored: list[int], results: Any
) -> None:
    """Raise an error if an unused column looks like a factor of the design.

    A factor splits a cell's rows evenly or in blocks, which an outcome does only by chance. But
    blocks show nothing if the rows are sorted by one of the `results`, or by its size.
    """
    is_sorted = any(_is_sorted(values, cells) for values in (*results, *np.abs(results)))
    # A column that only repeats what an ignored one says splits none of these.
    pooled = combined([cells, *(codes_of(table, column) for column in ignored)])
    # Replicate numbers that start again split evenly too, but into many small groups. So the
    # message prefers the columns that split a cell of R rows into no more than √R.
    most_groups = math.sqrt(len(table) * (int(cells.max()) + 1))
    splits = []
    for column, name in enumerate(table.titles):
        levels = None if column in used else _levels_of(table, column)
        if levels is None or not (split := _split(name, pooled, levels, is_sorted)):
            continue
        if ignored and not split.is_planned:
            # Ignoring the replicates' numbers leaves single rows, among which no design could show.
            whole = _split(name, cells, levels, is_sorted)
            if whole and whole.groups <= most_groups:
                split = whole
        splits.append(split)
    splits.sort()
    if not (planned := [split for split in splits if split.is_planned]):
        return
    factors = [split for split in planned if split.groups <= most_groups] or splits[:1]
    names = listing([f'"{split.name}"' for split in factors])
    raise InputError(
        f"{table.path}: the rows seem to hold several scenarios or methods, told apart by "
        f"{names}. Name such a column with "
        f"{option('by')}, {option('method')} or {option('estimand')}, choose a level with "
        f"{option('where')}, or pool its levels with {option('ignore')}"
    )


def _levels_of(table: InputTable, column: int) -> Codes | None:
    """Code a column's levels, or give None if it has too many to be a factor."""
    is_unnamed = holds_row_names(table, column)
    if not is_unnamed and is_varied(table.columns[column]):
        return None
    levels = codes_of(table, column)
    count = levels.max() + 1
    # Row numbers start again with each batch, and name no scenario.
    is_numbering = is_unnamed and count**2 > len(table) and table.numeric_share(column)
    return None if is_numbering or count >= VARIED * len(table) else levels


def _is_sorted(values: NDArray[np.float64], cells: Codes) -> bool:
    order = np.argsort(cells, kind="stable")
    steps = np.diff(values[order])[np.diff(cells[order]) == 0]
    return bool((steps > 0).any() != (steps < 0).any())


def _split(name: str, cells: Codes, levels: Codes, is_sorted: bool) -> _Split | None:
    """How a column's levels divide the cells, or None if they divide none."""
    span = int(levels.max()) + 1
    keys = (cells * span + levels)[np.argsort(cells, kind="stable")]
    groups, sizes = np.unique(keys, return_counts=True)
    owner = groups // span  # each group's cell
    siblings = np.bincount(owner)[owner]  # how many groups that cell has
    if not (is_split := siblings > 1).any():
        return None
    largest = np.zeros(owner[-1] + 1, int)
    np.maximum.at(largest, owner, sizes)
    # An outcome that is yes or no is often nearly even, so two groups must be exactly so.
    is_full = (sizes > 1) & (sizes >= largest[owner] * np.where(siblings > 2, _NEARLY_FULL, 1))
    in_blocks = np.count_nonzero(np.diff(keys)) + 1 == groups.size and sizes[is_split].min() > 1
    is_even = is_full[is_split].mean() > _LEAST_FULL
    return _Split(groups.size, name, bool(is_even or (in_blocks and not is_sorted)))
