"""Store every finished row in `.cache/`, and find it again by its cell."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.core.design import element
from simstudy.core.rows import GIVEN, SKETCH, Limits, Rows, concatenate, merged_vectors
from simstudy.store import files
from simstudy.store.categories import categories_in, completed, completed_names, marked
from simstudy.store.record import Record
from simstudy.store.shard import (
    FULL,
    NAME,
    CellId,
    Code,
    Inputs,
    Piece,
    Shard,
    Source,
    read_shard,
    write_shard,
)

_WINDOW = 2_500_000  # the weight that is read at a time, which bounds memory
_HELD = 12_000_000  # the weight of the shards that are kept once read


def read_shards(folder: Path, known: Mapping[str, Shard] = {}) -> tuple[list[Shard], list[Path]]:
    """Read a folder's intact shards, oldest first, and list the paths of the damaged ones.

    A file that has the name of a `known` shard is a copy of it.
    """
    found: dict[Path, Shard | None] = {}
    while True:
        paths = sorted(path for path in folder.glob("*.parquet") if NAME.fullmatch(path.name))
        try:
            for path in paths:
                if path not in found:
                    found[path] = known.get(path.name) or read_shard(path)
        except FileNotFoundError:  # a live run has just replaced it
            if not path.is_symlink():
                continue
            raise
        sound = [shard for path in paths if (shard := found[path])]
        return sound, [path for path in paths if not found[path]]


class Index:
    """Looks up rows in a fixed set of shards. Of two rows for one replicate, the later counts."""

    def __init__(self, shards: Collection[Shard]) -> None:
        self._loaded: dict[Shard, Rows] = {}  # the most recently used comes last
        self._ahead: dict[tuple[Shard, int], Rows] = {}  # pieces, by their shard and offset
        self._pieces: dict[str, list[tuple[Shard, Piece]]] = defaultdict(list)
        for shard in shards:
            for piece in shard.pieces:
                self._pieces[piece.key].append((shard, piece))

    def with_only(self, pieces: Iterable[tuple[Shard, Piece]]) -> "Index":
        """An index of other pieces, which shares the shards that this one has loaded."""
        index = Index([])
        index._loaded = self._loaded
        for shard, piece in pieces:
            index._pieces[piece.key].append((shard, piece))
        return index

    def versions(self, key: str) -> list[tuple[Shard, Piece]]:
        """All stored work for a cell's key, whatever code made it."""
        return self._pieces.get(key, [])

    def pieces(self, cell: CellId) -> list[tuple[Shard, Piece]]:
        return [found for found in self.versions(cell.key) if found[1].code == cell.code]

    def outputs(self, cell: CellId) -> list[str]:
        pieces = sorted((piece for _, piece in self.pieces(cell)), key=lambda piece: piece.first)
        return list({name: None for piece in pieces for name in piece.outputs if name != SKETCH})

    def vectors(self, cell: CellId) -> dict[str, tuple[str, ...]]:
        return merged_vectors(piece.vectors for _, piece in self.pieces(cell))

    def rows(self, cell: CellId, replicates: int, start: int = 1) -> Iterator[Rows]:
        """Yield a cell's stored rows from replicate `start` to `replicates`, in order."""
        return map(Rows.without_sketch, self.rows_with_sketches(cell, replicates, start))

    def rows_with_sketches(self, cell: CellId, replicates: int, start: int = 1) -> Iterator[Rows]:
        """Yield the same as `rows`, with the column that summarises each row's data."""
        end = self._last(cell, replicates)
        size = _WINDOW // (
            8 + max((len(piece.outputs) for _, piece in self.pieces(cell)), default=0)
        )
        for first in range(start, end + 1, size):
            yield self._between(cell, first, min(first + size - 1, end))

    def reading(self, cells: Sequence[CellId]) -> Iterator[CellId]:
        """Yield the cells in turn, having read as many ahead as fit in memory.

        Cells that share their data share their shards, which would else be read once for each.
        """
        start = 0
        while start < len(cells):
            end, weight, ahead = start, 0, defaultdict(list)
            while end < len(cells) and weight <= _HELD:
                pieces = self.pieces(cells[end])
                weight += sum(piece.size * (len(piece.outputs) + 8) for _, piece in pieces)
                for shard, piece in pieces if weight <= _HELD else ():
                    ahead[shard].append(piece)
                end += weight <= _HELD or end == start
            self._ahead = {}
            for shard, own in ahead.items():
                rows = self._loaded.get(shard) or shard.load()
                # An array of positions makes a copy, which lets go of the rest of the shard.
                self._ahead |= {
                    (shard, piece.offset): _of_piece(
                        rows, piece, np.arange(piece.size) + piece.offset
                    )
                    for piece in own
                }
            yield from cells[start:end]
            start = end
        self._ahead = {}

    def _last(self, cell: CellId, replicates: int) -> int:
        return min(replicates, max((piece.last for _, piece in self.pieces(cell)), default=0))

    def _between(self, cell: CellId, first: int, last: int) -> Rows:
        rows = concatenate(
            [
                self._piece_rows(shard, piece)
                for shard, piece in self.pieces(cell)
                if piece.first <= last and piece.last >= first
            ]
        )
        numbers, from_end = np.unique(rows.replicate[::-1], return_index=True)
        return rows[len(rows) - 1 - from_end[(numbers >= first) & (numbers <= last)]]

    def _load(self, shard: Shard) -> Rows:
        """Load a shard's rows, and keep the most recently used shards in memory.

        A cell may have a piece in each of hundreds of small shards, so many may be held.
        """
        if (rows := self._loaded.pop(shard, None)) is None:
            rows = shard.load()
            held = rows.weight + sum(one.weight for one in self._loaded.values())
            while held > _HELD and self._loaded:
                held -= self._loaded.pop(next(iter(self._loaded))).weight
        self._loaded[shard] = rows
        return rows

    def _piece_rows(self, shard: Shard, piece: Piece) -> Rows:
        if (rows := self._ahead.get((shard, piece.offset))) is not None:
            return rows
        return _of_piece(self._load(shard), piece, slice(piece.offset, piece.offset + piece.size))


def _of_piece(rows: Rows, piece: Piece, positions: Any) -> Rows:
    outputs = {name: rows.outputs[name] for name in piece.outputs}
    return replace(rows, outputs=outputs, vectors=merged_vectors([piece.vectors]))[positions]


class StudyIndex(Index):
    """Gives a study's cells as its results have them, with every value of each text and set."""

    def __init__(self, shards: Collection[Shard], cells: Sequence[CellId], record: Record) -> None:
        super().__init__(shards)
        occurring: dict[str, None] = {}
        for cell, count in zip(cells, record.replicates_by_cell, strict=True):
            if marks := [element(name, GIVEN) for name in marked(super().outputs(cell))]:
                occurring |= dict.fromkeys(marks)
                for rows in self.rows(cell, count):  # the cache may hold more rows than those
                    occurring |= {name: None for name, own in rows.outputs.items() if 1 in own}
        self.categories = categories_in(occurring)

    def outputs(self, cell: CellId) -> list[str]:
        return completed_names(super().outputs(cell), self.categories)

    def vectors(self, cell: CellId) -> dict[str, tuple[str, ...]]:
        return {name: self.categories.get(name, own) for name, own in super().vectors(cell).items()}

    def standing(self, cell: CellId, replicates: int, limits: Limits) -> Iterator[Rows]:
        """The cell's `rows`, less those that another `timeout` has made stale."""
        for rows in self.rows(cell, replicates):
            unfit = rows.unfit_for(limits)
            yield completed(rows[~unfit] if unfit.any() else rows, self.categories)


class Writer:
    """Collects new rows, and stores them at each checkpoint."""

    def __init__(self, folder: Path, number: int, codes: Mapping[str, Code]) -> None:
        self.shards: list[Shard] = []
        self._folder, self._number, self._codes = folder, number, codes
        self._open: dict[Source, list[Rows]] = defaultdict(list)
        self._stored = self._added = 0

    def add(self, cell: CellId, rows: Rows, method: str, processor: str, steps: Hashable) -> None:
        self._open[Source(cell, method, processor, steps)].append(rows)
        self._added += rows.weight

    @property
    def is_full(self) -> bool:
        return self._added >= 4 * FULL

    def checkpoint(self, inputs: Mapping[Any, Inputs]) -> None:
        """Write the rows collected so far. `inputs` has the files that each set of steps read."""
        if self._added == self._stored:
            return
        with files.explained(self._folder.parent):
            shard = write_shard(self._folder, self._number, self._open, self._codes, inputs)
            if self._stored:
                self.shards.pop().path.unlink(missing_ok=True)
        self.shards.append(shard)
        self._stored = self._added
        if shard.content is None:  # it is full
            self._start_a_shard()

    def drop_unstored(self) -> None:
        """Forget the rows that came after the last checkpoint."""
        self._start_a_shard()

    def handed_over(self) -> list[Shard]:
        """Return the shards written so far, and forget them."""
        self._start_a_shard()
        shards, self.shards = self.shards, []
        return shards

    def _start_a_shard(self) -> None:
        self._open.clear()
        self._number += 1
        self._stored = self._added = 0
