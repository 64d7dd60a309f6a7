"""Copy the data for each method, so that no method can change what another sees."""

import copy
import io
import pickle
import sys
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from simstudy.languages.foreign import Packed
from simstudy.languages.libraries import is_library

_IMMUTABLE = frozenset({type(None), bool, int, float, str, np.float64, np.int64, np.bool_})


class _NotPlain(Exception):
    """Signals that a value needs more than the quick copy."""


def own_copy(data: Any) -> Any:
    """Copy the data for a Python step, converting them if another language made them."""
    if type(data) in _IMMUTABLE:
        return data
    return data.native() if isinstance(data, Packed) else copied(data)


def copied(value: Any) -> Any:
    """Make a deep copy by the quickest means that works. Immutable values are not copied."""
    if type(value) in _IMMUTABLE or isinstance(value, Packed):
        return value
    try:
        return _plain_copy(value)
    except (_NotPlain, RecursionError):  # a list may hold itself
        pass
    try:
        return _pickled_copy(value)
    except (pickle.PicklingError, TypeError, AttributeError, NotImplementedError):
        return copy.deepcopy(value)  # it may have a way of its own


def _plain_copy(value: Any) -> Any:
    """Copy the usual shapes of data quickly, or raise `_NotPlain`."""
    kind = type(value)
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.copy("K")
    if kind in _IMMUTABLE:
        return value
    if kind is tuple or kind is list:
        return kind(map(_plain_copy, value))
    if kind is dict:
        return {name: _plain_copy(item) for name, item in value.items()}
    if isinstance(value, tuple) and hasattr(kind, "_make") and not hasattr(value, "__dict__"):
        return kind._make([_plain_copy(item) for item in value])
    is_frame = kind is getattr(sys.modules.get("pandas"), "DataFrame", None)
    if is_frame and not any(dtype == np.dtype(object) for dtype in value.dtypes.tolist()):
        return copy.deepcopy(value)
    raise _NotPlain


def _pickled_copy(value: Any) -> Any:
    """Copy by pickling, which unlike `deepcopy` reaches a DataFrame's cells and closures."""
    file = io.BytesIO()
    pickler = _Copier(file)
    pickler.dump(value)
    file.seek(0)

    class Loader(pickle.Unpickler):
        def persistent_load(self, index: int) -> Any:
            return pickler.shared[index]

    return Loader(file).load()


class _Shared:
    """Marks a value that the copy shares with the original."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Copier(pickle.Pickler):
    """Pickles a value for copying, but shares classes, modules and functions that hold no state."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.shared: list[Any] = []

    def persistent_id(self, value: Any) -> int | None:
        is_code = isinstance(value, type | ModuleType | FunctionType) and not _holds_state(value)
        if not (is_code or type(value) is _Shared):
            return None
        self.shared.append(value.value if type(value) is _Shared else value)
        return len(self.shared) - 1

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            return _function, (
                _Shared(value),
                value.__closure__,
                value.__defaults__,
                value.__kwdefaults__,
            )
        if isinstance(value, CellType):
            try:
                # Filled afterwards, as its state, since a function may be in its own closure.
                return _cell, (), (value.cell_contents,), None, None, _fill
            except ValueError:  # its variable was never assigned
                return _cell, ()
        return NotImplemented


def _holds_state(value: Any) -> bool:
    """Whether a value is a function that the user's code made while it ran."""
    return (
        isinstance(value, FunctionType)
        and "<locals>" in value.__qualname__
        and not is_library(value.__code__.co_filename)
    )


def _function(model: Any, closure: Any, defaults: Any, keywords: Any) -> Callable[..., Any]:
    made = FunctionType(model.__code__, model.__globals__, model.__name__, defaults, closure)
    made.__kwdefaults__ = keywords
    vars(made).update(vars(model))
    return made


def _cell() -> CellType:
    return CellType()


def _fill(cell: CellType, contents: tuple[Any]) -> None:
    cell.cell_contents = contents[0]
