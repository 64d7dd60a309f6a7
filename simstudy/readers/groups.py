"""Number the groups into which one column, or several together, divide a table's rows."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from simstudy.readers.table import InputTable

VARIED = 0.75  # distinct values for each row, from which a column is taken to form no groups

Codes = NDArray[np.intp]


def codes_of(table: InputTable, column: int) -> Codes:
    """Code a column's levels as integers, to see how it groups the rows."""
    cells = table.text(column)
    if holds_row_names(table, column) and is_varied(cells) and not table.numeric_share(column):
        cells = pc.replace_substring_regex(cells, r"\.?\d+", "")  # as in run1.a, run1.b, run2.a
    codes = cells.combine_chunks().dictionary_encode().indices.to_numpy().astype(int)
    # A label may be written only at the head of its block, as merged cells are saved.
    heads = np.flatnonzero(pc.not_equal(cells, "").to_numpy())
    blocks = np.diff(heads, append=codes.size)
    if heads.size > 1 and heads[0] == 0 and 2 * blocks.min() > blocks.max():
        return np.repeat(codes[heads], blocks)
    return codes


def holds_row_names(table: InputTable, column: int) -> bool:
    return bool(re.fullmatch(r"column \d+", table.titles[column]))


def is_varied(cells: Any) -> bool:
    return len(cells.unique()) >= VARIED * len(cells)


def combined(columns: list[Any]) -> Codes:
    """Give each row a number for its combination of codes, counting only those that occur."""
    numbers = np.zeros(len(columns[0]), np.intp)
    for codes in columns:
        numbers = np.unique(numbers * (int(codes.max()) + 1) + codes, return_inverse=True)[1]
    return numbers
