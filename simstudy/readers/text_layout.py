"""Find a text table's separator and header, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from simstudy.readers.numbers import MISSING

WHOLE_LINE = "\0"  # the separator of a table with one column
SEPARATORS = ("\t", ";", ",", "|", " ", WHOLE_LINE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_VALUE = re.compile(
    r"[-+−]?(\d{1,3}([.,'\s]\d{3})+|\d*)[.,]?\d+(e[-+]?\d+)?|[-+]?inf"
    r"|\d{1,4}[-/.]\d{1,4}([-/.]\d{1,4})?([t ]\d+:[-+\d:.a-z ]+)?|\d+:[\d:.]+"
    rf"|\d{{4}}[- ]?[qm]\d+|q\d[- ]\d{{4}}|(\d+[-/. ]+)?{_MONTH}[-/. ]+\d[-\d,: ]*"
    rf"|\d{{4}}[- ]{_MONTH}",
    re.IGNORECASE,
)
_MISSING = re.compile(MISSING, re.IGNORECASE)
_MOST_ABOVE_HEADER = 2  # rows that look like data, such as "Year,2020"

Record = tuple[int, list[str]]  # the line where a row ends, and its cells


@dataclass(frozen=True)
class Layout:
    """Describes one way to read a text table. The one with the highest `score` is used."""

    separator: str
    width: int  # of the data rows
    names: list[str] | None
    aliases: list[list[str]]  # the other rows that could be the header
    header_line: int  # 0 if there is no header
    first_line: int  # of the data
    has_notes: bool  # between the header and the data
    # Compared in order: most rows are data, a column is numeric, the header fits, the numeric
    # share of the columns, and the width.
    score: tuple[bool, bool, bool, float, int]


def is_value(text: str) -> bool:
    """Whether it looks like a number or a date."""
    return len(text) < 60 and bool(_VALUE.fullmatch(text.strip().rstrip("*")))


def is_gap(text: str) -> bool:
    return bool(_MISSING.fullmatch(text.strip()))


def records(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Record]:
    """Yield each row that is not blank, with its line number."""
    tidy = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=strict)
    gap = [""] if separator == WHOLE_LINE else None  # how one column spells a missing value
    return ((reader.line_num, row) for row in reader if "".join(row).strip() or row == gap)


def find_layout(
    lines: list[str], separators: Iterable[str], header: int | None = None
) -> Layout | None:
    """Choose the separator and header that best give columns of values under their names.

    `header` is its line if the user gave it, or 0 to read the rows without names.
    """
    layouts = (_layout(lines, separator, header) for separator in separators)
    return max(filter(None, layouts), key=lambda layout: layout.score, default=None)


def _is_text(cell: str) -> bool:
    return not is_value(cell) and not is_gap(cell)


def _layout(lines: list[str], separator: str, header: int | None) -> Layout | None:
    """Find the header, the notes and the first line of data under one separator, and score that."""
    uncommented = (
        line.lstrip("# ") if number == header else "\n" if is_comment(line) else line
        for number, line in enumerate(lines, 1)
    )
    rows = [row for row in records(uncommented, separator) if row[0] >= (header or 0)]
    if not rows:
        return None
    with_values = [row for _, row in rows if any(map(is_value, row[:50]))]
    widths = Counter(map(len, reversed(with_values or [row for _, row in rows])))
    width = widths.most_common(1)[0][0]
    if (width == 1) != (separator == WHOLE_LINE):
        return None
    body = [row for row in with_values if len(row) == width][-50:]
    numeric = [j for j in range(width) if 2 * sum(is_value(row[j]) for row in body) > len(body)]

    def has_values(row: list[str]) -> bool:
        return len(row) > width // 2 and any(is_value(row[j]) for j in numeric if j < len(row))

    def is_header(row: list[str]) -> bool:
        """Whether a row has no values, and could name the columns."""
        filled = [j for j, text in enumerate(row) if not is_gap(text)]
        names_values = any(j in filled for j in numeric) or len(row) != width
        return (
            not has_values(row)
            and names_values
            and 2 * len(filled) >= width
            and len(row) > (width > 2)
        )

    def is_data(row: list[str]) -> bool:
        """Tell data from a note like "Decimals,2", which has a word where data have a number."""
        is_labelled = 0 in numeric and _is_text(row[0]) and not any(map(str.isdigit, row[0]))
        return has_values(row) and not is_labelled

    def names_in(record: Record) -> tuple[bool, int]:
        """Score a possible header by its distinct words, of which notes and units have fewer.

        The first cell is left out, since it may be the row's own label.
        """
        words = {cell for cell in record[1][1:] if cell[:1].isalpha()}
        return len(record[1]) == width, len(words)

    data = [index for index, (_, row) in enumerate(rows) if is_data(row)]
    headers, start = ([], data[0]) if data else (rows[:1], 0)
    for index in data[: _MOST_ABOVE_HEADER + 1]:
        above = [one for one in rows[:index] if is_header(one[1])]
        if len(above) > len(headers) and (not headers or len(above[-1][1]) == width):
            headers, start = above, index
    if header:
        headers, start = rows[:1], next((index for index in data if index), 0)
    elif not headers:
        valued = [one for one in rows if has_values(one[1])]
        headers = _unusual_header(lines, separator, valued, numeric)
    # A header of another width is the last of them, since titles have any width.
    fitting = headers if headers and len(headers[-1][1]) == width else headers[-1:]
    line, names = max(reversed(fitting), key=names_in, default=(0, None))

    def is_note(row: list[str]) -> bool:
        """Whether a row holds notes or units. Units may be all dashes, which data never are."""
        says_nothing = width > 1 and all(is_gap(cell) for cell in row)
        return says_nothing or any(_is_text(row[j]) for j in numeric if j < len(row))

    notes = [end for end, row in rows[:start] if end > line and is_note(row)]
    first_line = max([line, *notes]) + 1 if line else rows[data[0]][0]
    aliases = [row for end, row in reversed(headers) if end != line and len(row) == width]
    fits = names is not None and len(names) == width
    filled = sum(2 * sum(bool(row[j]) for row in body) > len(body) for j in range(width))
    score = 2 * len(data) >= len(rows), bool(numeric), fits, len(numeric) / (filled or 1), width
    names = None if header == 0 or not names else [name.strip() for name in names]
    return Layout(separator, width, names, aliases, line, first_line, bool(line and notes), score)


def _unusual_header(
    lines: list[str], separator: str, data: list[Record], numeric: list[int]
) -> list[Record]:
    """Find a header that is partly numbers, or pandas' 0, 1, …, or NumPy's comment."""
    (line, first), rest = data[0], [row for _, row in data[1:]]
    cells = [first[j].strip() for j in numeric if j < len(first)]
    if any(map(_is_text, cells)):
        return data[:1]
    named = first[1:] if first[0] == "" else first
    if named == list(map(str, range(len(named)))) and rest and all("." in row[-1] for row in rest):
        return data[:1]
    above = lines[line - 2] if line > 1 else ""
    comment = records([above.lstrip("# ")] if is_comment(above) else [], separator)
    return [(line - 1, row) for _, row in comment if len(row) == len(first)]


def is_comment(line: str) -> bool:
    return line.startswith("#") and not line.startswith("#N/A")
