"""Count what a run computed, and how many of those rows differ from the ones that they replace."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import counted, listing
from simstudy.core.rows import Rows, concatenate
from simstudy.graph.cells import Cell, Graph
from simstudy.runner.plan import Plan
from simstudy.runner.stored import Version
from simstudy.store.cache import Index
from simstudy.store.cell_id import CellId
from simstudy.store.log_file import Piece
from simstudy.store.record import Record
from simstudy.store.writer import Revision


class Work:
    """Counts a run's computed, spared and changed rows, once for each cell that shows them."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._versions, self._why = graph, dict[CellId, Version](), ""
        self.computed, self.spared = Counter[CellId](), Counter[CellId]()
        self.seconds = 0.0
        self.loaded: set[str] = set()  # the steps whose stored values were used
        self._n_recomputed = self._n_changed = 0
        self._gained: set[str] = set()  # outputs that the stale rows lacked
        self._recomputed: dict[CellId, NDArray[np.bool_]] = {}  # marks the recomputed replicates

    def follow(self, plan: Plan) -> None:
        self._versions |= {cell.id: version for cell, version in plan.versions.items()}
        self._why = self._why or plan.why

    def add(self, cell: Cell, rows: Rows) -> None:
        self.computed[cell.id] += len(rows)
        if version := self._versions.get(cell.id):
            if cell.id not in self._recomputed:
                last = max(piece.last for _, piece in version.pieces)
                self._recomputed[cell.id] = np.zeros(last + 1, bool)
            marks = self._recomputed[cell.id]
            marks[rows.replicate[rows.replicate < len(marks)]] = True

    def add_spared(self, cell: Cell, rows: Rows) -> None:
        self.spared[cell.id] += len(rows)

    def compare(self, now: Index) -> None:
        """Compare the rows that were computed with their stale versions. `now` has all rows."""
        cells = {cell.id: cell for cell in self._graph.cells if cell.id in self._recomputed}
        copies = Counter(cell.id for cell in self._graph.cells)
        for cell in map(cells.__getitem__, now.reading(list(cells))):
            version, was_computed = self._versions[cell.id], self._recomputed[cell.id]
            for new in filter(len, now.rows(cell.id, min(cell.replicates, len(was_computed) - 1))):
                first, last = int(new.replicate[0]), int(new.replicate[-1])
                old = concatenate(list(version.index.rows(version.cell_id, last, first)))
                n_recomputed, n_changed = _differences(old[was_computed[old.replicate]], new)
                if n_recomputed and old.ok.any():  # failed rows lack every output
                    self._gained |= new.outputs.keys() - old.outputs.keys()
                self._n_recomputed += n_recomputed * copies[cell.id]
                self._n_changed += n_changed * copies[cell.id]

    def summary(self) -> list[str]:
        said = []
        if n_spared := self._in_all(self.spared):
            said.append(f"Spared {counted(n_spared, 'stale row')}, whose inputs are unchanged.")
        if self.loaded:
            said.append(f"Used stored values of {listing(sorted(self.loaded), most=4)}.")
        if self._n_recomputed:
            n_changed = f"{self._n_changed:,}" if self._n_changed else "none"
            but = f", apart from gaining {listing(sorted(self._gained))}" if self._gained else ""
            rows = counted(self._n_recomputed, "recomputed row")
            said.append(f"Of {rows}, {n_changed} changed{but}.")
        return [" ".join(said)] if said else []

    def revision(self, number: int, record: Record, resumed: Iterable[Piece]) -> Revision:
        """Sum up the run for `log`. `resumed` has what unfinished runs had done of its work."""
        before = Counter[CellId]()
        for piece in resumed:
            before[piece.cell] += piece.size
        why = [self._why]
        if n_before := self._in_all(before):
            why.append(f"an unfinished run had stored another {n_before:,}")
        return Revision(
            number,
            record.commit,
            "; ".join(filter(None, why)),
            record.rows_done,
            self._in_all(self.computed),
            self._n_changed if self._n_recomputed else None,
            self.seconds,
        )

    def _in_all(self, counts: Counter[CellId]) -> int:
        return sum(min(counts[cell.id], cell.n_rows) for cell in self._graph.cells)


def _differences(old: Rows, new: Rows) -> tuple[int, int]:
    """Count the replicates that both have, and those whose status or old outputs differ."""
    _, in_old, in_new = np.intersect1d(
        old.replicate, new.replicate, assume_unique=True, return_indices=True
    )
    differs = old.status[in_old] != new.status[in_new]
    for name, values in old.outputs.items():
        before, after = values[in_old], new.column(name)[in_new]
        differs |= (before != after) & ~(np.isnan(before) & np.isnan(after))
    return len(differs), int(differs.sum())
