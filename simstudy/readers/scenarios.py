"""Refuse results in which a factor that nobody named would be pooled."""

import math
import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from simstudy.core.errors import InputError, listing, option
from simstudy.readers.table import InputTable

_MOST_GROUPS = 0.75  # of the groups, for a split to be even
_NEARLY_FULL = 0.8  # of the largest group, since failed replicates may have been dropped

Codes = NDArray[np.intp]


class _Split(NamedTuple):
    """Records how many groups a column makes, and whether they look designed."""

    groups: int
    name: str
    is_planned: bool


def codes_of(table: InputTable, column: int) -> Codes:
    """Code a column's levels as integers, to see how it groups the rows."""
    cells = table.text(column)
    if _holds_row_names(table, column) and _is_varied(cells) and not table.numeric_share(column):
        cells = pc.replace_substring_regex(cells, r"\.?\d+", "")  # as in run1.a, run1.b, run2.a
    codes = cells.combine_chunks().dictionary_encode().indices.to_numpy().astype(int)
    # A label may be written only at the head of its block, as merged cells are saved.
    heads = np.flatnonzero(pc.not_equal(cells, "").to_numpy())
    blocks = np.diff(heads, append=codes.size)
    if heads.size > 1 and heads[0] == 0 and 2 * blocks.min() > blocks.max():
        return np.repeat(codes[heads], blocks)
    return codes


def _holds_row_names(table: InputTable, column: int) -> bool:
    return bool(re.fullmatch(r"column \d+", table.titles[column]))


def _is_varied(cells: Any) -> bool:
    return len(cells.unique()) >= 0.75 * len(cells)


def combined(codes: list[Any]) -> Codes:
    """Give each row a number for its combination of codes, counting only those that occur."""
    numbers = np.zeros(len(codes[0]), np.intp)
    for own in codes:
        numbers = np.unique(numbers * (int(own.max()) + 1) + own, return_inverse=True)[1]
    return numbers


def refuse_hidden(
    table: InputTable, cells: Codes, used: Collection[int], ignored: list[int], results: Any
) -> None:
    """Raise an error if an unused column looks like a factor of the design.

    A factor splits a cell's rows evenly or in blocks, which an outcome does only by chance. But
    blocks show nothing if the rows are sorted by one of the `results`, or by its size.
    """
    is_sorted = any(_is_sorted(values, cells) for values in (*results, *np.abs(results)))
    pooled = combined([cells, *(codes_of(table, column) for column in ignored)])
    # Replicate numbers that start again split evenly too, but into many small groups.
    most_groups, splits = math.sqrt(len(table) * (int(cells.max()) + 1)), []
    for column, name in enumerate(table.titles):
        is_unnamed = _holds_row_names(table, column)
        if column in used or (not is_unnamed and _is_varied(table.columns[column])):
            continue
        count = (levels := codes_of(table, column)).max() + 1
        # Row numbers start again with each batch, and name no scenario.
        is_numbering = is_unnamed and count**2 > len(table) and table.numeric_share(column)
        if (
            is_numbering
            or count >= 0.75 * len(table)
            or not (split := _split(name, pooled, levels, is_sorted))
        ):
            continue
        # Ignoring the replicates' numbers leaves single rows, among which no design could show.
        whole = _split(name, cells, levels, is_sorted) if ignored and not split.is_planned else None
        splits.append(whole if whole and whole.groups <= most_groups else split)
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


def _is_sorted(values: NDArray[np.float64], cells: Codes) -> bool:
    order = np.argsort(cells, kind="stable")
    steps = np.diff(values[order])[np.diff(cells[order]) == 0]
    return bool((steps > 0).any() != (steps < 0).any())


def _split(name: str, cells: Codes, levels: Codes, is_sorted: bool) -> _Split | None:
    """How a column's levels divide the cells, or None if they divide none."""
    span = int(levels.max()) + 1
    keys = (cells * span + levels)[np.argsort(cells, kind="stable")]
    groups, sizes = np.unique(keys, return_counts=True)
    owner = groups // span
    siblings = np.bincount(owner)[owner]
    if not (is_split := siblings > 1).any():
        return None
    largest = np.zeros(owner[-1] + 1, int)
    np.maximum.at(largest, owner, sizes)
    # An outcome that is yes or no is often nearly even, so two groups must be exactly so.
    is_full = (sizes > 1) & (sizes >= largest[owner] * np.where(siblings > 2, _NEARLY_FULL, 1))
    in_blocks = np.count_nonzero(np.diff(keys)) + 1 == groups.size and sizes[is_split].min() > 1
    is_even = is_full[is_split].mean() > _MOST_GROUPS
    return _Split(groups.size, name, bool(is_even or (in_blocks and not is_sorted)))
