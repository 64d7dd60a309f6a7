"""Read tables whose columns have types: DataFrames, and Parquet, Stata and R files."""

import io
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from simstudy.readers.limits import refuse_bytes, refuse_shape
from simstudy.readers.table import InputTable

if TYPE_CHECKING:
    import pandas as pd


def from_stata(path: Path, content: bytes) -> InputTable:
    """Read a Stata file, with value labels in place of their codes.

    A label that two codes share gets its code too.
    """
    from pandas.io.stata import StataReader

    with warnings.catch_warnings(action="ignore"), StataReader(io.BytesIO(content)) as reader:
        frame, label_sets = reader.read(convert_categoricals=False), reader.value_labels()
        for name, label_set in zip(frame, reader._lbllist, strict=True):  # it has no public name
            labels = label_sets.get(label_set, {})
            uses = Counter(labels.values())
            texts = {
                code: f"{text} ({code})" if uses[text] > 1 else text
                for code, text in labels.items()
            }
            frame[name] = frame[name].astype(object).replace(texts) if texts else frame[name]
    return read_frame(frame, path)


def from_parquet(path: Path, content: bytes) -> InputTable:
    file = pq.ParquetFile(pa.BufferReader(content))
    refuse_shape(path, file.metadata.num_rows, file.metadata.num_columns)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    refuse_bytes(path, sum(group.total_byte_size for group in groups))
    if file.schema_arrow.pandas_metadata:  # only pandas can read the index and periods it stored
        import pandas as pd

        return read_frame(pd.read_parquet(io.BytesIO(content)), path)
    table = file.read()
    return _table(path, table.column_names, table.columns)


def read_frame(frame: "pd.DataFrame", path: Path | str = "the DataFrame") -> InputTable:
    """Convert a DataFrame to a table, in which its index counts as columns."""
    refuse_shape(path, *frame.shape)
    names = [name or "" for name in frame.index.names]
    frame = frame.reset_index(names=names, allow_duplicates=True)
    return _table(path, list(map(str, frame.columns)), [column for _, column in frame.items()])


def _table(path: Path | str, names: list[str], columns: list[Any]) -> InputTable:
    """Build a table, leaving out columns of neither numbers nor text, such as fitted models."""
    table = InputTable(path, [], [], None, None)
    for name, column in zip(names, columns, strict=True):
        with suppress(pa.ArrowException, UnicodeError):
            plain = _plain(column if isinstance(column, pa.ChunkedArray) else _from_pandas(column))
            if not (pa.types.is_floating(plain.type) or pa.types.is_integer(plain.type)):
                plain.cast(pa.string())  # which raises if it has no text
            table.names.append(name)
            table.columns.append(plain)
    return table


def _from_pandas(column: "pd.Series") -> pa.ChunkedArray:
    if str(column.dtype).startswith("period"):
        column = column.dt.to_timestamp()
    try:
        array = pa.array(column)
    except (pa.ArrowException, OverflowError):  # of mixed types, so read it as a file's would be
        array = pa.array(column.map(str, na_action="ignore"), from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_timestamp(column.type) and column.type.tz:  # Arrow knows no zones on Windows
        column = _from_pandas(column.to_pandas().map(str, na_action="ignore"))
    if pa.types.is_large_string(column.type):
        column = column.cast(pa.string())
    if pa.types.is_string(column.type):
        column = pc.utf8_trim_whitespace(column)
    if pa.types.is_float32(column.type):  # by its digits, so that 0.1 stays 0.1
        column = column.cast(pa.string()).cast(pa.float64())
    return column
