"""A table's columns, read as numbers or labels when a command asks for them."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simstudy.errors import InputError, suggest
from simstudy.tables import numbers

_SAMPLE = 2000  # rows that are searched for the file's decimal mark


@dataclass
class Table:
    """Columns are addressed by position. `lines` is None for a file that has no lines."""

    path: Path
    names: list[str]
    columns: list[pa.ChunkedArray]
    lines: NDArray[Any] | None
    decimal: str | None
    separator: str = ""
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def where(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def refuse(self, column: int, row: int | np.intp, problem: str) -> InputError:
        place = (
            f"{self.path}: row {row + 1}"
            if self.lines is None
            else f"{self.path}:{self.lines[row]}"
        )
        cell = str(self.columns[column][int(row)].as_py())[:60]
        return InputError(f'{place}: "{cell}" in the column "{self.names[column]}" {problem}')

    def search(self, name: str) -> list[int]:
        """The columns of that name, or else of that name in another letter case."""
        exact = [index for index, own in enumerate(self.names) if own == name]
        loose = name.strip().casefold()
        return exact or [i for i, own in enumerate(self.names) if own.strip().casefold() == loose]

    def find(self, name: str, flag: str) -> int:
        if len(found := self.search(name)) == 1:
            return found[0]
        if found:
            raise InputError(f'{self.path}: {len(found)} columns are called "{name}". Rename one')
        hint = suggest(name, filter(None, self.names))
        raise InputError(f'{self.path}: there is no column "{name}" for {flag}.{hint}')

    def text(self, column: int) -> pa.ChunkedArray:
        try:
            return pc.fill_null(self.columns[column].cast(pa.string()), "")
        except pa.ArrowException:
            kind = self.columns[column].type
            raise InputError(
                f'{self.path}: the column "{self.names[column]}" holds {kind}'
            ) from None

    def missing(self, column: int) -> numbers.Mask:
        return numbers.matches(self.text(column), numbers.MISSING)

    def numeric_share(self, column: int) -> float:
        """Of the cells that are not gaps."""
        return _numeric_share(self.text(column))

    def numbers(self, column: int) -> NDArray[np.float64]:
        """With NaN for a gap."""
        kind = self.columns[column].type
        if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return self.columns[column].cast(pa.float64(), safe=False).to_numpy()
        cells, missing = self.text(column), self.missing(column)
        marks = [self.decimal] if self.decimal else ["point", "comma"]
        valid = {mark: numbers.is_number(cells, mark) for mark in marks}
        readings = {
            mark: numbers.parse(cells, own, mark)
            for mark, own in valid.items()
            if (own | missing).all()
        }
        if not readings:
            best = max(valid, key=lambda mark: valid[mark].sum())
            row = int(np.argmin(valid[best] | missing))
            is_other_style = _numeric_share(cells[row : row + 1]) == 1
            detail = f" with a decimal {best}" if is_other_style else ""
            raise self.refuse(column, row, f"is not a number{detail}")
        if len(readings) == 1:
            return readings.popitem()[1]
        differ = np.flatnonzero((readings["point"] != readings["comma"]) & ~missing)
        return readings[self._likely_mark(column, differ[0]) if differ.size else "point"]

    def _likely_mark(self, column: int, row: int) -> str:
        """For a cell like 1,234 or 1.234, in a column whose other cells settle nothing."""
        has_comma = "," in self.text(column)[int(row)].as_py()
        if not has_comma and self.separator == ",":
            return "point"
        if len(self._marks_shown) == 1:
            return next(iter(self._marks_shown))
        if has_comma == (self.separator == ";"):
            return "comma" if has_comma else "point"
        problem = "may have decimals or grouped thousands. Say which: --decimal point or comma"
        raise self.refuse(column, row, problem)

    @cached_property
    def _marks_shown(self) -> set[str]:
        marks = set()
        for column in self.columns:
            if pa.types.is_string(column.type):
                cells = pc.fill_null(column[:_SAMPLE], "")
                point, comma = (numbers.is_number(cells, mark) for mark in ("point", "comma"))
                if all(point | comma | numbers.matches(cells, numbers.MISSING)):
                    marks |= {"point"} if any(point & ~comma) else set()
                    marks |= {"comma"} if any(comma & ~point) else set()
        return marks

    def labels(self, column: int) -> tuple[NDArray[np.intp], list[int | float | str]]:
        """Each row's index among the distinct labels, whose order owes nothing to the rows'."""
        encoded = self.text(column).combine_chunks().dictionary_encode()
        codes, labels = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
        if "" in labels:
            raise self.refuse(column, int(np.argmax(codes == labels.index(""))), "is empty")
        if _numeric_share(pa.chunked_array([encoded.dictionary])) == 1:
            values = self.numbers(column)[np.unique(codes, return_index=True)[1]].tolist()
            labels = [_as_label(*pair) for pair in zip(labels, values, strict=True)]
        else:
            labels = [unicodedata.normalize("NFC", label) for label in labels]
            self._refuse_stray_spellings(column, codes, labels)
        distinct = sorted(set(labels), key=_natural)
        rank = {label: index for index, label in enumerate(distinct)}
        return np.array([rank[label] for label in labels], np.intp)[codes], distinct

    def _refuse_stray_spellings(self, column: int, codes: NDArray[Any], labels: list[str]) -> None:
        """Labels such as t and T are two only if each has as many rows."""
        rows: Counter[str] = Counter()
        for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
            rows[label] += count
        usual: dict[str, str] = {}
        for label, count in rows.most_common():
            loose = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
            if count < rows[other := usual.setdefault(loose, label)]:
                problem = f'is nearly "{other}". Spell them alike, or more differently'
                raise self.refuse(column, np.argmax(codes == labels.index(label)), problem)


def _numeric_share(cells: pa.ChunkedArray) -> float:
    valid = numbers.is_number(cells, "point") | numbers.is_number(cells, "comma")
    return int(valid.sum()) / max(int((~numbers.matches(cells, numbers.MISSING)).sum()), 1)


def _as_label(text: str, number: float) -> int | float | str:
    """Text stays where the number would lose it: a gap's mark, or a long identifier."""
    if not abs(number) < 2**53:
        return text
    return int(number) if number.is_integer() else number


def _natural(label: int | float | str) -> tuple[bool, Any, Any]:
    if not isinstance(label, str):
        return False, label, label
    return True, re.sub(r"\d+", lambda digits: digits[0].zfill(20), label.casefold()), label
