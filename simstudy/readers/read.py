"""Read a table's cells, and remember the line that each row came from."""

import csv
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from simstudy.errors import InputError, counted, listing
from simstudy.readers.layout import Layout, Record, find_layout, is_comment, is_value, records
from simstudy.readers.table import InputTable

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 500_000_000
MAX_COLUMNS = 2000
MAX_CELLS = 200_000_000
_SAMPLE_LINES = 500
_CHUNK_CELLS = 200_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_table(path: Path, decimal: str | None = None) -> InputTable:
    """`decimal` is "point" or "comma", for numbers that could have either."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a table may have at most {MAX_BYTES:,} bytes")
        with path.open("rb") as file:
            content = file.read(MAX_BYTES)
        if content.startswith(b"PAR1"):
            return _from_parquet(path, content, decimal)
        return _from_text(path, content, decimal)
    except OSError as error:
        raise InputError(f"{path}: cannot read the table: {error.strerror or error}") from None
    except (csv.Error, pa.ArrowException) as error:
        raise InputError(f"{path}: cannot read the table: {error}") from None


def _refuse_size(path: Path | str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise InputError(f"{path}: a table may have at most {limits}")


def _from_parquet(path: Path, content: bytes, decimal: str | None) -> InputTable:
    file = pq.ParquetFile(pa.BufferReader(content))
    _refuse_size(path, file.metadata.num_rows, file.metadata.num_columns)
    table = file.read()
    if table.schema.pandas_metadata:  # only pandas can read the index and the periods it stored
        return read_frame(table.to_pandas(), decimal, path)
    return _from_arrow(path, table.column_names, table.columns, decimal)


def read_frame(
    frame: "pd.DataFrame", decimal: str | None = None, path: Path | str = "the DataFrame"
) -> InputTable:
    """Its index counts as columns."""
    _refuse_size(path, *frame.shape)
    names = [name or "" for name in frame.index.names]
    frame = frame.reset_index(names=names, allow_duplicates=True)
    columns = [pa.chunked_array([_from_pandas(column)]) for _, column in frame.items()]
    return _from_arrow(path, list(map(str, frame.columns)), columns, decimal)


def _from_pandas(column: "pd.Series") -> pa.Array:
    if str(column.dtype).startswith("period"):
        return pa.array(column.dt.to_timestamp())
    try:
        return pa.array(column)
    except pa.ArrowException:  # of mixed types, so read it as a file's would be
        return pa.array(column.map(str, na_action="ignore"), from_pandas=True)


def _from_arrow(
    path: Path | str, names: list[str], columns: list[pa.ChunkedArray], decimal: str | None
) -> InputTable:
    kept = [index for index, column in enumerate(columns) if not pa.types.is_nested(column.type)]
    plain = [_plain(columns[index]) for index in kept]
    return InputTable(path, [names[index] for index in kept], plain, None, decimal)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_float32(column.type):  # by its digits, so that 0.1 stays 0.1
        column = column.cast(pa.string()).cast(pa.float64())
    return column


def _from_text(path: Path, content: bytes, decimal: str | None) -> InputTable:
    # Given next to nothing to judge the prose by, it takes the first encoding that decodes it all.
    match = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=1, cp_isolation=_ENCODINGS
    ).best()
    if match is None or b"\0" in (content := match.output()):
        raise InputError(f"{path}: this is not a CSV, TSV or Parquet file. Save it as one of those")

    def lines() -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")

    sample = list(itertools.islice(lines(), _SAMPLE_LINES))
    if not (layout := find_layout(sample)):
        raise InputError(f"{path}: the file has no rows")
    _refuse_size(path, 0, layout.width)
    notes: list[str] = []
    columns, numbers = _read_cells(path, _body(path, lines(), layout, notes), layout.width)
    names = layout.names or [f"column {number}" for number in range(1, layout.width + 1)]
    if len(names) != layout.width:
        names = _align(path, layout, names, columns, sample[numbers[0] - 1])
    return InputTable(
        path, names, columns, numbers, decimal, layout.separator, notes, layout.aliases
    )


def _strict_records(
    path: Path, lines: Iterator[str], skip: int, separator: str
) -> Iterator[Record]:
    """A lenient reader would take all that follows an unclosed quote for one cell."""
    line = 0
    try:
        for line, row in records(itertools.islice(lines, skip, None), separator, strict=True):
            yield skip + line, row
    except csv.Error as error:
        problem = f"a quote in this row is not closed, or the row is too long ({error})"
        raise InputError(f"{path}:{skip + line + 1}: {problem}") from None


def _body(path: Path, lines: Iterator[str], layout: Layout, notes: list[str]) -> Iterator[Record]:
    """The data rows: not comments, the header again, or the notes under the table."""
    width, offset, footer = layout.width, layout.first_line - 1, list[Record]()

    def misfit(line: int, row: list[str]) -> InputError:
        found = f"this row has {counted(len(row), 'field')}, but most have {width}"
        return InputError(f"{path}:{line}: {found}: {listing(row)[:100]}")

    for line, row in _strict_records(path, lines, offset, layout.separator):
        if row == layout.names:
            continue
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
        "Edit the header so that each field has one name"
    )
