"""Summarise a data set in one number, so that the audit can tell whether the data changed."""

import numbers
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from inspect import ismodule
from itertools import islice
from types import FunctionType
from typing import Any

import numpy as np

from simstudy.languages.foreign import plain

# So that large data cost little: the values of an array, items of a container, and arrays in all.
_MOST_VALUES, _MOST_ITEMS, _MOST_PARTS = 4096, 64, 256
_DEEPEST = 6  # containers within containers
# Steps of the golden ratio never repeat, so that values which change places change the sum.
_WEIGHTS = 1 + np.arange(_MOST_VALUES + _MOST_PARTS) * 0.6180339887498949 % 1
_FOR_NAN, _FOR_INFINITY = 0.37, 1e9  # finite stand-ins that data are unlikely to hold


def sketch(data: Any) -> float:
    """Compute a number that tells data sets apart, but hardly moves when they are rounded.

    It is a sum of positive terms, so that nothing cancels. It is 0 for data that hold no values,
    and NaN for data that cannot be inspected.
    """
    total = 0.0
    try:
        with np.errstate(all="ignore"):
            parts = islice(_arrays(plain(data, batch=True), 0), _MOST_PARTS)
            for place, values in enumerate(parts):
                if not np.isfinite(values).all():
                    values = np.nan_to_num(
                        values, nan=_FOR_NAN, posinf=_FOR_INFINITY, neginf=-_FOR_INFINITY
                    )
                terms = np.log1p(np.abs(values) + values / 2)  # in which the sign counts
                total += float((terms * _WEIGHTS[place : place + terms.size]).sum())
    except Exception:  # of an object that will not be looked into
        return np.nan
    return total


def _arrays(value: Any, depth: int) -> Iterator[Any]:
    if isinstance(value, str | bytes):
        content = value.encode(errors="replace") if isinstance(value, str) else value
        yield np.array([zlib.crc32(content) / 2**32])
    elif isinstance(value, numbers.Real):
        yield np.array([float(value)])
    elif isinstance(value, np.random.Generator):  # from which the data are drawn on demand
        yield from _arrays(repr(value.bit_generator.state), depth)
    elif value is None or depth > _DEEPEST:
        return
    elif type(value) is np.ndarray and value.dtype == np.float64 and value.size < _MOST_VALUES:
        yield value.ravel()  # the usual case, made quick
    elif hasattr(value, "columns") and hasattr(value, "items"):
        for _, column in islice(value.items(), _MOST_ITEMS):
            yield from _arrays(column, depth + 1)
    elif hasattr(value, "__array__"):
        array = np.asarray(value)
        array = np.ravel(array.flat[:: 1 + array.size // _MOST_VALUES])
        if array.dtype.kind in "biufmMc":
            yield (np.abs(array) if array.dtype.kind == "c" else array).astype(np.float64)
        else:
            yield from _arrays(array.tolist(), depth + 1)
    else:
        items = _items(value)
        for item in items[:: 1 + len(items) // _MOST_ITEMS]:
            yield from _arrays(item, depth + 1)


def _items(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [*cells, *(value.__defaults__ or ())]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if callable(value) and hasattr(value, "__self__") and not ismodule(value.__self__):
        return [value.__self__]
    return [] if isinstance(value, type) else list(getattr(value, "__dict__", {}).values())
