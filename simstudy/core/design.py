"""Define the terms that all layers share: levels, conditions and the columns of results."""

import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

Level = bool | int | float | str
Condition = dict[str, Level]

ROW_COLUMNS = ("method", "replicate", "status", "message", "seconds")
SUMMARY_LEAD = ("entry", "of", "measure")
SUMMARY_TAIL = (
    *("method", "value", "mcse", "mc_lower", "mc_upper"),
    *("replicates", "expected", "verdict", "expected_z", "is_best"),
)
ESTIMAND = "estimand"
OUTPUT = "output"  # acts as a factor in an entry that has several
MAX_OUTPUTS = 20_000


@dataclass(frozen=True)
class Design:
    """A design lists the conditions and methods that a study compares.

    A condition is known by its position in `conditions`, and a cell is one method under one
    condition.
    """

    factors: list[str]
    conditions: list[Condition]
    methods: list[str]
    _: KW_ONLY
    when: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # each method's `when`
    values: dict[str, dict[str, Any]] = field(default_factory=dict)  # the values of named levels
    setup: list[dict[str, Any]] = field(default_factory=list)  # set-up values, by condition
    data_of: list[int] = field(default_factory=list)  # equal for conditions that share their data

    def applies(self, number: int, label: str) -> bool:
        """Whether a method's `when` lets it run under a condition."""
        return label not in self.when or fits(self.conditions[number], self.when[label])

    def series_of(self, number: int) -> int:
        """A number that is the same for conditions whose replicates are the same data sets."""
        return self.data_of[number] if self.data_of else 0

    def cell_keys(self) -> Iterator[tuple[int, str]]:
        """Yield the condition's number and the method's label for each cell that is run."""
        everything = itertools.product(range(len(self.conditions)), self.methods)
        return (key for key in everything if self.applies(*key))

    def value_of(self, factor: str, level: Level) -> Any:
        """Look up the value that a function gets for a level, which may be only its name."""
        return self.values.get(factor, {}).get(level, level) if isinstance(level, str) else level

    def levels(self, factor: str) -> list[Level]:
        levels = (condition[factor] for condition in self.conditions)
        return list({level_text(level): level for level in levels}.values())

    def without(self, *factors: str) -> "Design":
        """Give the design that is left when estimates span all levels of some factors."""
        rests = (without(levels, *factors) for levels in self.conditions)
        return Design(
            [name for name in self.factors if name not in factors],
            list({describe(rest): rest for rest in rests}.values()),
            self.methods,
            when={
                label: {name: chosen for name, chosen in choice.items() if name not in factors}
                for label, choice in self.when.items()
            },
            values=self.values,
        )


def is_number(level: object) -> bool:
    return isinstance(level, int | float) and not isinstance(level, bool)


def level_text(level: object) -> str:
    """Write a level as it is shown and matched: 1 and 1.0 read alike, and `true` does not."""
    if isinstance(level, bool):
        return "true" if level else "false"
    if isinstance(level, float) and level.is_integer() and abs(level) < 2**53:
        return str(int(level))
    if isinstance(level, list):
        return f"[{', '.join(map(level_text, level))}]"
    if isinstance(level, dict):
        return "{" + ", ".join(f"{key}: {level_text(item)}" for key, item in level.items()) + "}"
    return str(level)


def describe(condition: Mapping[str, object]) -> str:
    """Write a condition as "n = 10, sd = 2", which also serves as its key."""
    return ", ".join(f"{name} = {level_text(level)}" for name, level in condition.items())


def fits(
    levels: Mapping[str, object], choice: Mapping[str, object], as_far_as_known: bool = False
) -> bool:
    """Whether a cell's levels are among those that a key such as `when` or `where` chooses.

    `choice` has a level or a list of them for some factors, and a list may itself be a level. Under
    "method", a grid's label stands for all its methods. A cell that lacks a chosen factor, as an
    average over it does, fits only if `as_far_as_known` is true.
    """
    for name, given in choice.items():
        if name not in levels and as_far_as_known:
            continue
        level = level_text(levels.get(name))
        wanted = map(level_text, [*given, given] if isinstance(given, list) else [given])
        is_same = is_of_family if name == "method" else operator.eq
        if not any(is_same(level, text) for text in wanted):
            return False
    return True


def is_of_family(label: str, name: str) -> bool:
    """Whether `label` is the method `name` or one from its grid, such as "name (k=2)"."""
    return label == name or (label.startswith(f"{name} (") and "=" in label)


def element(output: str, estimand: str) -> str:
    """Name the column of one element of a vector output."""
    return f"{output}[{estimand}]"


def elements_of(output: str, columns: Iterable[str]) -> list[str]:
    """List the estimands of a vector output that have a column among `columns`."""
    start = f"{output}["
    return [name[len(start) : -1] for name in columns if name.startswith(start) and name[-1] == "]"]


def is_positional(names: Iterable[str]) -> bool:
    """Whether the names are just "0", "1" and so on, as those of an unnamed vector are."""
    return all(name == str(position) for position, name in enumerate(names))


def numbers_named(estimands: Sequence[str], even_if_positions: bool = False) -> list[float] | None:
    """Read estimands' names as numbers, such as the times of a survival curve.

    The result is None if any is not a finite number or, by default, if they are only positions.
    """
    try:
        numbers = [float(name) for name in estimands]
    except ValueError:
        return None
    is_unnamed = is_positional(estimands) and not even_if_positions
    return None if is_unnamed or not all(map(math.isfinite, numbers)) else numbers


def without(condition: Condition, *factors: str) -> Condition:
    return {name: level for name, level in condition.items() if name not in factors}
