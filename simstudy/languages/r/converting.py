"""Convert R's values to Python's, for a Python step or as outputs."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.core.errors import BadReturn
from simstudy.languages.foreign import Packed, WholeModel
from simstudy.languages.r.reading import NA_INTEGER, Node, Type, parsed, without_floats

_NUMERAL = re.compile(r"TRUE|FALSE|-?\d+\.?\d*(e[-+]\d+)?")
_SECONDS_IN = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_ATOMIC = (Type.logical, Type.integer, Type.real, Type.complex, Type.strings)
_DATA = (*_ATOMIC, Type.list, Type.raw, Type.null)


class RCode:
    """Stands for a function, a formula or an environment, which only R can use."""


@dataclass(frozen=True)
class RValue(Packed):
    """Holds what an R function returned, in R's own serialisation."""

    serialised: bytes
    file: str  # whose function made it

    def native(self) -> Any:
        return _native(parsed(self.serialised))

    def __getstate__(self) -> dict[str, Any]:
        return {"serialised": self.serialised, "file": self.file}  # and nothing that is cached

    def as_data(self) -> tuple[bytes, list[str]] | None:
        return self._data

    @cached_property
    def _data(self) -> tuple[bytes, list[str]] | None:
        nodes = [parsed(self.serialised)]
        for node in nodes:  # which grows as it goes
            if node.kind not in _DATA:
                return None
            nodes += [*node.attributes.values(), *(node.content if node.kind == Type.list else ())]
        vectors = (node.content for node in nodes if node.kind == Type.strings)
        return self.serialised, [text for vector in vectors for text in vector if text]

    def without_floats(self) -> tuple[bytearray, list[Any]]:
        return without_floats(self.serialised)

    def as_outputs(self, batch: bool = False) -> Any:
        return _outputs(parsed(self.serialised), batch)

    def as_result(self) -> Any:
        node = parsed(self.serialised)
        _refuse_model(node)
        for item in node.content if node.kind == Type.list else ():
            _refuse_model(item)
        return _outputs(node, batch=False)


def _refuse_model(node: Node) -> None:
    """Refuse a test, or an object with a class that is or holds code, as a fit holds its call.

    An error that `tryCatch` has returned is left to fail its one row.
    """
    classes = node.attribute("class")
    if not classes or "condition" in classes:
        return
    if "htest" in classes:
        raise WholeModel("htest", "list(p = test$p.value)")
    parts = node.content if node.kind == Type.list else [node]
    if any(part.kind not in _DATA for part in parts):
        raise WholeModel(classes[0], "list(estimate = coef(fit), se = sqrt(diag(vcov(fit))))")


def _outputs(node: Node, batch: bool) -> Any:
    names = node.attribute("names")
    texts = node.content if node.kind == Type.strings and names else ()
    if any(_NUMERAL.fullmatch(text) for text in texts if text):
        raise BadReturn("c() turned the numbers among the outputs into text. Return a list()")
    if node.kind in _ATOMIC and names and not batch:
        return _named(names, _numbers(node).tolist())
    return as_plain(node, batch)


def as_plain(node: Node, batch: bool = False) -> Any:
    """Convert an R object to dicts, lists, arrays and scalars, without pandas.

    R has no scalars, so outside a batch a vector of one element becomes one, whatever its name.
    """
    names, rows = node.attribute("names"), node.attribute("row.names")
    if node.kind == Type.list:
        items = [as_plain(item, batch) for item in node.content]
        if isinstance(rows, list) and len(rows) > 1 and not batch:
            items = [_named(rows, list(item)) for item in items]
        return items if names is None else _named(names, items)
    if node.kind not in _ATOMIC:
        return _neither(node)
    is_one_double = node.kind == Type.real and node.content.size == 1 and not batch
    if is_one_double and "class" not in node.attributes:  # the usual output, made quick
        return math.nan if math.isnan(number := node.content.item()) else number
    array = _numbers(node)
    if array.size == 1 and not batch:
        return array.item()
    rows, columns = _margins(node)
    if columns:
        return _named(
            columns, [column if batch or not rows else _named(rows, column) for column in array.T]
        )
    if batch:
        return array
    return _named(names or rows, array) if array.ndim == 1 and (names or rows) else array


def _named(names: list[str], items: Any) -> dict[str, Any]:
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise BadReturn(f'R gave the name "{repeated}" twice' if repeated else "R left names out")
    return dict(zip(names, items, strict=True))


def _neither(node: Node) -> Any:
    """Convert an object that is neither an atomic vector nor a list."""
    return node.content if node.kind in (Type.raw, Type.null) else RCode()


def _margins(node: Node) -> list[Any]:
    """The row names and the column names, each None if there are none."""
    names = [margin.content for margin in node.attribute("dimnames") or ()]
    return [*names, None, None][:2] if len(names) < 3 else [None, None]


def _shaped(array: Any, node: Node) -> Any:
    shape = node.attribute("dim")
    return array if shape is None else array.reshape(shape, order="F")


def _numbers(node: Node) -> Any:
    """Convert an atomic vector to an array, with NaN for missing numbers.

    A `difftime` is in seconds, whatever unit R chose for it.
    """
    if node.kind == Type.strings:
        return _shaped(np.array(node.content, object), node)
    array, classes = node.content.copy(), node.attribute("class") or ()
    if "integer64" in classes:  # bit64 keeps its integers in the bits of doubles
        array, missing = array.view(np.int64), array.view(np.int64) == np.iinfo(np.int64).min
        array = np.where(missing, np.nan, array) if missing.any() else array
    elif node.kind == Type.real:
        array[np.isnan(array)] = np.nan  # NA is a signalling NaN
    elif node.kind != Type.complex:
        missing = array == NA_INTEGER
        if levels := node.attribute("levels"):
            array = np.array([None, *levels], object)[np.where(missing, 0, array)]
        elif missing.any():
            array = np.where(missing, np.nan, array)
        else:
            array = array.astype(bool if node.kind == Type.logical else np.int64)
    if "difftime" in classes:
        array = array * float(_SECONDS_IN[node.attribute("units")[0]])
    return _shaped(array, node)


def _native(node: Node, is_column: bool = False) -> Any:
    """Convert an R object for a Python step, using pandas where NumPy would lose something."""
    names, classes = node.attribute("names"), node.attribute("class") or ()
    if node.kind == Type.list and "data.frame" not in classes:
        items = [_native(item) for item in node.content]
        return items if names is None else _named(names, items)
    if node.kind not in (*_ATOMIC, Type.list):
        return _neither(node)
    if node.kind == Type.list:
        return _frame(node)
    array, (rows, columns) = _numbers(node), _margins(node)
    has_gaps = node.kind in (Type.logical, Type.integer) and array.dtype.kind == "f"
    is_bare = not (names or rows or columns or set(classes) - {"integer64"})
    if is_bare and array.shape == (1,) and not is_column:
        return None if has_gaps else array.item()
    if is_bare and not (has_gaps and array.ndim == 1):
        return array
    import pandas as pd  # most studies do without it

    if array.ndim > 1:
        return pd.DataFrame(array, rows, columns) if rows or columns else array
    if "factor" in classes:
        array = pd.Categorical(array, node.attribute("levels"), "ordered" in classes)
    elif "Date" in classes or "POSIXct" in classes:
        array = pd.to_datetime(array, unit="D" if "Date" in classes else "s").to_numpy()
    elif "difftime" in classes:
        array = pd.to_timedelta(array, unit="s").to_numpy()
    elif has_gaps:
        array = pd.array(array, "boolean" if node.kind == Type.logical else "Int64")
    return pd.Series(array, names or rows) if (names or rows) and not is_column else array


def _frame(node: Node) -> Any:
    import pandas as pd

    columns, rows = dict[str, Any](), node.attribute("row.names")
    for name, column in _named(node.attribute("names"), node.content).items():
        value = _native(column, is_column=True)
        if getattr(value, "ndim", 1) == 2:  # a matrix in one column, as from Surv() or scale()
            parts = pd.DataFrame(value)
            columns |= {
                name if parts.shape[1] == 1 else f"{name}.{key}": part.to_numpy()
                for key, part in parts.items()
            }
        else:
            columns[name] = value
    return pd.DataFrame(columns, rows if isinstance(rows, list) else None)
