"""Convert rows to Arrow columns, and back.

Arrays cross by their buffers, because `pyarrow.array` and `to_numpy` import pandas, which would
add half a second to every command.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simstudy.core.design import Level, is_number, level_text
from simstudy.core.rows import VALUE, Rows, Status, is_remark

if TYPE_CHECKING:
    import pandas as pd


def numbers(values: NDArray[Any]) -> pa.Array:
    """Make an Arrow array of numbers, without a copy."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def texts(values: Sequence[str | None]) -> pa.Array:
    """Make an Arrow array of texts, with None as null."""
    encoded = [(value or "").encode(errors="replace") for value in values]
    present = np.packbits([value is not None for value in values] or [False], bitorder="little")
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = map(pa.py_buffer, (present, offsets, b"".join(encoded)))
    return pa.Array.from_buffers(pa.string(), len(values), list(buffers))


def levels(values: Sequence[Level]) -> pa.Array:
    """Make a factor's column: boolean, integer or float if every level is, and otherwise text."""
    if all(isinstance(value, bool) for value in values):
        return numbers(np.array(values, np.int8)).cast(pa.bool_())
    if all(is_number(value) and not 2**53 < abs(float(value)) < np.inf for value in values):
        return numbers(np.array(values))
    return texts([level_text(value) for value in values])


def to_numpy(column: pa.ChunkedArray | pa.Array) -> NDArray[Any]:
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return array.to_numpy(zero_copy_only=False) if array.null_count else np.from_dlpack(array)


def to_frame(tables: Iterable[pa.Table]) -> "pd.DataFrame":
    return pa.concat_tables(tables).to_pandas()


def factorise(column: pa.ChunkedArray) -> tuple[NDArray[np.int32], list[Any]]:
    """Return each row's index among the column's distinct values, and those values."""
    encoded = column.combine_chunks()
    if not pa.types.is_dictionary(encoded.type) or encoded.null_count:
        plain = encoded.dictionary_decode() if pa.types.is_dictionary(encoded.type) else encoded
        encoded = plain.dictionary_encode(null_encoding="encode")
    return to_numpy(encoded.indices), encoded.dictionary.to_pylist()


def no_messages(size: int) -> NDArray[np.object_]:
    """A read-only column of None, which takes no memory."""
    return np.broadcast_to(np.array(None), size)


def has_message(rows: Rows) -> NDArray[np.bool_]:
    """Mark the rows that have an error, a warning or a remark."""
    if not rows.message.strides[0]:  # all rows share one value, as from `no_messages`
        return rows.message[:1].astype(bool).repeat(len(rows))
    return rows.message.astype(bool)


def has_warning(rows: Rows) -> NDArray[np.bool_]:
    """Mark the rows that succeeded with a warning. A remark does not count."""
    warned = rows.ok & has_message(rows)
    warned[warned] = [not is_remark(message) for message in rows.message[warned]]
    return warned


def to_arrow(rows: Rows, outputs: Iterable[str]) -> dict[str, pa.Array]:
    """Convert rows to Arrow columns: those that every row has, and then the named outputs."""
    said = np.flatnonzero(rows.message.astype(bool))
    distinct = {text: code for code, text in enumerate(set(rows.message[said]), start=1)}
    message_codes = np.zeros(len(rows), np.int32)
    message_codes[said] = [distinct[text] for text in rows.message[said]]
    return {
        "replicate": numbers(rows.replicate),
        "status": texts([status.name for status in Status]).take(numbers(rows.status)),
        "message": texts([None, *distinct]).take(numbers(message_codes)),
        "seconds": numbers(rows.seconds),
    } | {name: (_blobs if name == VALUE else numbers)(rows.column(name)) for name in outputs}


def _blobs(values: NDArray[Any]) -> pa.Array:
    """Make an Arrow array of bytes, in which a row that has none is empty."""
    blobs = [value if type(value) is bytes else b"" for value in values]
    offsets = np.cumsum([0, *map(len, blobs)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(blobs))]
    return pa.Array.from_buffers(pa.large_binary(), len(blobs), buffers)


def _column(table: pa.Table, name: str) -> NDArray[Any]:
    if name == VALUE:
        return np.array([blob or None for blob in table[name].to_pylist()], object)
    return to_numpy(table[name])


def from_arrow(table: pa.Table, outputs: Iterable[str]) -> Rows:
    """Convert a table to rows. It is quickest if `status` was read as a dictionary."""
    status_codes, statuses = factorise(table["status"])
    message = no_messages(len(table))
    if table["message"].null_count < len(table):
        message_codes, messages = factorise(table["message"])
        message = np.array(messages, object)[message_codes]
    return Rows(
        to_numpy(table["replicate"]),
        np.array([Status[name] for name in statuses], np.int8)[status_codes],
        message,
        to_numpy(table["seconds"]),
        {name: _column(table, name) for name in outputs},
    )
