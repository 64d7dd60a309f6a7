"""Choose the rows to analyse: stack several files, drop totals and apply `where`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simstudy.core.design import fits, level_text
from simstudy.core.errors import InputError, option, suggest
from simstudy.readers.margins import refuse_summaries, with_plain_row_names, without_total
from simstudy.readers.numbers import EXACT_BELOW, as_number
from simstudy.readers.table import InputTable, tidy

FILE = "file"


@dataclass
class Stacked(InputTable):
    """Joins several files into one table. Each parses its own numbers and is named in errors."""

    parts: list[InputTable] = field(default_factory=list)

    @property
    def part_of(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.parts)), list(map(len, self.parts)))

    def _origin(self, row: int | np.intp) -> tuple[InputTable, int]:
        index = self.part_of[row]
        return self.parts[index], int(row) - sum(map(len, self.parts[:index]))

    def where(self, row: int) -> str:
        part, row = self._origin(row)
        return f"{part.where(row)} of {part.path}"

    def refuse(self, column: int, row: int | np.intp, problem: str) -> InputError:
        part, row = self._origin(row)
        if not (columns := part.search(self.titles[column])):
            return InputError(f"{part.path}: its name {problem}")
        return part.refuse(columns[0], row, problem)

    def numbers(self, column: int, may_have_stars: bool = False) -> NDArray[np.float64]:
        name = self.titles[column]
        parts = [part.numbers(part.find(name, "by"), may_have_stars) for part in self.parts]
        return np.concatenate(parts)


def selected(
    tables: Sequence[InputTable], where: Mapping[str, Any], labels: Sequence[str] = ()
) -> InputTable:
    """Stack the tables, without their totals or the rows that `where` rules out.

    `where` has a level or a list of them for each of its columns. In the columns named as `labels`,
    a word such as "median" is a label like any other.
    """
    parts = [with_plain_row_names(without_total(table)) for table in tables]
    for name, given in where.items():
        parts = _rows_where(parts, name, given if isinstance(given, list | tuple) else [given])
    for part in parts:
        refuse_summaries(part, [*labels, *where])
    return parts[0] if len(parts) == 1 else _stacked(parts)


def _rows_where(parts: list[InputTable], name: str, levels: Sequence[Any]) -> list[InputTable]:
    def meaning(text: str) -> float | str:
        number = as_number(text)
        if number is None or not abs(number) < EXACT_BELOW:
            return tidy(text)
        return number if number.is_integer() else float(f"{number:.14g}")  # 0.1 + 0.2 is 0.3

    cells = [part.text(part.find(name, "where")) for part in parts]
    present = {text: meaning(text) for column in cells for text in column.unique().to_pylist()}
    wanted = {text: meaning(text) for text in map(level_text, levels)}
    for text, level in wanted.items():
        if not any(fits({name: known}, {name: level}) for known in present.values()):
            problem = f'no row has "{text}" in the column "{name}", for {option("where")}'
            raise InputError(f"{parts[0].path}: {problem}.{suggest(text, present)}")
    choice = {name: list(wanted.values())}
    kept = pa.array([text for text in present if fits({name: present[text]}, choice)], pa.string())
    return [
        part.take(np.flatnonzero(pc.is_in(column, kept).to_numpy()))
        for part, column in zip(parts, cells, strict=True)
    ]


def _has_labels(table: InputTable, title: str) -> bool:
    """Whether the table has that column, with more in it than row numbers."""
    return any(
        not table.numeric_share(at) or len(table.columns[at].unique()) < len(table)
        for at in table.search(title)
    )


def _stacked(parts: list[InputTable]) -> Stacked:
    """Join tables that have the same columns, and add a column of the files' names."""
    names = [
        title
        for name, title in zip(parts[0].names, parts[0].titles, strict=True)
        if name or all(_has_labels(part, title) for part in parts)
    ]
    for part in parts:
        for table, other in ((part, parts[0]), (parts[0], part)):
            if absent := [name for name in table.names if name and len(other.search(name)) != 1]:
                problem = f'needs one column "{absent[0]}", to go with {table.path}'
                raise InputError(f"{other.path} {problem}")
    texts = [[part.text(part.search(name)[0]) for name in names] for part in parts]
    _refuse_copies(parts, names, texts)
    columns = [
        pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pa.string())
        for pieces in zip(*texts, strict=True)
    ]
    if not parts[0].search(FILE):
        names.append(FILE)
        columns.append(pa.chunked_array([pa.repeat(str(part.path), len(part)) for part in parts]))
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    path = f"{parts[0].path} and {len(parts) - 1} more"
    return Stacked(path, names, columns, None, None, notes=notes, na=parts[0].na, parts=parts)


def _refuse_copies(
    parts: list[InputTable], names: list[str], texts: list[list[pa.ChunkedArray]]
) -> None:
    """Refuse two files with the same rows. `texts` has each one's columns, in order of `names`."""
    named = [at for at, name in enumerate(names) if name in parts[0].names]  # so not row names
    contents = [[columns[at] for at in named] for columns in texts]
    seen: dict[tuple[Any, ...], int] = {}  # files by their first rows, which are quick to compare
    for index, columns in enumerate(contents):
        start = tuple(tuple(column[:50].to_pylist()) for column in columns)
        first = seen.setdefault(start, index)
        if first != index and len(parts[index]) and columns == contents[first]:
            raise InputError(f"{parts[index].path} has the same rows as {parts[first].path}")
