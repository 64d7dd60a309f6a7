"""Read a text table's cells, and remember the line that each row came from."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.core.errors import InputError, counted, listing, option
from simstudy.readers.limits import refuse_shape
from simstudy.readers.numbers import is_gap, is_value
from simstudy.readers.table import InputTable
from simstudy.readers.text_layout import Layout, Record, is_comment, layout_of, records

_SAMPLE_LINES = 500  # from which the layout is found
_TOP_ROWS = 20  # kept as they are, since a published table may have several rows of headings
_CHUNK_CELLS = 200_000  # converted at a time
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NUMERAL = re.compile(r"[-+−]?\.?\d")
_NOTE = re.compile(r"# |(sources?|notes?)\b.*:", re.IGNORECASE)


def from_text(
    path: Path, content: bytes, separators: Iterable[str], header: int | None
) -> InputTable:
    """Read a delimited text table, detecting its encoding, separator and header."""
    # These settings stop the library from judging the prose, so it takes the first encoding that
    # decodes the whole file.
    match = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=1, cp_isolation=_ENCODINGS
    ).best()
    if match is None or b"\0" in (content := match.output()):
        formats = "CSV, TSV, Parquet, Excel, Stata, .rds or .RData"
        raise InputError(f"{path}: this is not a {formats} file. Save it as one of those")
    # R's write.table puts a backslash before a quote. At the end of a cell it may be only text.
    if re.search(rb'\\"[^,;|\t\r\n"]', content):
        content = content.replace(b'\\"', b'""')

    def lines() -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")

    sample = list(itertools.islice(lines(), _SAMPLE_LINES))
    if header and not "".join(sample[header - 1 : header]).strip():
        raise InputError(f"{path}:{header}: there are no names here for {option('header')}")
    layouts = filter(None, (layout_of(sample, separator, header) for separator in separators))
    if not (layout := max(layouts, key=lambda candidate: candidate.score, default=None)):
        raise InputError(f"{path}: the file has no rows")
    refuse_shape(path, 0, layout.width)
    notes: list[str] = []
    if layout.first_line > layout.header_line + 1:
        notes.append(f"Skipped the text above the data, up to line {layout.first_line - 1}.")
    columns, numbers = _read_cells(path, _body(path, lines(), layout, notes), layout.width)
    first = [text for column in columns if (text := column[0].as_py())]
    is_like_pandas = first == list(map(str, range(len(first)))) and "." in str(columns[-1][-1])
    if is_like_pandas and header is None and not layout.names:  # which calls its columns 0, 1, …
        cure = f"Give {option('header')} {numbers[0]} if it is, and {option('header')} 0 if not"
        raise InputError(f"{path}:{numbers[0]}: this line may be a header. {cure}")
    names = layout.names or [f"column {number}" for number in range(1, layout.width + 1)]
    if len(names) != layout.width:
        names = _align(path, layout, names, columns, sample[numbers[0] - 1])
    top = list(itertools.islice(records(sample, layout.separator), _TOP_ROWS))
    return InputTable(
        path, names, columns, numbers, None, layout.separator, notes, layout.aliases, top
    )


def _body(path: Path, lines: Iterator[str], layout: Layout, notes: list[str]) -> Iterator[Record]:
    """Yield the data rows, skipping comments, repeats of the header and notes under the table.

    A note has no values, and no row begins as it does. If it has as many fields as a row, it must
    also follow an empty line, or begin with "Source:" or "Note:".
    """
    width, previous = layout.width, layout.first_line - 1
    footer: list[Record] = []  # the lines that look like notes, since the last row of data
    first_cells: set[str] = set()
    remarks = []

    def fitted(line: int, row: list[str]) -> Record:
        if len(row) < width or any(map(str.strip, row[width:])):
            found = f"this row has {counted(len(row), 'field')}, but most have {width}"
            raise InputError(f"{path}:{line}: {found}: {listing(row)[:100]}")
        first_cells.add(row[0])
        return line, row[:width]

    below = ("" if number < layout.first_line else text for number, text in enumerate(lines, 1))
    try:
        for line, row in records(below, layout.separator, strict=True):
            is_apart = line > previous + 1 or bool(footer)  # from the data, by an empty line
            previous = line
            if row == layout.names:
                continue
            if layout.separator == " " and _ends_in_a_remark(row, width):
                remarks.append(f'"{row[width]}" in line {line}')
                row = row[:width]
            has_one_cell = width > 1 and not row[-1] and not any(row[1:])
            is_misshapen = len(row) != width or has_one_cell
            if is_misshapen and any(row) and row[0] not in first_cells:
                if is_comment(row[0]) and (len(row) != width or _NOTE.match(row[0])):
                    continue
                is_note = len(row) != width or is_apart or _NOTE.match(row[0])
                has_values = any(map(is_value, row)) or any(map(_NUMERAL.match, row[1:]))
                if is_note and not has_values and not is_gap(row[0]):
                    footer.append((line, row))
                    continue
            while footer:  # data follows, so these were no footer
                yield fitted(*footer.pop(0))
            yield fitted(line, row)
    except csv.Error as error:  # an open quote would swallow the rest of the file
        problem = f"a quote in this row is not closed, or the row is too long ({error})"
        raise InputError(f"{path}:{previous + 1}: {problem}") from None
    if remarks:
        notes.append(f"Skipped words after the last column, as {remarks[0]}.")
    if footer:
        notes.append(f"Skipped the text under the table, from line {footer[0][0]}.")


def _ends_in_a_remark(row: list[str], width: int) -> bool:
    """Whether a row of numbers and dates is followed by words, such as "Provisional"."""
    is_data = len(row) > width and all(is_value(cell) or is_gap(cell) for cell in row[:width])
    return is_data and not any(is_value(cell) or is_gap(cell) for cell in row[width:])


def _read_cells(
    path: Path, rows: Iterator[Record], width: int
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    chunks, numbers = [], []
    while chunk := list(itertools.islice(rows, _CHUNK_CELLS // width)):
        numbers.append(np.array([line for line, _ in chunk]))
        columns = zip(*(row for _, row in chunk), strict=True)
        chunks.append([pc.utf8_trim_whitespace(pa.array(cells, pa.string())) for cells in columns])
    if not chunks:
        raise InputError(f"{path}: the table has a header but no rows")
    return [pa.chunked_array(parts) for parts in zip(*chunks, strict=True)], np.concatenate(numbers)


def _align(
    path: Path, layout: Layout, names: list[str], columns: list[pa.ChunkedArray], first_row: str
) -> list[str]:
    """Name every column, where the header's width differs for a reason that can be seen."""
    missing, size = layout.width - len(names), len(columns[0])
    if missing < 0 and not any(names[missing:]):
        return names[:missing]
    if missing > 0 and all(pc.all(pc.equal(column, "")).as_py() for column in columns[-missing:]):
        return names + [""] * missing
    if missing == 1 and pc.count_distinct(columns[0]).as_py() == size:  # R's row names
        counts = columns[0].to_pylist() == [str(number) for number in range(1, size + 1)]
        if counts or first_row.startswith('"'):
            return ["", *names]
    raise InputError(
        f"{path}:{layout.header_line}: the header has {counted(len(names), 'name')}, but the rows "
        f"have {counted(layout.width, 'field')}, so it is unclear which name is whose. "
        f'Give each field one name, or with {option("header")} 0 call them "column 1" and so on'
    )
