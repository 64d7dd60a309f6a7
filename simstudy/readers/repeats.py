"""Refuse results that count a replicate twice, which would make every MCSE too small.

A copy shows by its replicate's number, or by its value if several batches ran from one seed.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from simstudy.core.design import describe
from simstudy.core.errors import InputError, listing, option
from simstudy.readers.groups import combined
from simstudy.readers.labels import read_labels
from simstudy.readers.selection import Stacked
from simstudy.readers.table import InputTable

_RUN = 12  # different values, which chance does not bring twice in the same order
_FEWEST_VALUES = 10  # different ones in a cell, below which it is not searched


def replicate_numbers(
    table: InputTable, cells: NDArray[np.intp], column: list[int], used: list[int], keys: list[int]
) -> NDArray[np.intp]:
    """Number each row's replicate, and refuse duplicates.

    Without a column of replicates every row gets its own number, so none are paired by position.
    `keys` are the columns of the factors and methods, and `used` are all that have a meaning.
    """
    if not column:
        return np.arange(len(table))

    def repeats(numbers: NDArray[np.intp]) -> tuple[Any, Any]:
        order = np.lexsort([numbers, cells])
        same = np.flatnonzero((np.diff(numbers[order]) == 0) & (np.diff(cells[order]) == 0))
        return order[same], order[same + 1]

    numbers = read_labels(table, column[0])[0]
    first, second = repeats(numbers)
    if first.size and isinstance(table, Stacked):
        table.notes.append("The files repeat replicate numbers, so each counts as a further batch.")
        numbers = combined([table.part_of, numbers])
        first, second = repeats(numbers)
    if first.size:
        raise _duplicates(table, first, second, [*keys, *column], used)
    return numbers


def _duplicates(
    table: InputTable, first: Any, second: Any, keys: list[int], used: list[int]
) -> InputError:
    def cells(column: int, rows: Any) -> list[Any]:
        return table.columns[column].take(rows[:1000]).to_pylist()

    shared = {table.titles[i]: cells(i, first)[0] for i in keys}
    # A forgotten factor tells duplicates apart, and has far fewer levels than there are rows.
    candidates = [
        f'"{name}"'
        for column, name in enumerate(table.titles)
        if column not in used and cells(column, first) != cells(column, second)
        if 2 * len(table.text(column).unique()) <= len(table)
    ]
    cure = (
        f"Is a {option('by')} or {option('method')} missing, for {listing(candidates)}?"
        if candidates
        else "Remove one"
    )
    return InputError(
        f"{table.path}: duplicate rows: {table.where(first[0])} and {table.where(second[0])} "
        f"both have {describe(shared)}. {cure}"
    )


def refuse_repeated_draws(table: InputTable, rows: Any, values: NDArray[np.float64]) -> None:
    """Refuse a cell whose `values`, which are in these `rows` of the table, include copies."""
    if repeat := _repeated_rows(values):
        first, second = (table.where(int(rows[at])) for at in repeat)
        raise InputError(
            f"{table.path}: draws repeat: {second} has the value of {first}, and more rows do so "
            "than chance allows. Copies would make every MCSE too small. Were several batches run "
            "from one seed? Remove the copies, or run them again from other seeds"
        )


def _repeated_rows(values: NDArray[np.float64]) -> tuple[int, int] | None:
    """Find a draw and its copy, if one cell's values repeat more than chance allows.

    A discrete estimate repeats too, but in no order, and some of its values more often than others.
    """
    present = np.flatnonzero(~np.isnan(values))
    _, codes, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    if counts.size < _FEWEST_VALUES or counts.max() == 1:
        return None
    if counts.min() == counts.max():  # every value comes equally often, as in whole copies
        first, second = present[codes == codes[0]][:2]
        return int(first), int(second)
    if codes.size < 2 * _RUN:
        return None
    # Look for a run of different values that comes twice.
    starts = np.flatnonzero(sliding_window_view(counts[codes] > 1, _RUN).all(axis=1))
    runs = sliding_window_view(codes, _RUN)[starts]
    is_varied = (np.diff(np.sort(runs), axis=1) > 0).all(axis=1)
    seen: dict[bytes, int] = {}
    for start, run in zip(starts[is_varied].tolist(), runs[is_varied], strict=True):
        if (earlier := seen.setdefault(run.tobytes(), start)) != start:
            return int(present[earlier]), int(present[start])
    return None
