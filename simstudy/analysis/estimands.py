"""Match an entry's outputs and true values with the estimands of a vector output.

With `estimate: b`, `se: s` and `truth: [0, 1]`, the estimand x of `b` gets the columns `b[x]` and
`s[x]`, and the constant 0 if it comes first. Each of those is a `Source`.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from simstudy.config.arithmetic import Arithmetic, arithmetic_in
from simstudy.config.document import Problem
from simstudy.config.entries import Entry
from simstudy.core.design import Design, describe, element, is_number, is_positional
from simstudy.core.errors import counted, listing, suggest

Vectors = Mapping[str, tuple[str, ...]]  # of a cell: each one's estimands, or () if they vary


class Computed(NamedTuple):
    """This is arithmetic with a column among its operands, so each row has its own result."""

    arithmetic: Arithmetic
    operands: dict[str, str | float]


Source = str | float | Computed  # a column, a constant, or arithmetic on those


class Mismatch(Exception):
    """This is raised when the value of an entry's key does not fit the output's estimands."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.problem = Problem((key,), message)


class CellNames(NamedTuple):
    """This holds what is known of one cell before its rows are read."""

    design: Design
    number: int  # of its condition
    outputs: Collection[str]  # of the whole study
    vectors: Vectors
    estimands: list[str] | None  # None for a scalar
    shared_order: tuple[str, ...] | None  # of the estimands, if all methods have the same

    def constant(self, given: Any) -> Any:
        """Look up the number, list or mapping that a key gives here, or None for an output."""
        design = self.design
        if not isinstance(given, str):
            return given
        if given in design.factors:
            return design.value_of(given, design.conditions[self.number][given])
        is_output = given in self.outputs or not design.setup
        return None if is_output else design.setup[self.number].get(given)

    def has(self, name: str) -> bool:
        is_output = name in self.outputs or name in self.vectors
        return is_output or self.constant(name) is not None


def sources(entry: Entry, cell: CellNames) -> dict[str, dict[str | None, Source]]:
    """Find the column, constant or arithmetic that a cell has for each key and estimand."""
    found: dict[str, dict[str | None, Source]] = {}
    for key in entry.read_keys:
        if (given := getattr(entry, key)) is None:
            continue
        is_text = key in entry.factor_keys and isinstance(given, str) and not cell.has(given)
        if is_text and (arithmetic := arithmetic_in(given)):
            found[key] = dict(_computed(entry, key, arithmetic, cell))
        else:
            found[key] = dict(_source(entry, key, given, cell))
    return found


def _computed(
    entry: Entry, key: str, arithmetic: Arithmetic, cell: CellNames
) -> Iterator[tuple[str | None, Source]]:
    """Yield the source of an expression for each estimand. Vectors combine element by element."""
    named = {name: dict(_source(entry, key, name, cell)) for name in arithmetic.names}
    estimands: list[str | None] = [*cell.estimands] if cell.estimands else [None]
    for estimand in estimands:
        if not all(estimand in by_estimand for by_estimand in named.values()):
            continue
        operands = {name: by_estimand[estimand] for name, by_estimand in named.items()}
        if any(isinstance(operand, str) for operand in operands.values()):
            yield estimand, Computed(arithmetic, operands)
        elif math.isfinite(value := float(arithmetic.value(operands))):
            yield estimand, value
        else:
            at = f" where {describe(operands)}" if operands else ""
            raise Mismatch(key, f'"{getattr(entry, key)}" is not a finite number{at}')


def _source(
    entry: Entry, key: str, given: Any, cell: CellNames
) -> Iterable[tuple[str | None, Any]]:
    """Pair each estimand with the column or constant that `given` has for it."""
    subject = f'"{given}"' if isinstance(given, str) else f'"{key}"'
    estimands = cell.estimands
    constant = cell.constant(given) if key in entry.factor_keys else None
    elements: Mapping[str, Any] | None = None
    order = cell.shared_order
    if isinstance(constant, list):
        elements = {str(position): value for position, value in enumerate(constant)}
    elif isinstance(constant, dict):
        elements = constant
    elif constant is None and given in cell.vectors:
        elements = {name: element(given, name) for name in cell.vectors[given] or estimands or ()}
        order = cell.vectors.get(entry.output)  # a method need agree only with itself
    values = [constant] if elements is None else elements.values()
    if constant is not None and not all(map(is_number, values)):
        raise Mismatch(key, f"{subject} is not a number or a vector of numbers")
    if elements is None:  # one number or column serves every estimand
        keys: list[str | None] = [*estimands] if estimands else [None]
        return [(name, given if constant is None else constant) for name in keys]
    if estimands is None:
        raise Mismatch(key, f'{subject} is a vector, but "{entry.output}" is one number')
    if key == entry.subject_key:
        return [(name, element(given, name)) for name in estimands]
    return _matched(key, subject, elements, estimands, order, entry.output, constant is not None)


def _matched(
    key: str,
    subject: str,
    elements: Mapping[str, Source],
    estimands: list[str],
    order: tuple[str, ...] | None,
    output: str,
    is_constant: bool,
) -> list[tuple[str | None, Source]]:
    """Pair a vector's elements with the estimands: by name, or by position if it has no names."""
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
