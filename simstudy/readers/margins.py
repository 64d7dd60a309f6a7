"""Handle what a table has besides data: summaries at its foot, and R's numbered row names."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa

from simstudy.core.errors import option
from simstudy.readers.numbers import as_number, is_value, matches
from simstudy.readers.table import InputTable

_TOTAL = r"((grand )?totals?|sum)[.:]?"
_SUMMARY = (
    rf"{_TOTAL}|((grand )?(mean|average)|avg|median|sd|std|st(d\.? ?|andard )?dev(iation)?"
    r"|variance|min(imum)?|max(imum)?|count|n|bias|r?mse|coverage|[\d.]+%)[.:]?"
)
_ROUNDING = 1e-3  # of a column's absolute sum, since a total is of values that were not yet rounded
_FOOT = 33  # the last rows, among which summaries are looked for
_MOST_TERMS = 2000  # rows in each of the tables that R stacked


def without_total(table: InputTable) -> InputTable:
    """Drop a last row that is called "Total", if its numbers are the sums of their columns."""
    if len(table) < 3:
        return table
    last = table.take(np.array([len(table) - 1]))
    cells = [last.text(at)[0].as_py() for at in range(len(table.names))]
    filled = [at for at, cell in enumerate(cells) if cell]
    if not filled or not re.fullmatch(_TOTAL, cells[filled[0]], re.IGNORECASE):
        return table
    columns = [table.measurements(at) for at in filled[1:] if is_value(cells[at])]
    if not columns or not all(
        abs(np.nansum(values[:-1]) - values[-1]) <= _ROUNDING * np.nansum(abs(values[:-1]))
        for values in columns
    ):
        return table
    table.notes.append(f"Skipped the totals in {table.where(len(table) - 1)} of {table.path}.")
    return table.take(np.arange(len(table) - 1))


def refuse_summaries(table: InputTable, labels: Collection[str]) -> None:
    """Refuse last rows that may be summaries, which would otherwise be pooled with the data.

    They have a word such as "Mean" that no row above has, or stand where the row numbers end. Only
    the columns up to the first numeric one count. In those named as `labels`, a word may repeat.
    """
    named = [column for name in labels for column in table.search(name)]
    for column in range(len(table.names) if len(table) else 0):
        tail = table.text(column)[-_FOOT:]
        cells = tail.to_pylist()
        marks = matches(tail, _SUMMARY).tolist()
        numbers = [number for number in map(as_number, cells) if number is not None]
        is_row_numbers = column == 0 and np.diff(numbers[-3:]).tolist() == [1, 1]
        if is_row_numbers:
            marks = [not is_value(cell) and cell not in table.na for cell in cells]
        size = int(np.argmin(marks[::-1]))  # of the marked rows at the foot, or 0 if all are marked
        is_level = column in named and cells.count(cells[-1]) > 1
        if size and not is_level and cells[-1] not in table.text(column)[:-size].to_pylist():
            cure = f"Remove such rows, or name a column of labels, as with {option('ignore')}"
            raise table.refuse(column, len(table) - size, f"may mark a row of summaries. {cure}")
        if table.names[column] and numbers:
            break


def with_plain_row_names(table: InputTable) -> InputTable:
    """Remove the suffixes that R adds to repeated row names.

    To stack tables, R makes their row names unique: a, b, a.1, b.1 or a, b, a1, b1.
    """
    if not table.names or table.names[0] or not pa.types.is_string(table.columns[0].type):
        return table
    names = table.text(0).to_pylist()
    if not names or names[0][:1].isdigit():
        return table
    for terms in range(2, min(len(names) // 2, _MOST_TERMS) + 1):
        if all(_is_copy(names[row], names[row % terms]) for row in range(terms, len(names))):
            plain = table.columns[0].take(np.arange(len(names)) % terms)
            return replace(table, columns=[plain, *table.columns[1:]])
    return table


def _is_copy(name: str, original: str) -> bool:
    return name.startswith(original) and name[len(original) :].removeprefix(".").isdigit()
