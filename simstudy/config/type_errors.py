"""This module puts pydantic's errors in the user's words, each at its place in the config."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from simstudy.config.document import Place, Problem

# By the type of pydantic's error, what the value should have been.
_WANTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "list_type": "a list, such as [a, b]",
    "dict_type": "a mapping, such as {{name: value}}",
    "model_type": "a mapping, such as {{name: value}}",
    "greater_than": "above {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than": "below {lt:g}",
    "less_than_equal": "at most {le:g}",
    "literal_error": "{expected}",
}


def explained(error: ValidationError, content: Any, start: Place) -> Iterator[Problem]:
    """Turn pydantic's errors into one problem for each place.

    Of a union's complaints, that of the member that fits best is kept.
    """
    found: dict[Place, ErrorDetails] = {}
    for details in sorted(error.errors(), key=lambda details: details["type"].endswith("_type")):
        found.setdefault(_place(details, content), details)
    for place, details in found.items():
        has_error_within = any(inner != place and inner[: len(place)] == place for inner in found)
        if not has_error_within:
            yield Problem((*start, *place), _explain(place, details))


def _place(details: ErrorDetails, content: Any) -> Place:
    """Pydantic's location, less the steps that name a member of a union."""
    place: list[str | int] = []
    for step in details["loc"]:
        if (isinstance(content, dict) and step in content) or (
            isinstance(content, list) and isinstance(step, int)
        ):
            place.append(step)
            content = content[step]  # type: ignore[index]
    return (*place, details["loc"][-1]) if details["type"] == "missing" else tuple(place)


def _explain(place: Place, details: ErrorDetails) -> str:
    kind, given = details["type"], details["input"]
    key = next(step for step in reversed(place) if isinstance(step, str))
    subject = f'"{key}"' if key == place[-1] else f'each item of "{key}"'
    if kind == "missing":
        return f'the key "{key}" is missing'
    if kind == "too_short":
        return f"{subject} is empty"
    if kind not in _WANTED:
        return f"{subject}: {details['msg']}"
    wanted = _WANTED[kind].format(**details.get("ctx", {}))
    if isinstance(given, bool):
        return f"{subject} must be {wanted}, not {str(given).lower()}"
    return f"{subject} must be {wanted}, not {'empty' if given is None else repr(given)[:60]}"
