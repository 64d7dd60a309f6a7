"""Store an output that is a text or a set as indicators: a vector of 0s and 1s.

Which values occur in a study is known only at its end. So the cache holds just each row's 1s, and
a mark that the row gave the output at all. The 0s are filled in as the rows are read.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from simstudy.core.design import element, elements_of
from simstudy.core.rows import GIVEN, Rows

Categories = Mapping[str, tuple[str, ...]]  # the values of each such output
_MARK = element("", GIVEN)


def marked(columns: Iterable[str]) -> list[str]:
    """The outputs among those columns that are a text or a set."""
    return [column.removesuffix(_MARK) for column in columns if column.endswith(_MARK)]


def categories_in(columns: Collection[str]) -> dict[str, tuple[str, ...]]:
    """List the values that occur for each text or set among the columns.

    They are sorted, with x2 before x10, so that the order does not depend on which row came first.
    """

    def natural(value: str) -> list[object]:
        parts = re.split(r"(\d{1,100})", value)
        return [[int(part) if at % 2 else part for at, part in enumerate(parts)], value]

    return {
        name: tuple(sorted(set(elements_of(name, columns)) - {GIVEN}, key=natural))
        for name in marked(columns)
    }


def completed_names(columns: Collection[str], categories: Categories) -> list[str]:
    """Name the columns that `completed` makes from those columns."""
    replaced: dict[str, list[str]] = {}
    for name in marked(columns):
        replaced[name] = []  # a lone NaN, which stood for no answer
        replaced |= {element(name, value): [] for value in elements_of(name, columns)}
        replaced[element(name, GIVEN)] = [element(name, value) for value in categories[name]]
    return [new for column in columns for new in replaced.get(column, [column])]


def completed(rows: Rows, categories: Categories) -> Rows:
    """Fill in the indicators: 0 for each value that a row lacks, if it gave the output at all."""
    if not (names := marked(rows.outputs)):
        return rows
    outputs = {name: rows.column(name) for name in completed_names(rows.outputs, categories)}
    for name in names:
        for column in (element(name, value) for value in categories[name]):
            outputs[column] = np.fmax(outputs[column], rows.outputs[element(name, GIVEN)])
    vectors = {**rows.vectors, **{name: categories[name] for name in names}}
    return replace(rows, outputs=outputs, vectors=vectors)


def as_cached(rows: Rows, names: Collection[str]) -> Rows:
    """Undo `completed` for those outputs."""
    outputs, vectors = dict(rows.outputs), dict(rows.vectors)
    for name in names:
        if columns := [element(name, value) for value in elements_of(name, rows.outputs)]:
            outputs[element(name, GIVEN)] = 0 * outputs[columns[0]]  # NaN where a row gave nothing
            vectors[name] = ()
            for column in columns:
                outputs[column] = np.where(outputs[column] == 1, 1.0, np.nan)
    return replace(rows, outputs=outputs, vectors=vectors)
