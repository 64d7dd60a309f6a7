"""Find stored rows by their cell, reading a bounded number at a time."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from simstudy.core.design import element
from simstudy.core.rows import GIVEN, Limits, Rows, concatenate, is_output, merged_vectors
from simstudy.store.categories import categories_in, completed, completed_names, marked
from simstudy.store.cell_id import CellId
from simstudy.store.log_file import LogFile, Piece, rows_of
from simstudy.store.record import Record

_WINDOW = 2_500_000  # the weight that is read at a time, which bounds memory
_HELD = 12_000_000  # the weight of the log files that are kept once read
_LOADING = threading.Lock()  # the audit reads from several threads


class Index:
    """Looks up rows in a set of log files. Of two rows for one replicate, the later counts."""

    def __init__(self, log_files: Collection[LogFile]) -> None:
        self._loaded: dict[LogFile, Rows] = {}  # the most recently used comes last
        self._ahead: dict[tuple[LogFile, int], Rows] = {}  # pieces, by their log file and offset
        self._pieces: dict[str, list[tuple[LogFile, Piece]]] = defaultdict(list)
        for log_file in log_files:
            for piece in log_file.pieces:
                self._pieces[piece.key].append((log_file, piece))

    def with_only(self, pieces: Iterable[tuple[LogFile, Piece]]) -> "Index":
        """An index of other pieces, which shares the log files that this one has loaded."""
        index = Index([])
        index._loaded = self._loaded
        for log_file, piece in pieces:
            index._pieces[piece.key].append((log_file, piece))
        return index

    def versions(self, key: str) -> list[tuple[LogFile, Piece]]:
        """All stored work for a cell's key, whatever code made it."""
        return self._pieces.get(key, [])

    def pieces(self, cell: CellId) -> list[tuple[LogFile, Piece]]:
        return [(file, piece) for file, piece in self.versions(cell.key) if piece.code == cell.code]

    def outputs(self, cell: CellId) -> list[str]:
        pieces = sorted((piece for _, piece in self.pieces(cell)), key=lambda piece: piece.first)
        return list({name: None for piece in pieces for name in piece.outputs if is_output(name)})

    def vectors(self, cell: CellId) -> dict[str, tuple[str, ...]]:
        return merged_vectors(piece.vectors for _, piece in self.pieces(cell))

    def rows(self, cell: CellId, replicates: int, start: int = 1) -> Iterator[Rows]:
        """Yield a cell's stored rows from replicate `start` to `replicates`, in order."""
        return map(Rows.only_outputs, self.whole_rows(cell, replicates, start))

    def rows_with_sketches(self, cell: CellId, replicates: int, start: int = 1) -> Iterator[Rows]:
        """Yield the same as `rows`, with the column that summarises each row's data."""
        return map(Rows.without_hidden, self.whole_rows(cell, replicates, start))

    def whole_rows(self, cell: CellId, replicates: int, start: int = 1) -> Iterator[Rows]:
        """Yield the same as `rows`, with every column that was stored."""
        end = self._last(cell, replicates)
        widest = max((piece.weight // piece.size for _, piece in self.pieces(cell)), default=1)
        size = max(_WINDOW // widest, 1)
        for first in range(start, end + 1, size):
            yield self._between(cell, first, min(first + size - 1, end))

    def reading(self, cells: Sequence[CellId]) -> Iterator[CellId]:
        """Yield the cells in turn, having read as many ahead as fit in memory.

        Cells that share their data share their log files, which are then read once for them all.
        """
        start = 0
        while start < len(cells):
            n_read = self._read_ahead(cells[start:])
            end = start + max(n_read, 1)  # a cell that is too large by itself is read as it is used
            yield from cells[start:end]
            start = end
        self._ahead = {}

    def _read_ahead(self, cells: Sequence[CellId]) -> int:
        """Read as many of the first cells as fit in memory, and return how many that is."""
        n_read, weight, wanted = 0, 0, defaultdict(list)
        for cell in cells:
            pieces = self.pieces(cell)
            weight += sum(piece.weight for _, piece in pieces)
            if weight > _HELD:
                break
            n_read += 1
            for log_file, piece in pieces:
                wanted[log_file].append(piece)
        self._ahead = {}
        for log_file, its_pieces in wanted.items():
            rows = self._loaded.get(log_file) or log_file.load()
            for piece in its_pieces:
                self._ahead[log_file, piece.offset] = rows_of(rows, piece, as_a_copy=True)
        return n_read

    def _last(self, cell: CellId, replicates: int) -> int:
        return min(replicates, max((piece.last for _, piece in self.pieces(cell)), default=0))

    def _between(self, cell: CellId, first: int, last: int) -> Rows:
        rows = concatenate(
            [
                self._piece_rows(log_file, piece)
                for log_file, piece in self.pieces(cell)
                if piece.first <= last and piece.last >= first
            ]
        )
        # `unique` finds the first row of each replicate, so it looks from the end for the latest.
        numbers, from_end = np.unique(rows.replicate[::-1], return_index=True)
        return rows[len(rows) - 1 - from_end[(numbers >= first) & (numbers <= last)]]

    def _load(self, log_file: LogFile) -> Rows:
        """Load a log file's rows, and keep the most recently used log files in memory.

        A cell may have a piece in each of hundreds of small log files, so many may be held.
        """
        if (rows := self._loaded.pop(log_file, None)) is None:
            rows = log_file.load()
            held = rows.weight + sum(loaded.weight for loaded in self._loaded.values())
            while held > _HELD and self._loaded:
                held -= self._loaded.pop(next(iter(self._loaded))).weight
        self._loaded[log_file] = rows
        return rows

    def _piece_rows(self, log_file: LogFile, piece: Piece) -> Rows:
        if (rows := self._ahead.get((log_file, piece.offset))) is not None:
            return rows
        with _LOADING:
            return rows_of(self._load(log_file), piece)


class StudyIndex(Index):
    """Gives a study's cells as its results have them, with every value of each text and set."""

    def __init__(self, files: Collection[LogFile], cells: Sequence[CellId], record: Record) -> None:
        super().__init__(files)
        occurring: dict[str, None] = {}
        for cell, count in zip(cells, record.replicates_by_cell, strict=True):
            if marks := [element(name, GIVEN) for name in marked(super().outputs(cell))]:
                occurring |= dict.fromkeys(marks)
                for rows in self.rows(cell, count):  # the cache may hold more rows than those
                    occurring |= {name: None for name in rows.outputs if 1 in rows.outputs[name]}
        self.categories = categories_in(occurring)

    def outputs(self, cell: CellId) -> list[str]:
        return completed_names(super().outputs(cell), self.categories)

    def vectors(self, cell: CellId) -> dict[str, tuple[str, ...]]:
        stored = super().vectors(cell)
        return {name: self.categories.get(name, estimands) for name, estimands in stored.items()}

    def standing(self, cell: CellId, replicates: int, limits: Limits) -> Iterator[Rows]:
        """The cell's `rows`, less those that another `timeout` has made stale."""
        for rows in self.rows(cell, replicates):
            unfit = rows.unfit_for(limits)
            yield completed(rows[~unfit] if unfit.any() else rows, self.categories)
