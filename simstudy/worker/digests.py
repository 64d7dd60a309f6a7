"""Digest a step's value, so that a later run can tell that the steps after it would see the same.

Only plain data have a digest. What a function, an instance, or the name of a definition or a file
stands for may change while the value stays as it is.
"""

import datetime
import hashlib
import math
import os
import re
import struct
import sys
from collections.abc import Collection
from typing import Any

import numpy as np

from simstudy.languages.foreign import Packed

_WORD = re.compile(r"[\w.]+")
_SPELLED_OUT = {type(None), bool, range, datetime.date, datetime.timedelta}
_COLLECTIONS = {tuple, list, set, frozenset}
_NUMPY_SCALARS = set(np.sctypeDict.values())
# Taken before the watcher wraps it, since it is not the study that looks for these files.
_access = os.access


class TooLarge(Exception):
    """Signals that a value would take longer to digest than that could save."""


class _NotData(Exception):
    """Signals that a value holds more than plain data."""


def digest_of(
    value: Any, names: Collection[str], folder: str, most_bytes: float = math.inf
) -> bytes | None:
    """Return 16 bytes that differ between any two values that a step could tell apart, or None.

    `names` are those that the study's files define, and paths start at `folder`. A value of more
    than about `most_bytes` raises `TooLarge`.
    """
    contents = _Contents()
    try:
        contents.add(value)
    except (_NotData, RecursionError):
        return None
    if sum(map(len, contents.buffers)) + 8 * len(contents.outline) > most_bytes:
        raise TooLarge
    if _names_something(contents.texts, names, folder):
        return None
    hashed = hashlib.sha256(repr(contents.outline).encode())
    for buffer in contents.buffers:
        hashed.update(buffer)
    return hashed.digest()[:16]


def _names_something(texts: set[str], names: Collection[str], folder: str) -> bool:
    words = set(_WORD.findall(" ".join(texts)))
    words.update([part for word in words if "." in word for part in word.split(".")])
    if any(word in names for word in words):
        return True
    paths = (os.path.expanduser(text) for text in texts if text and "\0" not in text)  # noqa: PTH111
    try:
        return any(_access(os.path.join(folder, path), os.F_OK) for path in paths)  # noqa: PTH118
    except UnicodeError:
        return True


class _Contents:
    """Takes a value apart, into an `outline` of types, shapes and small items, and `buffers`."""

    def __init__(self) -> None:
        self.outline: list[object] = []
        self.buffers: list[Any] = []
        self.texts: set[str] = set()
        self._seen: dict[int, tuple[int, Any]] = {}  # held, so that no other object gets the id
        self._owners: set[int] = set()  # of the arrays' memory

    def add(self, value: Any) -> None:
        kind = type(value)
        self.outline.append(kind.__name__)
        if kind is str:
            self.outline.append(value)
            self.texts.add(value)
        elif kind is float or kind is complex:
            self.outline += struct.pack("dd", value.real, value.imag), value is np.nan
        elif kind is int:
            self.outline.append(hex(value))  # since Python refuses to print a very long one
        elif kind in _SPELLED_OUT or (kind is datetime.datetime and not value.tzinfo):
            self.outline.append(value)
        elif kind in _NUMPY_SCALARS:
            self._add_array(np.asarray(value))
        elif kind is not tuple and id(value) in self._seen:  # a change to one would show in both
            self.outline.append(self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self.outline), value
            self._add_compound(value)

    def _add_all(self, *values: Any) -> None:
        self.outline.append((len(values),))
        for value in values:
            self.add(value)

    def _add_compound(self, value: Any) -> None:
        kind = type(value)
        if kind is np.ndarray:
            if (owner := id(value if value.base is None else value.base)) in self._owners:
                raise _NotData  # two views, which may overlap
            self._owners.add(owner)
            self.outline.append(value.flags.writeable)
            self._add_array(value)
        elif kind in _COLLECTIONS:
            self._add_all(*value)
        elif kind is dict:
            self._add_all(*value, *value.values())
        elif kind is bytes or kind is bytearray:
            self._add_all(value.decode("latin-1"))
        elif isinstance(value, Packed) and (data := value.as_data()):
            self.outline.append((len(data[0]),))
            self.buffers.append(data[0])
            self.texts.update(data[1])
        elif kind.__module__.partition(".")[0] == "pandas":
            self._add_pandas(value, sys.modules["pandas"])
        else:
            raise _NotData

    def _add_array(self, array: Any) -> None:
        """Add an array with its layout, which decides the order in which sums are taken."""
        if type(array) is not np.ndarray:
            return self.add(array)  # one of pandas's own
        dtype, flat = array.dtype, array.ravel("K")
        if dtype.metadata:
            raise _NotData
        self.outline.append((dtype.char, dtype.str, array.shape, array.strides))
        if dtype.names is not None:
            self.outline.append(repr(dtype))
            self._add_all(*dtype.names)
            for name in dtype.names:
                self._add_array(array[name])
        elif dtype.kind in "biufcmM":
            self.buffers.append(flat.view(np.uint8))
        elif dtype.kind in "OUST":
            self.outline.append(repr(dtype))
            self._add_items(flat.tolist())
        else:
            raise _NotData
        return None

    def _add_items(self, items: list[Any]) -> None:
        if set(map(type, items)) == {str}:  # the usual case, made quick
            self.outline.append([len(items)])
            self.outline += items
            self.texts.update(items)
        else:
            self._add_all(*items)

    def _add_pandas(self, value: Any, pd: Any) -> None:
        if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
            self.outline.append(frequency := repr(getattr(value, "freq", None)))
            if "Custom" in frequency:  # whose holidays are not spelled out
                raise _NotData
        if isinstance(value, pd.DataFrame | pd.Series):
            added = {name: item for name, item in vars(value).items() if not name.startswith("_")}
            name = value.name if value.ndim == 1 else None
            self._add_all(
                name, *value.axes, value.attrs, added, value.flags.allows_duplicate_labels
            )
            # The blocks decide the layout of `to_numpy()`, and nothing public gives them.
            for block in value._mgr.blocks:
                self.outline.append(block.mgr_locs.as_array.tolist())
                self._add_array(block.values)
        elif isinstance(value, pd.RangeIndex):
            self._add_all(value.name, range(value.start, value.stop, value.step))
        elif isinstance(value, pd.MultiIndex):
            self._add_all(value.sortorder, *value.names, *value.levels)
            self.outline += [(codes.dtype.str, codes.tobytes()) for codes in value.codes]
        elif isinstance(value, pd.Index):
            self._add_all(value.name)
            self._add_array(value._values)
        elif isinstance(value, pd.api.extensions.ExtensionArray):
            self._add_column(value, pd)
        elif isinstance(value, pd.Timestamp | pd.Timedelta) and not getattr(value, "tz", None):
            self.outline += value, value.unit
        elif value is not pd.NA and value is not pd.NaT:
            raise _NotData

    def _add_column(self, column: Any, pd: Any) -> None:
        kinds, dtype = pd.arrays, column.dtype
        if isinstance(column, pd.Categorical):
            self._add_all(column.categories, column.ordered)
            self._add_array(column.codes)
        elif isinstance(dtype, pd.StringDtype):
            self.outline += dtype.storage, dtype.na_value
            self._add_items(np.asarray(column, object).tolist())
        elif isinstance(column, kinds.IntegerArray | kinds.FloatingArray | kinds.BooleanArray):
            self._add_array(column._data)
            self._add_array(column._mask)
        elif isinstance(column, kinds.IntervalArray):
            self._add_all(column.left, column.right, column.closed)
        elif isinstance(column, kinds.DatetimeArray | kinds.TimedeltaArray | kinds.PeriodArray):
            self.outline += str(dtype), getattr(dtype, "tz", None)
            self._add_array(column.asi8)
        else:
            raise _NotData
