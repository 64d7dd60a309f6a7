"""Hold a table's columns, and read them as numbers when a command asks for them."""

import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simstudy.core.errors import InputError, listing, option, suggest
from simstudy.readers import numbers

_STARRED = r"(.*\d) ?\*+"
_SAMPLE = 2000  # rows that are searched for the file's decimal mark


def tidy(label: str) -> str:
    """Normalise the invisible differences in a label, such as a tab or a non-breaking space."""
    return " ".join(unicodedata.normalize("NFC", label).replace("\u200b", "").split())


def chosen_sheet(path: Path, names: list[str], sheet: str | None) -> str:
    """Choose among a workbook's sheets, or the data frames of an R workspace."""
    if sheet is None and len(names) > 1:
        raise InputError(f"{path}: choose a {option('sheet')} among {listing(names, 20)}")
    if sheet is not None and sheet not in names:
        raise InputError(f'{path}: there is no sheet "{sheet}".{suggest(sheet, names)}')
    return sheet or names[0]


@dataclass
class InputTable:
    """Holds a user's table, with what is needed to cite a cell in an error.

    Columns are addressed by position. `lines` is None for a file that has no lines.
    """

    path: Path | str
    names: list[str]
    columns: list[pa.ChunkedArray]
    lines: NDArray[Any] | None
    decimal: str | None
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    aliases: list[list[str]] = field(default_factory=list)  # the other rows above the data
    top: list[tuple[int, list[str]]] = field(default_factory=list)  # first rows, as (line, cells)
    na: Sequence[str] = ()  # the user's own codes for a gap
    rows: NDArray[np.intp] | None = None  # where they stood, if some were left out

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def take(self, rows: NDArray[np.intp]) -> "InputTable":
        columns = [column.take(rows) for column in self.columns]
        places = rows if self.rows is None else self.rows[rows]
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, columns=columns, lines=lines, rows=places)

    def where(self, row: int) -> str:
        """Describe a row's place in the file, as "line 7" or "row 6"."""
        if self.lines is not None:
            return f"line {self.lines[row]}"
        return f"row {(row if self.rows is None else self.rows[row]) + 1}"

    @property
    def titles(self) -> list[str]:
        """The columns' names, or what the user may call those that have none."""
        return [name or f"column {number}" for number, name in enumerate(self.names, 1)]

    def refuse(self, column: int, row: int | np.intp, problem: str) -> InputError:
        """Build an error that quotes a cell and its place, for the caller to raise."""
        if self.lines is None:
            place = f"{self.path}: {self.where(int(row))}"
        else:
            place = f"{self.path}:{self.lines[row]}"
        cell = str(self.columns[column][int(row)].as_py())[:60]
        return InputError(f'{place}: "{cell}" in the column "{self.titles[column]}" {problem}')

    def search(self, name: str) -> list[int]:
        """The columns of that name, or else of that name in another letter case or header row."""
        exact = [index for index, title in enumerate(self.names) if title == name]
        wanted = tidy(name).casefold()
        loose = (
            [index for index, title in enumerate(names) if tidy(title).casefold() == wanted]
            for names in (self.names, *self.aliases, self.titles)
        )
        return exact or next(filter(None, loose), [])

    def find(self, name: str, keyword: str) -> int:
        """Return the one column of that name, or raise an error about the option `keyword`.

        A column that is found in another header row goes by that name from then on.
        """
        if len(found := self.search(name)) == 1:
            if tidy(self.titles[found[0]]).casefold() != tidy(name).casefold():
                self.names[found[0]] = name
            return found[0]
        if found:
            raise InputError(f'{self.path}: {len(found)} columns are called "{name}". Rename one')
        hint = suggest(name, self.titles)
        if lines := [line for line, row in self.top if name in map(str.strip, row)]:
            hint = f" If line {lines[0]} is the header, give {option('header')} {lines[0]}"
        raise InputError(f'{self.path}: there is no column "{name}" for {option(keyword)}.{hint}')

    def text(self, column: int) -> pa.ChunkedArray:
        return pc.fill_null(self.columns[column].cast(pa.string()), "")

    def missing(self, column: int) -> numbers.Mask:
        cells = self.text(column)
        gaps = numbers.matches(cells, numbers.MISSING)
        if words := [code.strip() for code in self.na if numbers.as_number(code) is None]:
            return gaps | pc.is_in(cells, pa.array(words)).to_numpy()
        return gaps

    def numeric_share(self, column: int) -> float:
        return numbers.numeric_share(self.text(column).filter(~self.missing(column)))

    def measurements(self, column: int) -> NDArray[np.float64]:
        """Read a column of measured values, dropping stars and taking `na` codes as gaps.

        Times and levels use `numbers`, since for them a code such as -99 is a real value.
        """
        codes = [code for code in map(numbers.as_number, self.na) if code is not None]
        values = self.numbers(column, may_have_stars=True)
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def numbers(self, column: int, may_have_stars: bool = False) -> NDArray[np.float64]:
        """Read a column as numbers, with NaN for a gap, and infer its decimal mark if need be."""
        kind = self.columns[column].type
        if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return self.columns[column].cast(pa.float64(), safe=False).to_numpy()
        cells, missing = self.text(column), self.missing(column)
        if may_have_stars and numbers.matches(cells, _STARRED).any():
            self.notes.append(f'Read the starred values of "{self.titles[column]}" as plain ones.')
            cells = pc.replace_substring_regex(cells, f"^{_STARRED}$", r"\1")
        # Read the column with each decimal mark that fits all its cells.
        marks = [self.decimal] if self.decimal else ["point", "comma"]
        valid = {mark: numbers.is_number(cells, mark) for mark in marks}
        readings = {
            mark: numbers.parse(cells, is_valid, mark)
            for mark, is_valid in valid.items()
            if (is_valid | missing).all()
        }
        if not readings:
            best = max(valid, key=lambda mark: valid[mark].sum())
            row = int(np.argmin(valid[best] | missing))
            is_other_style = numbers.numeric_share(cells[row : row + 1]) == 1
            cure = f". If it marks a gap, give {option('na')} {shlex.quote(str(cells[row])[:60])}"
            if self.lines is not None and row == 0:
                cure += f". If it is a heading, give {option('header')} {self.lines[0]}"
            detail = f" with a decimal {best}" if is_other_style else cure
            raise self.refuse(column, row, f"is not a number{detail}")
        if len(readings) == 1:
            return readings.popitem()[1]
        differ = np.flatnonzero((readings["point"] != readings["comma"]) & ~missing)
        return readings[self._likely_mark(column, differ[0]) if differ.size else "point"]

    def _likely_mark(self, column: int, row: int) -> str:
        """Choose the decimal mark for a cell like 1,234, when its column does not settle it."""
        has_comma = "," in self.text(column)[int(row)].as_py()
        # Beside 999, the cell 1.000 is likely to be a thousand.
        has_hundreds = numbers.matches(self.text(column), r"-?\d{3}").any()
        if not has_comma and self.separator == ",":
            return "point"
        if len(self._marks_shown) == 1:
            return next(iter(self._marks_shown))
        # A file with decimal commas usually has semicolons between its fields.
        if has_comma == (self.separator == ";") and not has_hundreds:
            return "comma" if has_comma else "point"
        problem = (
            f"may have decimals or grouped thousands. Say which: {option('decimal')} point or comma"
        )
        raise self.refuse(column, row, problem)

    @cached_property
    def _marks_shown(self) -> set[str]:
        """The decimal marks that the table's other numbers show beyond doubt."""
        marks = set()
        for column in self.columns:
            if pa.types.is_string(column.type):
                cells = pc.fill_null(column[:_SAMPLE], "")
                point, comma = (numbers.is_number(cells, mark) for mark in ("point", "comma"))
                if all(point | comma | numbers.matches(cells, numbers.MISSING)):
                    if any(point & ~comma):
                        marks.add("point")
                    if any(comma & ~point):
                        marks.add("comma")
        return marks
