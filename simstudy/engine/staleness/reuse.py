"""Which of a round's rows are there already, and why the others must be computed."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from simstudy.engine.plan import Cell, Plan
from simstudy.engine.staleness.stored import Standing
from simstudy.errors import counted
from simstudy.store.cache import Index
from simstudy.store.shard import CellId, Inputs

_NEW = "not stored yet"


class Reuse:
    """`own` has the rows of this run's earlier rounds."""

    def __init__(self, plan: Plan, standing: Standing, own: Index, retry_failed: bool) -> None:
        self._plan, self._standing, self._own, self._retry_failed = (
            plan,
            standing,
            own,
            retry_failed,
        )
        self.done: dict[CellId, NDArray[np.bool_]] = {}
        self.inputs: Inputs = {}
        self.n_reused, self.seconds = 0, 0.0  # of earlier runs' rows
        self._reasons: Counter[str] = Counter()
        cells = {(cell.replicates, cell.id): cell for cell in plan.cells}
        for key, copies in sorted(
            Counter((cell.replicates, cell.id) for cell in plan.cells).items()
        ):
            self._look_up(cells[key], copies)

    @property
    def finds_stale_rows(self) -> bool:
        return bool(self._reasons.keys() - {_NEW})

    def summary(self, fresh: bool) -> str:
        missing = self._reasons.total()
        if not missing:
            return f"Reusing all {counted(self.n_reused, 'row')}. Nothing to compute."
        if fresh or not self._standing.valid:
            return f"Computing {counted(missing, 'row')}{' afresh' if fresh else ''}."
        why = "; ".join(f"{number:,} {reason}" for reason, number in self._reasons.most_common())
        return f"Reusing {counted(self.n_reused, 'row')}. Computing {missing:,}: {why}."

    def _look_up(self, cell: Cell, copies: int) -> None:
        replicates, reasons, index = cell.replicates, Counter[str](), self._standing.index
        if index.pieces(cell.id) or self._own.pieces(cell.id):
            done = self.done[cell.id] = np.zeros(replicates, bool)
            for rows in self._own.rows(cell.id, replicates):
                done[rows.replicate - 1] = True
            for rows in index.rows(cell.id, replicates):
                rows = rows[~done[rows.replicate - 1]] if self._own.pieces(cell.id) else rows
                cut_short = rows.timed_out_below(self._plan.study.timeout)
                retried = ~rows.ok & ~cut_short & self._retry_failed
                done[kept := rows.replicate[~cut_short & ~retried] - 1] = True
                self.n_reused += len(kept) * copies
                self.seconds += float(rows.seconds.sum())
                reasons["that timed out under a lower limit"] += int(cut_short.sum())
                reasons["that failed before"] += int(retried.sum())
            for shard, reads in {(shard, piece.reads) for shard, piece in index.pieces(cell.id)}:
                self.inputs |= shard.inputs[reads]
        else:
            done = np.zeros(0, bool)
        if doubt := self._standing.doubted.get(cell.label):
            reasons[f"stale because {doubt}"] += replicates - int(done.sum())
        elif stale := self._standing.why_stale(cell.id, replicates):
            why, reach = stale
            reasons[f"stale because {why}"] += max(
                0, reach - int(done[:reach].sum()) - reasons.total()
            )
        reasons[_NEW] += replicates - int(done.sum()) - reasons.total()
        self._reasons.update(
            {why: number * copies for why, number in reasons.items() if number > 0}
        )
