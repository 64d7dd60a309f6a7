"""Find a text table's separator and header, from its first lines.

The header is the line above the data that names most of the numeric columns. The lines above it are
titles. Every line under it is data, unless it cannot be: see `_Columns.is_heading`.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import NamedTuple

from simstudy.readers.numbers import as_number, is_gap, is_value

WHOLE_LINE = "\0"  # the separator of a table with one column
SEPARATORS = ("\t", ";", ",", "|", " ", WHOLE_LINE)
_DATE = re.compile(r"\w[-/:]\w|[a-z]|\.\d+\.", re.IGNORECASE)  # what no grouped number has
_SAMPLE = 50  # rows from which the columns are judged, and cells of a row that are looked at

Record = tuple[int, list[str]]  # the line where a row ends, and its cells


class Score(NamedTuple):
    """Says how well a separator suits the lines. Earlier fields count for more."""

    is_mostly_data: bool
    has_numbers: bool
    header_fits: bool
    numeric_share: float
    width: int


@dataclass(frozen=True)
class Layout:
    """Describes one way to read a text table. The one with the highest `score` is used."""

    separator: str
    width: int  # of the data rows
    names: list[str] | None
    aliases: list[list[str]]  # the other rows of the header
    header_line: int  # 0 if there is no header
    first_line: int  # of the data, which is under any units
    score: Score


def records(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Record]:
    """Yield each row that is not blank, with its line number."""
    tidy = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=strict)
    gap = [""] if separator == WHOLE_LINE else None  # how one column spells a missing value
    return ((reader.line_num, row) for row in reader if "".join(row).strip() or row == gap)


class _Columns:
    """Knows what each column holds, from a sample of the rows that have values."""

    def __init__(self, body: list[list[str]], width: int) -> None:
        columns = [[row[at] for row in body] for at in range(width)]
        self.width = width
        self.filled = sum(2 * sum(map(bool, cells)) > len(body) for cells in columns)  # how many
        self.numeric = [
            at for at, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) > len(body)
        ]
        self.keys = [at for at in self.numeric if _says_which_row(columns[at])]
        # The texts in each column that has no blanks, and that stands before a numeric one.
        self.labels = {
            at: set(columns[at])
            for at in range(max(self.numeric, default=0))
            if at not in self.numeric and all(columns[at])
        }

    def values(self, row: list[str]) -> int:
        return sum(is_value(row[at]) for at in self.numeric if at < len(row))

    def words(self, row: list[str]) -> list[str]:
        """The words that a row has in place of numbers."""
        cells = (row[at].strip() for at in self.numeric if at < len(row))
        return [cell for cell in cells if not is_value(cell) and not is_gap(cell)]

    def is_data(self, row: list[str]) -> bool:
        """Whether a row has values in most of the numeric columns, and no words in them."""
        has_values = 2 * self.values(row) > len(self.numeric)
        return len(row) == self.width and has_values and not self.words(row)

    def has_labels(self, row: list[str]) -> bool:
        """Whether a row's labels all serve in the data, as those of a failed replicate do."""
        known = [row[at] in labels for at, labels in self.labels.items() if at < len(row)]
        return bool(known) and all(known)

    def is_heading(self, row: list[str]) -> bool:
        """Whether a line cannot be data: it has no values, and lacks a field, a label or a key."""
        if any(map(is_value, row)) or self.has_labels(row):
            return False
        if len(row) != self.width or any(row[at] in ("", "-") for at in (*self.labels, *self.keys)):
            return True
        # A word in a key is not enough, since estimates that happen to run 1, 2, 3 pass for a key.
        # But a failed replicate has the same word in every column, and a heading has several.
        words = self.words(row)
        return len(set(words)) > 1 and any(row[at].strip() in words for at in self.keys)


def _says_which_row(cells: list[str]) -> bool:
    """Whether a column holds dates, or counts up as years and replicates do."""
    numbers = [number for number in map(as_number, cells) if number is not None]
    if not numbers:
        return len(set(cells)) > 2 and all(is_value(cell) and _DATE.search(cell) for cell in cells)
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    return len(numbers) == len(cells) and steps - {0} in ({1}, {-1})


def layout_of(lines: list[str], separator: str, header: int | None) -> Layout | None:
    """Find the header and the data under one separator. A `header` of 0 says there is none."""
    everything = list(records(_uncommented(lines, header), separator))
    rows = [(line, row) for line, row in everything if line >= (header or 0)]
    if not rows:
        return None

    # The width is the commonest among the rows that have values. In a tie it is the later rows'.
    with_values = [row for _, row in rows if any(map(is_value, row[:_SAMPLE]))]
    widths = Counter(map(len, reversed(with_values or [row for _, row in rows])))
    width = widths.most_common(1)[0][0]
    if (width == 1) != (separator == WHOLE_LINE):
        return None
    columns = _Columns([row for row in with_values if len(row) == width][-_SAMPLE:], width)

    line, names = rows[0]
    if columns.numeric and not header:
        line, names = _header(rows, columns) or _header_in_comment(lines, line, separator, columns)
    fits = len(names) == width
    if header == 0:
        line, names = 0, []

    # The lines next to the header, such as units under it, give the columns further names.
    below = [(number, row) for number, row in rows if number > line]
    headings = takewhile(lambda record: columns.is_heading(record[1]), below)
    units = [number for number, _ in headings] if columns.numeric else []
    cells = dict(everything)
    upper = takewhile(lambda number: number in cells, range(line - 1, 0, -1))
    aliases = [cells[number] for number in (*units, *upper) if len(cells[number]) == width]

    data_rows = sum(len(row) > width // 2 and columns.values(row) > 0 for _, row in rows)
    score = Score(
        is_mostly_data=2 * data_rows >= len(rows),
        has_numbers=bool(columns.numeric),
        header_fits=fits,
        numeric_share=len(columns.numeric) / (columns.filled or 1),
        width=width,
    )
    stripped = [name.strip() for name in names] or None
    return Layout(separator, width, stripped, aliases, line, max([line, *units]) + 1, score)


def _uncommented(lines: list[str], header: int | None) -> Iterator[str]:
    """Blank out the comments, but for one that the user says is the header."""
    for number, line in enumerate(lines, 1):
        if number == header:
            yield line.lstrip("# ")
        else:
            yield "\n" if is_comment(line) else line


def _header_in_comment(lines: list[str], first: int, separator: str, columns: _Columns) -> Record:
    """Read the comment above the `first` row as a header, as NumPy writes it, or give line 0."""
    above = lines[first - 2] if first > 1 else ""
    _, names = next(records([above.lstrip("# ")], separator), (0, []))
    is_header = len(names) == columns.width and not columns.values(names)
    return (first - 1, names) if is_header else (0, [])


def _header(rows: list[Record], columns: _Columns) -> Record | None:
    """Choose among the lines above the data. Of two that name as many columns, it is the first."""
    top = list(takewhile(lambda record: not columns.is_data(record[1]), rows))
    numbers = {line for line, _ in rows}

    def fitness(record: Record) -> tuple[int, bool, bool]:
        line, row = record  # a title has only one cell, or an empty line under it
        return len(columns.words(row)), any(row[1:]), line + 1 in numbers

    named = [(line, row) for line, row in top if not (is_value(row[0]) or columns.has_labels(row))]
    of_width = [(line, row) for line, row in named if len(row) == columns.width]
    if fitting := [(line, row) for line, row in of_width if columns.words(row)]:
        return max(fitting, key=fitness)
    # A header of another width is the last such line, since titles have any width.
    others = [(line, row) for line, row in named if columns.width / 2 <= len(row) != columns.width]
    return others[-1] if others and not columns.values(others[-1][1]) else None


def is_comment(line: str) -> bool:
    return bool(re.match(r"#(?!N/A|\d)", line))  # but "#2" is a label
