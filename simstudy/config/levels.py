"""This module reads a factor's levels, which may be plain values, named values or lists."""

from collections.abc import Iterator, Mapping
from typing import Any

from simstudy.config.document import Place, Problem
from simstudy.config.keys import unknown
from simstudy.core.design import Level, level_text


def shown(value: Any) -> Level:
    """Give the label of an unnamed level: the value itself, or its text if it is a list."""
    return level_text(value) if isinstance(value, list) else value


def named_levels(given: Any) -> list[tuple[Level, Any]]:
    """List each level of a factor as its label and the value that functions get."""
    if isinstance(given, dict):
        return list(given.items())
    return [(shown(value), value) for value in given] if isinstance(given, list) else []


def chosen(given: Any, levels: list[Level]) -> list[str]:
    """List, as text, the levels that one level or a list names. A list may itself be a level."""
    is_many = isinstance(given, list) and level_text(given) not in map(level_text, levels)
    return [level_text(level) for level in (given if is_many else [given])]


def choice_problems(
    choice: Mapping[str, Any], levels: Mapping[str, list[Level]], place: Place
) -> Iterator[Problem]:
    """Check that a choice such as {n: [50, 200]} names only factors and levels that exist."""
    for name, given in choice.items():
        yield from unknown("factor", name, levels, *place, name)
        if name in levels:
            if not (wanted := chosen(given, levels[name])):
                yield Problem((*place, name), f'no level of "{name}" is listed here')
            valid = [level_text(level) for level in levels[name]]
            for level in wanted:
                yield from unknown(f'level of "{name}" called', level, valid, *place, name)
