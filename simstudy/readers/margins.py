"""Clean a table's margins: drop summary rows at its foot, and undo R's numbering of row names."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.errors import listing
from simstudy.readers.numbers import as_number
from simstudy.readers.table import InputTable, tidy
from simstudy.readers.text_layout import is_value

_SUMMARY = re.compile(
    r"((grand )?(totals?|sum|mean|average)|avg|median|sd|std|st(d\.? ?|andard )?dev(iation)?"
    r"|variance|min(imum)?|max(imum)?|count|n|bias|r?mse|coverage)[.:]?",
    re.IGNORECASE,
)
_MOST_SUMMARIES = 30  # rows
_MOST_TERMS = 2000


def without_summaries(table: InputTable) -> InputTable:
    """Drop rows such as "Mean" or "Total" from the foot of a table.

    Only the first column can mark them, not counting row names and blank columns before it.
    """
    if len(table) < 2:
        return table
    tail = table.take(np.arange(max(0, len(table) - _MOST_SUMMARIES - 3), len(table)))
    is_first = True
    for column, name in enumerate(table.names):
        cells = list(map(tidy, tail.text(column).to_pylist()))
        if is_first and (count := _count_summaries(table, column, cells)):
            labels = listing([f'"{cell}"' for cell in cells[-count:]])
            place = f"{table.where(len(table) - count)} of {table.path}"
            table.notes.append(f"Skipped the rows of summaries from {place}: {labels}.")
            return table.take(np.arange(len(table) - count))
        if _SUMMARY.fullmatch(cells[-1]) and is_value(cells[0]):
            cure = "Remove such rows, or else put a column of replicate numbers first"
            raise table.refuse(column, len(table) - 1, f"may mark a row of summaries. {cure}")
        if name and is_value(cells[-1]) and cells[-1] != cells[-2]:  # the data go on to the end
            break
        is_first &= not (name and cells[-1])
    return table


def _count_summaries(table: InputTable, column: int, cells: list[str]) -> int:
    """Count the summary rows, which start where row numbers end or at a word such as "Mean"."""
    start = len(cells)
    while start and (cells[start - 1].endswith("%") or not _is_datum(cells[start - 1])):
        start -= 1
    whole, follows_values = table.text(column), start and is_value(cells[start - 1])
    above = [as_number(cell) or 0.0 for cell in cells[:start][-3:]]
    is_counted = bool(table.names[column]) and np.diff(above).tolist() == [1, 1]
    for first in range(max(start, 1), len(cells)):
        foot = cells[first:]
        if not (is_counted or _SUMMARY.fullmatch(foot[0])):
            continue
        # A label that also serves above, or repeats among other labels, names a method or a level.
        is_level = pc.any(pc.is_in(whole[: -len(foot)], whole[-len(foot) :].unique())).as_py()
        if not is_level and (follows_values or len(set(foot)) == len(foot)):
            return len(foot)
    return 0


def _is_datum(cell: str) -> bool:
    return cell[:1].isdigit() or is_value(cell)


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
