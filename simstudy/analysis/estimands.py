"""Match an entry's outputs and true values with the estimands of a vector output."""

from collections.abc import Mapping
from typing import Any

from simstudy.config.document import Problem
from simstudy.config.entries import Entry
from simstudy.design import Design, element, is_number, is_positional
from simstudy.errors import counted, listing, suggest

Vectors = Mapping[str, tuple[str, ...]]  # of a cell: each one's estimands, or () if they vary
Source = str | float  # a column, or a constant


class Mismatch(Exception):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.problem = Problem((key,), message)


def constant_of(entry: Entry, key: str, design: Design, number: int, outputs: Any) -> Any:
    """The key's value in that condition: a number, list or mapping. None for an output."""
    given = getattr(entry, key)
    if not isinstance(given, str):
        return given
    if given in design.factors:
        return design.value_of(given, design.conditions[number][given])
    return None if given in outputs or not design.setup else design.setup[number].get(given)


def sources(
    entry: Entry,
    design: Design,
    number: int,
    outputs: Any,
    vectors: Vectors,
    estimands: list[str] | None,
    shared_order: tuple[str, ...] | None,
) -> dict[str, dict[str | None, Source]]:
    """For each of the entry's keys, where one cell has its values for each estimand.

    `estimands` is None for a scalar. `shared_order` is theirs if all methods have the same.
    """
    found: dict[str, dict[str | None, Source]] = {}
    keys: list[str | None] = [*estimands] if estimands else [None]
    for key in entry.read_keys:
        if (given := getattr(entry, key)) is None:
            continue
        subject = f'"{given}"' if isinstance(given, str) else f'"{key}"'
        constant = (
            constant_of(entry, key, design, number, outputs) if key in entry.factor_keys else None
        )
        elements: Mapping[str, Any] | None = None
        order = shared_order
        if isinstance(constant, list | dict):
            elements = (
                constant
                if isinstance(constant, dict)
                else {str(i): x for i, x in enumerate(constant)}
            )
        elif constant is None and given in vectors:
            elements = {name: element(given, name) for name in vectors[given] or estimands or ()}
            order = vectors.get(entry.output)  # a method need agree only with itself
        if constant is not None and not all(
            map(is_number, [constant] if elements is None else elements.values())
        ):
            raise Mismatch(key, f"{subject} is not a number or a vector of numbers")
        if elements is None:
            found[key] = dict.fromkeys(keys, given if constant is None else constant)
        elif estimands is None:
            raise Mismatch(key, f'{subject} is a vector, but "{entry.output}" is one number')
        elif key != entry.output_keys[0]:
            found[key] = dict(
                _matched(
                    key, subject, elements, estimands, order, entry.output, constant is not None
                )
            )
        else:
            found[key] = {name: element(given, name) for name in estimands}
    return found


def _matched(
    key: str,
    subject: str,
    elements: Mapping[str, Source],
    estimands: list[str],
    order: tuple[str, ...] | None,
    output: str,
    is_constant: bool,
) -> list[tuple[str | None, Source]]:
    if not is_positional(elements) or (not is_constant and is_positional(estimands)):
        if is_constant and elements.keys().isdisjoint(estimands):
            first = next(iter(elements), "")
            raise Mismatch(key, f'"{output}" has no estimand "{first}".{suggest(first, estimands)}')
        return list(elements.items())
    if not order:
        raise Mismatch(
            key,
            f"{subject} has no names, so it is matched by position, but the methods do not always "
            f'return the same estimands of "{output}" in the same order. Give it names',
        )
    if len(elements) != len(order):
        raise Mismatch(
            key,
            f'{subject} has {counted(len(elements), "value")}, but "{output}" has '
            f"{counted(len(order), 'estimand')}: {listing(order)}",
        )
    return list(zip(order, elements.values(), strict=True))
