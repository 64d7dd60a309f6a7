"""Turn what a method returned into named numbers, or say what it should have returned."""

import numbers
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from functools import lru_cache
from typing import Any

import numpy as np

from simstudy.core.design import MAX_OUTPUTS, element, level_text
from simstudy.core.errors import BadReturn
from simstudy.core.rows import GIVEN, Outputs, Status, Vector, from_tuples
from simstudy.languages.foreign import Packed, WholeModel

_NUMBERS = frozenset({bool, int, float, np.float64, np.int64, np.bool_})
_LIKE = '{"estimate": 1.5, "se": 0.2}'
# An attribute that marks a fit or a test of statsmodels, SciPy or scikit-learn, and what to return.
_OF_MODELS = {
    "params": '{"estimate": fit.params, "se": fit.bse}',
    "pvalue": '{"p": result.pvalue}',
    "coef_": '{"estimate": fit.coef_}',
}


class TooMany(BadReturn):
    """Signals that a method returned more outputs than the limit, which stops the run."""

    def __init__(self, count: int) -> None:
        super().__init__(f"returned {count:,} outputs, and the limit is {MAX_OUTPUTS:,}")


def outputs(returned: object) -> Outputs:
    """Convert one replicate's result to named outputs. One that is None is left out, as missing."""
    if isinstance(returned, Packed):
        returned = returned.as_result()
    if type(returned) is dict and 0 < len(returned) <= MAX_OUTPUTS:  # the usual case, made quick
        scalars: Outputs = {}
        for name, value in returned.items():
            if type(value) not in _NUMBERS or type(name) is not str or not name:
                break
            scalars[name] = float(value)
        else:
            return scalars
    found = {name: as_output(name, value) for name, value in _by_name(returned)}
    count = sum(len(value.names) if isinstance(value, Vector) else 1 for value in found.values())
    if count > MAX_OUTPUTS:
        raise TooMany(count)
    return {name: value for name, value in found.items() if value is not None}


def batch_outputs(returned: object, size: int) -> tuple[dict[str, Any], dict[str, tuple[str, ...]]]:
    """Convert a batched result to a column for each output or element of one.

    Also return the names of each vector's elements.
    """
    columns: dict[str, Any] = {}
    vectors: dict[str, tuple[str, ...]] = {}
    for name, value in _by_name(returned):
        if value is None:
            continue
        if isinstance(value, Mapping) or hasattr(value, "columns"):
            vectors[name] = _names(name, value.keys())
            parts = [part for _, part in value.items()]
        elif (array := np.asanyarray(value)).ndim == 2 and len(array) == size:
            vectors[name], parts = _positions(array.shape[1]), list(array.T)
        elif array.shape == (size,) and any(
            isinstance(item, str | Set) for item in _objects(array)
        ):
            items = value if isinstance(value, list) else array  # NumPy turns numbers into text
            rows = from_tuples([(0, Status.ok, None, 0.0, outputs({name: item})) for item in items])
            columns |= rows.outputs
            vectors |= rows.vectors
            continue
        else:
            parts = [array]
        keys = [element(name, key) for key in vectors[name]] if name in vectors else [name]
        for key, part in zip(keys, parts, strict=True):
            if np.shape(part) != (size,):
                raise BadReturn(f'the batched output "{key}" needs one number for each replicate')
            columns[key] = as_floats(key, part)
    if len(columns) > MAX_OUTPUTS:
        raise TooMany(len(columns))
    return columns, vectors


def as_output(name: str, value: Any) -> float | Vector | None:
    """Convert one returned value to a number or a vector, or to None if it is missing."""
    if _is_missing(value):
        return None
    if isinstance(value, numbers.Real | np.bool_):
        return float(value)
    if (chosen := _chosen(name, value)) is not None:
        return Vector((GIVEN, *chosen), np.array([0.0] + [1.0] * len(chosen)))
    if isinstance(value, Mapping):
        return Vector(_names(name, value), as_floats(name, list(value.values())))
    if not (isinstance(value, list | tuple | range) or hasattr(value, "__array__")):
        raise BadReturn(
            f'the output "{name}" is {type(value).__name__}, not a number, vector, text or set'
        )
    if (array := as_floats(name, value)).ndim == 0:
        return float(array)
    if array.ndim > 1:
        raise BadReturn(
            f'the output "{name}" is a matrix of shape {array.shape}. Return its columns as '
            "outputs of their own, or flatten it"
        )
    is_series = hasattr(value, "iloc")
    return Vector(
        _names(name, value.index.tolist()) if is_series else _positions(array.size), array
    )


def _chosen(name: str, value: Any) -> list[str] | None:
    """The values of a text or a set, or None for anything else. An array of texts is a set."""
    if isinstance(value, str):
        return [str(value)]
    if isinstance(value, list | tuple) and any(isinstance(item, str) for item in value):
        # An empty one could not be told from an empty vector, and would count as missing.
        raise BadReturn(f'the output "{name}" is a list of texts. Return it as a set')
    holds_text = getattr(getattr(value, "dtype", None), "kind", "") in ("U", "T", "O")
    if holds_text and not hasattr(value, "iloc") and value.ndim == 1:
        return (
            sorted(set(map(str, value))) if all(isinstance(item, str) for item in value) else None
        )
    return sorted(set(map(_name, value))) if isinstance(value, Set) else None


def _objects(array: Any) -> Any:
    return () if array.dtype.kind in "biuf" else array


def _by_name(returned: Any) -> list[tuple[str, Any]]:
    """Check that a result is a collection of named values, and return them as pairs."""
    if returned is None:
        return []
    if not (isinstance(returned, Mapping) or hasattr(returned, "iloc")):
        for attribute, example in _OF_MODELS.items():
            if hasattr(returned, attribute):
                raise WholeModel(type(returned).__name__, example)
        is_one_output = isinstance(returned, list | np.ndarray | numbers.Real)
        example = '{"estimate": value}' if is_one_output else _LIKE
        raise BadReturn(
            f"returned {type(returned).__name__}. Return named numbers, such as {example}"
        )
    if not (items := list(returned.items())):
        raise BadReturn(f"returned no outputs. Return named numbers, such as {_LIKE}, or None")
    for name, _ in items:
        if not isinstance(name, str) or not name:
            raise BadReturn(f"returned the key {name!r}, but an output's name must be text")
    _refuse_repeats("returned the output", [name for name, _ in items])
    return items


def _is_missing(value: object) -> bool:
    return value is None or type(value).__name__ == "NAType"


def as_floats(name: str, value: Any) -> Any:
    """Convert numbers and booleans to an array of floats, with NaN for what is missing."""
    try:
        array = np.asanyarray(value)
    except ValueError:
        raise BadReturn(f'the output "{name}" is a ragged list, not a vector of numbers') from None
    if array.dtype.kind == "O":
        items = [np.nan if _is_missing(item) else item for item in array.flat]
        if all(isinstance(item, numbers.Real | np.bool_) for item in items):
            array = np.array(items, np.float64).reshape(array.shape)
    if array.dtype.kind not in "biuf":
        raise BadReturn(f'the output "{name}" holds something other than numbers and booleans')
    return np.ma.filled(array.astype(np.float64), np.nan)


@lru_cache(maxsize=64)
def _positions(size: int) -> tuple[str, ...]:
    return tuple(map(str, range(size)))


def _names(output: str, keys: Iterable[Any]) -> tuple[str, ...]:
    names = tuple(key if type(key) is str else _name(key) for key in keys)
    _refuse_repeats(f'the output "{output}" has the estimand', names)
    return names


def _name(key: object) -> str:
    return ", ".join(map(level_text, key)) if isinstance(key, tuple) else level_text(key)


def _refuse_repeats(subject: str, names: list[str] | tuple[str, ...]) -> None:
    if len(set(names)) < len(names):
        raise BadReturn(f'{subject} "{Counter(names).most_common(1)[0][0]}" twice')
