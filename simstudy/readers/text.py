"""Read a text table's cells, and remember the line that each row came from."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.errors import InputError, counted, listing, option
from simstudy.readers.limits import refuse_shape
from simstudy.readers.table import InputTable
from simstudy.readers.text_layout import (
    Layout,
    Record,
    find_layout,
    is_comment,
    is_gap,
    is_value,
    records,
)

_SAMPLE_LINES = 500
_TOP_ROWS = 20
_CHUNK_CELLS = 200_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def from_text(
    path: Path, content: bytes, separators: Iterable[str], header: int | None, skip_notes: bool
) -> InputTable:
    """Read a delimited text table, detecting its encoding, separator and header."""
    # Given next to nothing to judge the prose by, it takes the first encoding that decodes it all.
    match = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=1, cp_isolation=_ENCODINGS
    ).best()
    if match is None or b"\0" in (content := match.output()):
        formats = "CSV, TSV, Parquet, Excel, Stata, .rds or .RData"
        raise InputError(f"{path}: this is not a {formats} file. Save it as one of those")
    try:
        return _from_utf8(path, content, separators, header, skip_notes)
    except InputError:
        if b'\\"' not in content:
            raise
    # R's write.table puts a backslash before a quote. In other files a backslash is only text.
    return _from_utf8(path, content.replace(b'\\"', b'""'), separators, header, skip_notes)


def _from_utf8(
    path: Path, content: bytes, separators: Iterable[str], header: int | None, skip_notes: bool
) -> InputTable:
    def lines() -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")

    sample = list(itertools.islice(lines(), _SAMPLE_LINES))
    if header and not "".join(sample[header - 1 : header]).strip():
        raise InputError(f"{path}:{header}: there are no names here for {option('header')}")
    if not (layout := find_layout(sample, separators, header)):
        raise InputError(f"{path}: the file has no rows")
    refuse_shape(path, 0, layout.width)
    notes: list[str] = []
    if layout.has_notes and skip_notes:
        notes.append(
            f"Took line {layout.header_line} for the header, and skipped the notes under it, up to "
            f"line {layout.first_line - 1}. {option('header')} chooses another."
        )
    elif layout.has_notes:
        layout = replace(layout, first_line=layout.header_line + 1)
    columns, numbers = _read_cells(path, _body(path, lines(), layout, notes), layout.width)
    names = layout.names or [f"column {number}" for number in range(1, layout.width + 1)]
    if len(names) != layout.width:
        names = _align(path, layout, names, columns, sample[numbers[0] - 1])
    top = list(itertools.islice(records(sample, layout.separator), _TOP_ROWS))
    return InputTable(
        path, names, columns, numbers, None, layout.separator, notes, layout.aliases, top
    )


def _strict_records(
    path: Path, lines: Iterator[str], skip: int, separator: str
) -> Iterator[Record]:
    """Yield the rows, refusing an unclosed quote, which would swallow the rest of the file."""
    line = 0
    try:
        for line, row in records(itertools.islice(lines, skip, None), separator, strict=True):
            yield skip + line, row
    except csv.Error as error:
        problem = f"a quote in this row is not closed, or the row is too long ({error})"
        raise InputError(f"{path}:{skip + line + 1}: {problem}") from None


def _body(path: Path, lines: Iterator[str], layout: Layout, notes: list[str]) -> Iterator[Record]:
    """Yield the data rows, skipping comments, repeats of the header and notes under the table."""
    width, offset, footer = layout.width, layout.first_line - 1, list[Record]()
    has_remarks = False

    def misfit(line: int, row: list[str]) -> InputError:
        found = f"this row has {counted(len(row), 'field')}, but most have {width}"
        return InputError(f"{path}:{line}: {found}: {listing(row)[:100]}")

    for line, row in _strict_records(path, lines, offset, layout.separator):
        if row == layout.names:
            continue
        if layout.separator == " " and _ends_in_a_remark(row, width):
            if not has_remarks:
                notes.append(
                    f'Skipped words after the last column, as "{row[width]}" in line {line}.'
                )
            row, has_remarks = row[:width], True
        if len(row) != width or not row[-1]:
            if is_comment(row[0]) and (len(row) != width or not any(row[1:])):
                continue
            is_remark = len(row) != width or not any(row[1:])
            if is_remark and any(row) and not any(map(is_value, row)):
                footer.append((line, row))
                continue
            if len(row) < width or any(map(str.strip, row[width:])):
                raise misfit(line, row)
        for early_line, early in footer:  # data follows, so these were no footer
            if len(early) != width:
                raise misfit(early_line, early)
            yield early_line, early
        footer.clear()
        yield line, row[:width]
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
        chunks.append([pc.utf8_trim_whitespace(pa.array(one, pa.string())) for one in columns])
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
    if missing > 0 and all(pc.all(pc.equal(one, "")).as_py() for one in columns[-missing:]):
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
