"""Find a text table's separator and header, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from simstudy.readers.numbers import MISSING

_WHOLE_LINE = "\0"  # the separator of a table with one column
_SEPARATORS = ("\t", ";", ",", "|", " ", _WHOLE_LINE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_VALUE = re.compile(
    r"[-+−]?(\d{1,3}([.,'\s]\d{3})+|\d*)[.,]?\d+(e[-+]?\d+)?|[-+]?inf"
    r"|\d{1,4}[-/.]\d{1,4}([-/.]\d{1,4})?([t ]\d+:[-+\d:.a-z ]+)?|\d+:[\d:.]+"
    rf"|\d{{4}}[- ]?[qm]\d+|q\d[- ]\d{{4}}|(\d+[-/. ]+)?{_MONTH}[-/. ]+\d[-\d,: ]*",
    re.IGNORECASE,
)
_MISSING = re.compile(MISSING, re.IGNORECASE)
_MOST_ABOVE_HEADER = 2  # rows that look like data, such as "Year,2020"

Record = tuple[int, list[str]]  # a row, after the line where it ends


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int  # of the data rows
    names: list[str] | None
    aliases: list[str]  # the row above, since the header may be a row of units
    header_line: int  # 0 if there is no header
    first_line: int  # of the data
    score: tuple[bool, bool, bool, float, int]


def is_value(text: str) -> bool:
    """Whether it looks like a number or a date."""
    return len(text) < 60 and bool(_VALUE.fullmatch(text.strip()))


def records(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Record]:
    """The rows that are not blank."""
    tidy = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=strict)
    gap = [""] if separator == _WHOLE_LINE else None  # how one column spells a missing value
    return ((reader.line_num, row) for row in reader if "".join(row).strip() or row == gap)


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
        filled = [j for j, text in enumerate(row) if not _MISSING.fullmatch(text.strip())]
        names_values = any(j in filled for j in numeric) or len(row) != width
        return (
            not is_data(row)
            and names_values
            and 2 * len(filled) >= width
            and len(row) > (width > 2)
        )

    data = [index for index, (_, row) in enumerate(rows) if is_data(row)]
    headers = [] if data else rows[:1]
    for index in data[: _MOST_ABOVE_HEADER + 1]:
        above = [one for one in rows[:index] if is_header(one[1])]
        if above and (not headers or len(above[-1][1]) == width):
            headers = above
    if not headers:
        headers = _unusual_header(lines, separator, [rows[index] for index in data], numeric)
    line, names = headers[-1] if headers else (0, None)
    aliases = headers[-2][1] if len(headers) > 1 and len(headers[-2][1]) == width else []
    fits = names is not None and len(names) == width
    score = 2 * len(data) >= len(rows), bool(numeric), fits, len(numeric) / width, width
    names = names and [name.strip() for name in names]
    return Layout(
        separator, width, names, aliases, line, line + 1 if line else rows[data[0]][0], score
    )


def _unusual_header(
    lines: list[str], separator: str, data: list[Record], numeric: list[int]
) -> list[Record]:
    """A header that is partly numbers, or pandas' 0, 1, …, or NumPy's comment."""
    (line, first), rest = data[0], [row for _, row in data[1:]]
    cells = [first[j].strip() for j in numeric if j < len(first)]
    if any(not is_value(text) and not _MISSING.fullmatch(text) for text in cells):
        return data[:1]
    named = first[1:] if first[0] == "" else first
    if named == list(map(str, range(len(named)))) and rest and all("." in row[-1] for row in rest):
        return data[:1]
    above = lines[line - 2] if line > 1 else ""
    comment = records([above.lstrip("# ")] if is_comment(above) else [], separator)
    return [(line - 1, row) for _, row in comment if len(row) == len(first)]


def is_comment(line: str) -> bool:
    return line.startswith("#") and not line.startswith("#N/A")
