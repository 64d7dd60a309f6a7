"""Say what a run needs from those who know its report: its rounds, and a check of its outputs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

from simstudy.core.design import Condition
from simstudy.core.rows import Rows
from simstudy.graph.cells import Cell


@dataclass(frozen=True)
class Round:
    """A round lists the conditions and replicates that must be stored before the next decision.

    `counts` gives the replicates by condition number and method. If it is empty, every cell has the
    study's number.
    """

    conditions: list[Condition]
    counts: dict[tuple[int, str], int] = field(default_factory=dict)
    rows_expected: int = 0  # by the end of the run, as far as can be told


class Course(Protocol):
    """Gives the rounds in turn. After the last, `unmet` describes any target that was missed."""

    unmet: str

    def __iter__(self) -> Iterator[Round]: ...


class Outputs(Protocol):
    """Hears of new rows, and raises if the report could not be made from them.

    `workflow/output_check.py` does so, and describes each of these methods.
    """

    def add(self, cell: Cell, rows: Rows) -> None: ...
    def silent_methods(self) -> list[str]: ...
    def settled(self) -> bool: ...
    def require_plausible(self) -> None: ...
    def require_all(self) -> None: ...
