"""Tables whose columns have types: DataFrames, and the files of Parquet, Stata and R."""

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from simstudy.readers.limits import refuse_bytes, refuse_shape
from simstudy.readers.table import InputTable

if TYPE_CHECKING:
    import pandas as pd


def from_stata(path: Path, content: bytes) -> InputTable:
    """With value labels in place of their codes."""
    import pandas as pd

    with warnings.catch_warnings(action="ignore"):
        return read_frame(pd.read_stata(io.BytesIO(content)), path)


def from_rds(path: Path, content: bytes) -> InputTable:
    from simstudy.readers.rds import frame_of

    return read_frame(frame_of(path, content), path)


def from_parquet(path: Path, content: bytes) -> InputTable:
    file = pq.ParquetFile(pa.BufferReader(content))
    refuse_shape(path, file.metadata.num_rows, file.metadata.num_columns)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    refuse_bytes(path, sum(group.total_byte_size for group in groups))
    if file.schema_arrow.pandas_metadata:  # only pandas can read the index and periods it stored
        import pandas as pd

        return read_frame(pd.read_parquet(io.BytesIO(content)), path)
    table = file.read()
    return _from_arrow(path, table.column_names, table.columns)


def read_frame(frame: "pd.DataFrame", path: Path | str = "the DataFrame") -> InputTable:
    """Its index counts as columns."""
    refuse_shape(path, *frame.shape)
    names = [name or "" for name in frame.index.names]
    frame = frame.reset_index(names=names, allow_duplicates=True)
    columns = [pa.chunked_array([_from_pandas(column)]) for _, column in frame.items()]
    return _from_arrow(path, list(map(str, frame.columns)), columns)


def _from_pandas(column: "pd.Series") -> pa.Array:
    if str(column.dtype).startswith("period"):
        return pa.array(column.dt.to_timestamp())
    try:
        return pa.array(column)
    except pa.ArrowException:  # of mixed types, so read it as a file's would be
        return pa.array(column.map(str, na_action="ignore"), from_pandas=True)


def _from_arrow(path: Path | str, names: list[str], columns: list[pa.ChunkedArray]) -> InputTable:
    kept = [index for index, column in enumerate(columns) if not pa.types.is_nested(column.type)]
    plain = [_plain(columns[index]) for index in kept]
    return InputTable(path, [names[index] for index in kept], plain, None, None)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_large_string(column.type):
        column = column.cast(pa.string())
    if pa.types.is_string(column.type):
        column = pc.utf8_trim_whitespace(column)
    if pa.types.is_float32(column.type):  # by its digits, so that 0.1 stays 0.1
        column = column.cast(pa.string()).cast(pa.float64())
    return column
