"""Work out which of a round's rows are stored already, and why the others must be computed."""

from collections import Counter
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from simstudy.audit.sample import Failures
from simstudy.core.errors import counted
from simstudy.core.rows import Status
from simstudy.graph.cells import Cell, Graph
from simstudy.runner.stored import Stored
from simstudy.store.cache import Index
from simstudy.store.shard import CellId, Inputs

_NEW = "not stored yet"


class Plan:
    """Divides a round's rows into those to reuse and those to compute.

    `done` marks each cell's finished replicates. `this_run` has the rows of earlier rounds. The
    methods in `retried` have their failed rows computed again.
    """

    def __init__(
        self, graph: Graph, stored: Stored, this_run: Index, retried: Collection[str]
    ) -> None:
        self._limits, self._retried = graph.study.limits, retried
        self.failures = Failures()  # among the reused rows
        self._stored, self._this_run = stored, this_run
        self.done: dict[CellId, NDArray[np.bool_]] = {}
        self.inputs: Inputs = {}  # of the reused rows
        self.n_reused, self.seconds = 0, 0.0  # of earlier runs' rows
        self._reasons: Counter[str] = Counter()
        cells = {(cell.replicates, cell.id): cell for cell in graph.cells}
        copies = Counter((cell.replicates, cell.id) for cell in graph.cells)
        keys = sorted(cells, key=lambda key: key[0])
        for key, _ in zip(keys, stored.index.reading([key[1] for key in keys]), strict=True):
            for why, number in self._look_up(cells[key], copies[key]).items():
                self._reasons += {why: number * copies[key]}

    @property
    def n_missing(self) -> int:
        return self._reasons.total()

    @property
    def finds_stale_rows(self) -> bool:
        return bool(self._reasons.keys() - {_NEW})

    def lacks(self, cell: Cell) -> bool:
        return cell.n_rows > 0 and not np.all(self.done.get(cell.id, False))

    def summary(self, fresh: bool) -> str:
        """Tell the user how many rows are reused and how many are computed, and why."""
        if not (missing := self.n_missing):
            return f"Reusing all {counted(self.n_reused, 'row')}. Nothing to compute."
        if fresh or not self._stored.valid:
            return f"Computing {counted(missing, 'row')}{' afresh' if fresh else ''}."
        why = "; ".join(f"{number:,} {reason}" for reason, number in self._reasons.most_common())
        return f"Reusing {counted(self.n_reused, 'row')}. Computing {missing:,}: {why}."

    def _look_up(self, cell: Cell, copies: int) -> Counter[str]:
        """Mark the cell's finished rows, and count the others by why they are missing."""
        replicates, reasons, index = cell.replicates, Counter[str](), self._stored.index
        done = np.zeros(0, bool)
        if index.pieces(cell.id) or self._this_run.pieces(cell.id) or cell.first > 1:
            done = self.done[cell.id] = np.zeros(replicates, bool)
            done[: cell.first - 1] = True  # by other jobs
        for rows in self._this_run.rows(cell.id, replicates):
            done[rows.replicate - 1] = True
        for rows in index.rows(cell.id, replicates, cell.first):
            rows = rows[~done[rows.replicate - 1]] if self._this_run.pieces(cell.id) else rows
            unfit = rows.unfit_for(self._limits[cell.label])
            retried = ~rows.ok & ~unfit & (cell.label in self._retried)
            done[reused := rows.replicate[~unfit & ~retried] - 1] = True
            self.failures.add(cell, rows[~rows.ok & ~unfit & ~retried])
            self.n_reused += len(reused) * copies
            self.seconds += float(rows.seconds.sum())
            cut_short = unfit & (rows.status == Status.timeout)
            reasons["that timed out under a lower limit"] += int(cut_short.sum())
            reasons["that took longer than the timeout"] += int((unfit & ~cut_short).sum())
            reasons["that failed before"] += int(retried.sum())
        for shard, reads in {(shard, piece.reads) for shard, piece in index.pieces(cell.id)}:
            self.inputs |= shard.inputs[reads]
        if doubt := self._stored.doubted.get(cell.label):
            reasons[f"stale because {doubt}"] += replicates - int(done.sum())
        elif version := self._stored.last_stale(cell.id, replicates):
            last = min(replicates, max(piece.last for _, piece in version.pieces))
            stale = last - int(done[:last].sum()) - reasons.total()
            reasons[f"stale because {version.why_stale}"] += max(0, stale)
        reasons[_NEW] += replicates - int(done.sum()) - reasons.total()
        return reasons
