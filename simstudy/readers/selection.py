"""The rows that count: those of several files as one, less totals and what `where` rules out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simstudy.design import level_text
from simstudy.errors import InputError, option, suggest
from simstudy.readers.numbers import as_number
from simstudy.readers.table import InputTable, tidy

FILE = "file"
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass
class Stacked(InputTable):
    """Several files. Each reads its own numbers, and is named in its own errors."""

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
        if not (own := part.search(self.names[column])):
            return InputError(f"{part.path}: its name {problem}")
        return part.refuse(own[0], row, problem)

    def numbers(self, column: int) -> NDArray[np.float64]:
        name = self.names[column]
        return np.concatenate([part.numbers(part.find(name, "by")) for part in self.parts])


def selected(tables: Sequence[InputTable], where: Mapping[str, Any]) -> InputTable:
    """`where` has a level or a list of them for each of its columns."""
    parts = [_without_totals(table) for table in tables]
    for name, given in where.items():
        parts = _with_levels(parts, name, given if isinstance(given, list | tuple) else [given])
    return parts[0] if len(parts) == 1 else _stacked(parts)


def _without_totals(table: InputTable) -> InputTable:
    """A total is a last row that starts with such a word, which no other row has there."""
    while len(table) > 1:
        last = [tidy(str(column[-1].as_py() or "")) for column in table.columns]
        column = next((at for at, cell in enumerate(last) if cell and table.names[at]), 0)
        column = 0 if _TOTAL.fullmatch(last[0]) else column
        if not _TOTAL.fullmatch(last[column]):
            break
        if pc.sum(pc.equal(table.text(column), table.text(column)[-1])).as_py() > 1:
            break
        place = f"{table.where(len(table) - 1)} of {table.path}"
        table.notes.append(f'Skipped the row "{last[column]}", {place}.')
        table = table.take(np.arange(len(table) - 1))
    return table


def _with_levels(parts: list[InputTable], name: str, levels: Sequence[Any]) -> list[InputTable]:
    def meaning(text: str) -> float | str:
        number = as_number(text)
        return number if number is not None and abs(number) < 2**53 else tidy(text)

    cells = [part.text(part.find(name, "where")) for part in parts]
    present = {text: meaning(text) for own in cells for text in own.unique().to_pylist()}
    wanted = {text: meaning(text) for text in map(level_text, levels)}
    for text, level in wanted.items():
        if level not in present.values():
            problem = f'no row has "{text}" in the column "{name}", for {option("where")}'
            raise InputError(f"{parts[0].path}: {problem}.{suggest(text, present)}")
    kept = pa.array([text for text in present if present[text] in wanted.values()], pa.string())
    return [
        part.take(np.flatnonzero(pc.is_in(own, kept).to_numpy()))
        for part, own in zip(parts, cells, strict=True)
    ]


def _stacked(parts: list[InputTable]) -> Stacked:
    """With the files' names as one more column."""
    names = [name for name in parts[0].names if name]
    for part in parts:
        for one, other in ((part, parts[0]), (parts[0], part)):
            if absent := [name for name in one.names if name and len(other.search(name)) != 1]:
                problem = f'needs one column "{absent[0]}", to go with {one.path}'
                raise InputError(f"{other.path} {problem}")
    texts = [[part.text(part.search(name)[0]) for name in names] for part in parts]
    seen: dict[tuple[Any, ...], int] = {}
    for index, own in enumerate(texts):
        start = tuple(tuple(column[:50].to_pylist()) for column in own)
        if (
            (first := seen.setdefault(start, index)) != index
            and len(own[0])
            and own == texts[first]
        ):
            raise InputError(f"{parts[index].path} has the same rows as {parts[first].path}")
    columns = [
        pa.chunked_array([chunk for own in same for chunk in own.chunks], pa.string())
        for same in zip(*texts, strict=True)
    ]
    if not parts[0].search(FILE):
        names.append(FILE)
        columns.append(pa.chunked_array([pa.repeat(str(part.path), len(part)) for part in parts]))
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    path = f"{parts[0].path} and {len(parts) - 1} more"
    return Stacked(path, names, columns, None, None, notes=notes, na=parts[0].na, parts=parts)
