"""Gather the rows that a task has computed since it last sent any."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.core.rows import SKETCH, Row, Rows, Vector, concatenate, from_tuples
from simstudy.core.tasks import Task
from simstudy.worker.sketch import sketch

_MOST_WEIGHT = 1_000_000  # a task ends once its rows hold this many numbers


class Collected:
    """Holds rows by the position of their cell in the task, and the sketches of their data."""

    def __init__(self, task: Task) -> None:
        self._first, self._sketches = task.first, np.full(task.wanted.shape[1], np.nan)
        self._singles: dict[int, list[Row]] = defaultdict(list)
        self._blocks: dict[int, list[Rows]] = defaultdict(list)
        self._names: set[object] = set()  # of the outputs and their elements
        self._weight, self.is_full = 0, False

    def add(self, end: int, row: Row) -> None:
        """Add a row. Each takes room for every name, so names that vary fill a task quickly."""
        self._singles[end].append(row)
        *_, outputs = row
        for name, value in outputs.items():
            if type(value) is not Vector:
                self._names.add(name)
            elif (name, value.names) not in self._names:
                self._names.add((name, value.names))
                self._names.update((name, estimand) for estimand in value.names)
        self._weight += len(self._names)
        self.is_full = self._weight > _MOST_WEIGHT

    def add_rows(self, end: int, rows: Rows) -> None:
        self._blocks[end].append(rows)
        self._weight += rows.weight
        self.is_full = self._weight > _MOST_WEIGHT

    def sketch(self, replicate: int, data: Any) -> None:
        if 0 <= replicate - self._first < len(self._sketches):
            self._sketches[replicate - self._first] = sketch(data)

    def taken(self) -> dict[int, Rows]:
        """Return the rows, with the sketches as a column for the audit, and forget them."""
        for end, singles in self._singles.items():
            self._blocks[end].append(from_tuples(singles))
        found = {
            end: concatenate(parts) for end, parts in self._blocks.items() if any(map(len, parts))
        }
        self._singles.clear()
        self._blocks.clear()
        if np.isnan(self._sketches).all():
            return found
        return {
            end: replace(
                rows, outputs=rows.outputs | {SKETCH: self._sketches[rows.replicate - self._first]}
            )
            for end, rows in found.items()
        }
