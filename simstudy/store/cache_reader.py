"""Read the cache a cell at a time, for a run that is under way or was killed."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.rows import Rows, concatenate
from simstudy.store.cache import StudyIndex
from simstudy.store.cell_id import CellId
from simstudy.store.lazy import Key, LazyCells
from simstudy.store.record import Record

_HELD_WEIGHT = 8_000_000  # the cells past it are read again when they are asked for


class CachedCells(LazyCells):
    """Maps each cell that has rows in the cache to those rows.

    `shapes` has the same cells with their outputs and vectors, but with no rows.
    """

    def __init__(self, record: Record, ids: Sequence[CellId], index: StudyIndex) -> None:
        self._index, self._limits_of = index, record.limits_of
        places = zip(ids, record.replicates_by_cell, strict=True)
        self._places = dict(zip(record.design.cell_keys(), places, strict=True))
        self._held: dict[Key, Rows] = {}
        self.shapes: dict[Key, Rows] = {}
        self.n_rows = weight = 0
        for key in self._places:
            if rows := self._read(key):
                no_values = dict.fromkeys(rows.outputs, np.empty(0))
                self.shapes[key] = replace(concatenate([]), outputs=no_values, vectors=rows.vectors)
                self.n_rows += len(rows)
                weight += rows.weight
                if weight <= _HELD_WEIGHT:
                    self._held[key] = rows

    def __getitem__(self, key: Key) -> Rows:
        if key not in self.shapes:
            raise KeyError(key)
        return self._held[key] if key in self._held else self._read(key)

    def _keys(self) -> Collection[Key]:
        return self.shapes

    def _read(self, key: Key) -> Rows:
        (cell, replicates), (_, method) = self._places[key], key
        parts = self._index.standing(cell, replicates, self._limits_of(method))
        try:
            return concatenate(list(parts))
        except FileNotFoundError as error:
            raise InputError(
                f"a later run has removed {error.filename or 'stored rows'}. Load the results again"
            ) from None
