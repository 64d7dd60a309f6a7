"""Look up and check the config's `labels`, which may be nested under what they are for."""

from collections.abc import Iterator, Mapping
from typing import Any

from simstudy.config.document import Problem
from simstudy.core.design import ESTIMAND, OUTPUT, Design, level_text
from simstudy.core.errors import suggest

GivenLabels = Mapping[str, str | Mapping[str, str]]
_GROUPS = ("factor", "method", "measure", OUTPUT, ESTIMAND)


def nested_under(given: GivenLabels, group: str) -> Mapping[str, str]:
    """Return the labels that are only for a group, such as the methods or one factor's levels."""
    nested = given.get(group, {})
    return {} if isinstance(nested, str) else nested


def unnested(given: GivenLabels) -> dict[str, str]:
    return {name: label for name, label in given.items() if isinstance(label, str)}


def added(given: GivenLabels, more: Mapping[Any, Any]) -> GivenLabels:
    """Add the labels of a call in Python, whose keys may be numbers, to those of the config."""
    labels = dict(given)
    for key, label in more.items():
        name = level_text(key)
        if isinstance(label, Mapping):
            nested = {level_text(level): str(text) for level, text in label.items()}
            labels[name] = {**nested_under(given, name), **nested}
        else:
            labels[name] = str(label)
    return labels


def label_problems(given: GivenLabels, design: Design) -> Iterator[Problem]:
    """Check that labels are nested only under a factor, an argument of a grid, or a group."""
    valid = [*design.factors, *_GROUPS]
    for name, label in given.items():
        is_of_a_grid = any(f"{name}=" in method for method in design.methods)
        if not (isinstance(label, str) or name in valid or is_of_a_grid):
            message = f'labels cannot be nested under "{name}".{suggest(name, valid)}'
            yield Problem(("labels", name), message)
