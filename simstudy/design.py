"""The words that every layer shares: levels, conditions, and the columns that results have."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

Level = bool | int | float | str
Condition = dict[str, Level]

ROW_COLUMNS = ("method", "replicate", "status", "message", "seconds")
SUMMARY_LEAD = ("entry", "of", "measure")
SUMMARY_TAIL = (
    *("method", "value", "mcse", "mc_lower", "mc_upper"),
    *("replicates", "expected", "verdict"),
)


@dataclass(frozen=True)
class Design:
    """What is compared. A cell is one method under one condition, which is known by its number."""

    factors: list[str]
    conditions: list[Condition]
    methods: list[str]

    def cell_keys(self) -> Iterator[tuple[int, str]]:
        return itertools.product(range(len(self.conditions)), self.methods)

    def levels(self, factor: str) -> list[Level]:
        return list({level_text(one[factor]): one[factor] for one in self.conditions}.values())


def is_number(level: object) -> bool:
    return isinstance(level, int | float) and not isinstance(level, bool)


def level_text(level: object) -> str:
    """How a level is shown and matched: 1 and 1.0 read alike, and `true` does not."""
    if isinstance(level, bool):
        return "true" if level else "false"
    if isinstance(level, float) and level.is_integer() and abs(level) < 2**53:
        return str(int(level))
    return str(level)


def describe(condition: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {level_text(level)}" for name, level in condition.items())


def fits(condition: Condition, wanted: Mapping[str, object]) -> bool:
    """Whether the condition has each wanted level."""
    return all(level_text(condition[name]) == level_text(level) for name, level in wanted.items())


def without(condition: Condition, *factors: str) -> Condition:
    return {name: level for name, level in condition.items() if name not in factors}
