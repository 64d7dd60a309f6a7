"""Write Python's values in the format that `reading.py` describes, which R reads quickly."""

import numbers
import struct
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from simstudy.languages.r.reading import (
    HAS_ATTRIBUTES,
    HAS_TAG,
    IN_UTF8,
    IS_OBJECT,
    NA_INTEGER,
    Type,
)

_HEADER = b"B\n" + struct.pack("3i", 2, 0x30500, 0x20300)  # version 2, by R 3.5 for R 2.3 on
_NA_REAL = np.frombuffer(struct.pack("Q", 0x7FF00000000007A2))[0]
_NULL = struct.pack("i", Type.null)
_SCALARS = (numbers.Real, np.bool_, str, type(None))
_pair = struct.Struct("2i").pack


def serialised(value: Any) -> bytes:
    return _HEADER + _item(value)


def serialised_message(requests: list[bytes]) -> bytes:
    """Join requests into one list, which R reads in one go."""
    return b"".join([_HEADER, _pair(Type.list, len(requests)), *requests])


def serialised_request(seed: Any, action: str, details: Mapping[str, Any]) -> bytes:
    """Write one item of a message. `seed` is an array of 32-bit integers."""
    state = _vector(Type.integer, len(seed), seed.tobytes())
    head, names = _pair(Type.list | HAS_ATTRIBUTES, 3), _names(("seed", "action", "details"))
    return b"".join([head, state, _item(action), _item(details), names])


def _item(value: Any) -> bytes:
    if quick := _QUICK.get(type(value)):
        return quick(value)
    if value is None:
        return _NULL
    if isinstance(value, str):
        return _strings([value])
    if isinstance(value, bytes):
        return _raw(value)
    if isinstance(value, Mapping):
        return _mapping(value)
    if isinstance(value, list | tuple):
        if hasattr(value, "_asdict"):
            return _item(value._asdict())
        kinds = {isinstance(item, str) for item in value if item is not None}
        if len(kinds) == 1 and all(isinstance(item, _SCALARS) for item in value):
            return _array(np.array(value), {})
        return _list(value, {})
    if hasattr(value, "columns"):  # a DataFrame, told so without importing pandas
        return _frame(value)
    if hasattr(value, "iloc"):  # a Series
        names = _labels(value.index)
        return _column(value, {"names": names} if names else {})
    if hasattr(value, "isna"):  # a Categorical, or another array of pandas
        return _column(value, {})
    if isinstance(value, np.ndarray | np.generic | numbers.Number | range):
        return _array(np.asanyarray(value), {})
    if type(value).__name__ == "NAType":
        return _array(np.array([None]), {})
    raise TypeError(f"R cannot take {type(value).__name__}. Use arrays, frames, lists and mappings")


def _raw(value: bytes) -> bytes:
    return _pair(Type.raw, len(value)) + value


def _mapping(value: Mapping[Any, Any]) -> bytes:
    content = b"".join(map(_item, value.values()))
    return _pair(Type.list | HAS_ATTRIBUTES, len(value)) + content + _names(tuple(map(str, value)))


@lru_cache(maxsize=256)
def _names(names: tuple[str, ...]) -> bytes:
    """A list's attributes, if it has only its names."""
    return _pair(Type.pairs | HAS_TAG, Type.symbol) + _text("names") + _strings([*names]) + _NULL


def _frame(frame: Any) -> bytes:
    attributes = {
        "names": _strings(list(map(str, frame.columns))),
        "class": _strings(["data.frame"]),
        "row.names": _labels(frame.index)
        or _vector(Type.integer, 2, _pair(NA_INTEGER, -len(frame))),
    }
    columns = b"".join([_column(column, {}) for _, column in frame.items()])
    return _vector(Type.list, frame.shape[1], columns, attributes)


def _labels(index: Any) -> bytes:
    """Serialise an index as names. Integers, as left by a filter or a resample, give none."""
    return b"" if index.dtype.kind in "iu" else _strings(list(map(str, index)))


def _column(column: Any, attributes: dict[str, bytes]) -> bytes:
    kind, array = column.dtype, getattr(column, "array", column)
    if kind.name == "category":
        codes = np.where(array.codes < 0, NA_INTEGER, array.codes.astype(np.int32) + 1)
        attributes |= {
            "levels": _strings(list(map(str, kind.categories.tolist()))),
            "class": _strings(["ordered", "factor"] if kind.ordered else ["factor"]),
        }
        return _vector(Type.integer, len(codes), codes.tobytes(), attributes)
    if kind.kind == "M":
        return _array(array.to_numpy("datetime64[us]"), attributes)
    if isinstance(kind, np.dtype) and not kind.hasobject:
        return _array(np.asarray(array), attributes)
    if kind.kind in "biuf":
        values = array.to_numpy(kind.numpy_dtype, na_value=0)
        return _array(np.ma.masked_array(values, array.isna()), attributes)
    return _array(array.to_numpy(object, na_value=None), attributes)


def _array(array: Any, attributes: dict[str, bytes]) -> bytes:
    if array.ndim > 1:
        attributes |= {"dim": _array(np.array(array.shape), {})}
    array = array.ravel("F")
    if array.dtype.kind in "OUT":
        items = array.tolist()
        present = [item for item in items if item is not None]
        if present and all(isinstance(item, str) for item in present):
            return _strings(items, attributes)
        if not all(isinstance(item, numbers.Real | np.bool_) for item in present):
            return _list(items, attributes)
        filled = np.array([False if item is None else item for item in items])
        array = np.ma.masked_array(
            filled.astype(float) if filled.dtype.hasobject else filled,
            [item is None for item in items],
        )
    if array.dtype.kind == "M":
        attributes |= {"class": _strings(["POSIXct", "POSIXt"]), "tzone": _strings(["UTC"])}
        array = (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    elif array.dtype.kind == "m":
        attributes |= {"class": _strings(["difftime"]), "units": _strings(["secs"])}
        array = array / np.timedelta64(1, "s")
    kind = array.dtype.kind
    if kind == "b" or (kind in "iu" and _fits_an_integer(array)):
        content = np.ma.filled(array.astype(np.int32), NA_INTEGER).tobytes()
        return _vector(
            Type.logical if kind == "b" else Type.integer, len(array), content, attributes
        )
    if kind == "c":
        return _vector(Type.complex, len(array), array.astype(complex).tobytes(), attributes)
    if kind not in "iuf":
        raise TypeError(f"R cannot take an array of {array.dtype}")
    reals = np.ma.filled(array.astype(np.float64), np.nan)
    reals[np.isnan(reals)] = _NA_REAL
    return _vector(Type.real, len(reals), reals.tobytes(), attributes)


def _fits_an_integer(array: Any) -> bool:
    values = np.asarray(array)
    return array.dtype.itemsize < 4 or (
        values.min(initial=0) > NA_INTEGER and values.max(initial=0) < -NA_INTEGER
    )


def _list(items: Iterable[Any], attributes: dict[str, bytes]) -> bytes:
    parts = list(map(_item, items))
    return _vector(Type.list, len(parts), b"".join(parts), attributes)


def _strings(texts: list[Any], attributes: dict[str, bytes] | None = None) -> bytes:
    return _vector(Type.strings, len(texts), b"".join(map(_text, texts)), attributes)


@lru_cache(maxsize=4096)
def _text(text: str | None) -> bytes:
    if text is None:
        return _pair(Type.text, -1)
    return _pair(Type.text | IN_UTF8, len(encoded := text.encode())) + encoded


def _vector(
    kind: int, size: int, content: bytes, attributes: dict[str, bytes] | None = None
) -> bytes:
    if not attributes:
        return _pair(kind, size) + content
    flags = kind | HAS_ATTRIBUTES | (IS_OBJECT if "class" in attributes else 0)
    tagged = (
        _pair(Type.pairs | HAS_TAG, Type.symbol) + _text(name) + value
        for name, value in attributes.items()
    )
    return b"".join([_pair(flags, size), content, *tagged, _NULL])


# Every request has these types, which need none of the questions that `_item` asks.
_QUICK: dict[type, Callable[[Any], bytes]] = {
    dict: _mapping,
    bytes: _raw,
    str: lambda text: _pair(Type.strings, 1) + _text(text),
    bool: lambda flag: struct.pack("3i", Type.logical, 1, flag),
    float: lambda x: struct.pack("2id", Type.real, 1, x) if x == x else _array(np.array(x), {}),
}
