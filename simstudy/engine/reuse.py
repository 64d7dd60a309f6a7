"""Decide which stored rows still stand, and why the others must be computed."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from simstudy.engine.code.inputs import input_digest
from simstudy.engine.plan import Cell, Plan
from simstudy.errors import counted, listing
from simstudy.store.cache import Index
from simstudy.store.shard import CellId, Inputs, Shard


class Reuse:
    def __init__(
        self, plan: Plan, cells: Sequence[Cell], shards: Sequence[Shard], retry_failed: bool
    ) -> None:
        self._plan, self._retry_failed = plan, retry_failed
        self._current = cache(lambda name: input_digest(plan.code.config.folder, name))
        self._changed = {shard: self._changed_inputs(shard) for shard in shards}
        self.valid = [shard for shard in shards if not self._changed[shard]]
        self.stale = [shard for shard in shards if self._changed[shard]]
        self._index, self._everything = Index(self.valid), Index(shards)

        self.done: dict[CellId, NDArray[np.bool_]] = {}
        self.inputs: Inputs = dict(plan.inputs)
        self.outputs: dict[str, dict[str, None]] = {label: {} for label in plan.study.methods}
        self.n_reused = 0
        self._reasons: Counter[str] = Counter()
        labels = {cell.id: cell.label for cell in cells}
        for cell_id, copies in Counter(cell.id for cell in cells).items():
            self._look_up(cell_id, labels[cell_id], copies)

    def summary(self, fresh: bool) -> str:
        total = self._plan.study.n_rows
        if self.n_reused == total:
            return f"Reusing all {counted(total, 'row')}. Nothing to compute."
        reasons = self._reasons.most_common()
        if fresh or not self._changed:
            return f"Computing {counted(total, 'row')}{' afresh' if fresh else ''}."
        why = "; ".join(f"{number:,} {reason}" for reason, number in reasons)
        return (
            f"Reusing {counted(self.n_reused, 'row')}. Computing {total - self.n_reused:,}: {why}."
        )

    def _changed_inputs(self, shard: Shard) -> list[str]:
        return [name for name, digest in shard.inputs.items() if self._current(name) != digest]

    def _differences(self, shard: Shard, code: str, cell: CellId) -> list[str]:
        old, new = shard.codes[code], self._plan.codes[cell.code]
        names = {name for name in old | new if old.get(name) != new.get(name)}
        return sorted(names.union(self._changed[shard]))

    def _look_up(self, cell: CellId, label: str, copies: int) -> None:
        replicates, reasons = self._plan.study.replicates, Counter[str]()
        versions = self._everything.versions(cell.key)
        if not versions:
            self._reasons["not stored yet"] += replicates * copies
            return
        done = self.done[cell] = np.zeros(replicates, bool)
        for rows in self._index.rows(cell, replicates):
            cut_short = rows.timed_out_below(self._plan.study.timeout)
            retried = ~rows.ok & ~cut_short & self._retry_failed
            done[rows.replicate[~cut_short & ~retried] - 1] = True
            reasons["that timed out under a lower limit"] += int(cut_short.sum())
            reasons["that failed before"] += int(retried.sum())
        self.outputs[label] |= dict.fromkeys(self._index.outputs(cell))
        for shard in {shard for shard, _ in self._index.versions(cell.key)}:
            self.inputs |= shard.inputs

        reused = int(done.sum())
        other = [
            (shard, piece)
            for shard, piece in versions
            if (piece.code != cell.code or self._changed[shard]) and piece.first <= replicates
        ]
        if other:
            versions_of_code = {(shard, piece.code): None for shard, piece in reversed(other)}
            names = min((self._differences(*one, cell) for one in versions_of_code), key=len)
            reach = min(replicates, max(piece.last for _, piece in other))
            stale = max(0, int((~done[:reach]).sum()) - reasons.total())
            changed = listing(names, most=4)
            reasons[f"stale because {changed} changed"] += stale
        reasons["not stored yet"] += replicates - reused - reasons.total()
        self.n_reused += reused * copies
        self._reasons.update({why: number * copies for why, number in reasons.items() if number})
