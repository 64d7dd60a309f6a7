"""Find a text table's separator and header, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from simstudy.tables.numbers import MISSING

_WHOLE_LINE = "\0"  # the separator of a table with one column
_SEPARATORS = ("\t", ";", ",", "|", " ", _WHOLE_LINE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_VALUE = re.compile(
    r"[-+−]?(\d{1,3}([.,'\s]\d{3})+|\d*)[.,]?\d+(e[-+]?\d+)?|[-+]?inf"
    r"|\d{1,4}[-/.]\d{1,4}([-/.]\d{1,4})?([t ]\d+:[-+\d:.z apm]+)?|\d+:[\d:.]+"
    rf"|\d{{4}}[- ]?[qm]\d+|q\d[- ]\d{{4}}|(\d+[-/. ]+)?{_MONTH}[-/. ]+\d[-\d,: ]*",
    re.IGNORECASE,
)
_MISSING = re.compile(MISSING, re.IGNORECASE)
_MOST_ABOVE_HEADER = 2  # rows that look like data, such as "Year,2020"


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int  # of the data rows
    names: list[str] | None
    header_line: int  # 0 if there is no header
    first_line: int  # of the data
    score: tuple[bool, bool, bool, float, int]


def is_value(text: str) -> bool:
    """Whether it looks like a number or a date."""
    return len(text) < 60 and bool(_VALUE.fullmatch(text.strip()))


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line where it ends."""
    tidy = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader if "".join(row).strip())


def find_layout(lines: list[str]) -> Layout | None:
    """The reading that gives columns of values under a header of the same width."""
    layouts = (_layout(lines, separator) for separator in _SEPARATORS)
    return max(filter(None, layouts), key=lambda layout: layout.score, default=None)


def _layout(lines: list[str], separator: str) -> Layout | None:
    uncommented = ("\n" if is_comment(line) else line for line in lines)
    rows = list(records(uncommented, separator))
    if not rows:
        return None
    with_values = [row for _, row in rows if any(map(is_value, row[:50]))]
    widths = Counter(map(len, reversed(with_values or [row for _, row in rows])))
    width = widths.most_common(1)[0][0]
    if (width == 1) != (separator == _WHOLE_LINE):
        return None
    body = [row for row in with_values if len(row) == width][-50:]
    numeric = [j for j in range(width) if 2 * sum(is_value(row[j]) for row in body) > len(body)]

    def is_data(row: list[str]) -> bool:
        return len(row) > width // 2 and any(is_value(row[j]) for j in numeric if j < len(row))

    def is_header(row: list[str]) -> bool:
        filled = sum(not _MISSING.fullmatch(text.strip()) for text in row)
        return not is_data(row) and 2 * filled >= width and len(row) > (width > 2)

    data = [index for index, (_, row) in enumerate(rows) if is_data(row)]
    header = None if data else rows[0]
    for index in data[: _MOST_ABOVE_HEADER + 1]:
        above = [one for one in rows[:index] if is_header(one[1])][-1:]
        if above and (not header or len(above[0][1]) == width):
            header = above[0]
    first = header[0] + 1 if header else rows[data[0]][0]
    if not header and first > 1 and is_comment(lines[first - 2]):  # as NumPy writes it
        comment = list(records([lines[first - 2].lstrip("# ")], separator))
        header = (first - 1, comment[0][1]) if comment and len(comment[0][1]) == width else None
    names = [name.strip() for name in header[1]] if header else None
    fits = names is not None and len(names) == width
    score = 2 * len(data) >= len(rows), bool(numeric), fits, len(numeric) / width, width
    return Layout(separator, width, names, header[0] if header else 0, first, score)


def is_comment(line: str) -> bool:
    return line.startswith("#") and not line.startswith("#N/A")
