"""This module converts a config from a Python mapping to the values that YAML would give."""

from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

from simstudy.config.document import MAX_DEPTH, MAX_VALUES, Document, Place
from simstudy.core.errors import InputError

Functions = dict[str, Callable[..., Any]]


def read_mapping(config: Mapping[str, Any]) -> tuple[Document, Functions]:
    """Convert a mapping to a document in which each function is replaced by a name.

    The functions are returned too, by those names.
    """
    converter = _Converter()
    return Document(None, converter.convert(config, ())), converter.functions


def _takes_a_function(place: Place) -> bool:
    """Whether the place is a step's, or that of the `use` of a step, a measure or a figure."""
    match place:
        case (*_, "measures", _, "use") | ("report", _, "plot", "use"):
            return True
    match place[:-1] if place[-1:] == ("use",) else place:
        case ("setup" | "data" | "score" | "derive",):
            return True
        case ("setup" | "methods" | "stages", _) | ("stages", _, _):
            return True
    return False


class _Converter:
    """This copies a mapping as plain values, and collects the functions in it."""

    def __init__(self) -> None:
        self.functions: Functions = {}
        self._values_seen = 0

    def convert(self, value: Any, place: Place) -> Any:
        self._values_seen += 1
        if self._values_seen > MAX_VALUES:
            raise _refusal((), f"the config has more than {MAX_VALUES:,} values")
        if len(place) > MAX_DEPTH:
            raise _refusal(place[:3], f"values are nested more than {MAX_DEPTH} deep")
        if callable(value) and _takes_a_function(place):
            return self._name(value)
        is_levels = (len(place) == 2 and place[0] == "factors") or place[2:-1] == ("grid",)
        is_scalar = not getattr(value, "ndim", 0)
        if hasattr(value, "tolist") and (is_levels or is_scalar):  # as NumPy and pandas values do
            value = value.tolist()
        if isinstance(value, Mapping):
            return {str(key): self.convert(item, (*place, str(key))) for key, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [self.convert(item, (*place, index)) for index, item in enumerate(value)]
        if isinstance(value, PurePath):
            return value.as_posix()
        if value is None or type(value) in (bool, int, float, str):
            return value
        raise _refusal(
            place,
            f"a config holds numbers, text, lists and mappings, and not {type(value).__name__}. "
            "Give it to the function with functools.partial",
        )

    def _name(self, function: Callable[..., Any]) -> str:
        inner = getattr(function, "func", function)  # of a partial
        stem = name = getattr(inner, "__name__", type(inner).__name__)
        number = 1
        while self.functions.setdefault(name, function) is not function:
            number += 1
            name = f"{stem} ({number})"
        return name


def _refusal(place: Place, message: str) -> InputError:
    return InputError(f"{Document(None, None).where(place)}: {message}")
