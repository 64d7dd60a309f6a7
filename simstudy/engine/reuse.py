"""Decide which stored rows still stand, and why the others must be computed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from simstudy.engine.code.inputs import input_digest
from simstudy.engine.plan import Cell, Plan
from simstudy.errors import counted, listing
from simstudy.store.cache import Index
from simstudy.store.notes import piece_name
from simstudy.store.shard import CellId, Inputs, Piece, Shard


def format_1_codes(plan: Plan, shards: Sequence[Shard]) -> dict[str, str]:
    """Format 1 keyed rows by whole files. Give those of unchanged files their code of today."""
    cells = {cell.id.key: cell for cell in plan.cells}
    is_current = cache(lambda shard, code, label: plan.has_same_files(shard.codes[code], label))
    return {
        piece_name(shard, piece): cells[piece.key].id.code
        for shard in shards
        for piece in shard.pieces
        if piece.by_whole_files
        and piece.key in cells
        and is_current(shard, piece.code, cells[piece.key].label)
    }


class Reuse:
    """`doubted` gives, by method, why the audit found its rows stale."""

    def __init__(
        self, plan: Plan, shards: Sequence[Shard], retry_failed: bool, doubted: Mapping[str, str]
    ) -> None:
        self._plan, self._retry_failed, self._doubted = plan, retry_failed, doubted
        current = cache(lambda name: input_digest(plan.code.config.folder, name))
        self._changed = {
            shard: [[name for name in read if current(name) != read[name]] for read in shard.inputs]
            for shard in shards
        }
        self.valid = [
            replace(
                shard, pieces=[piece for piece in shard.pieces if not self._is_stale(shard, piece)]
            )
            for shard in shards
        ]
        self.stale = [
            piece_name(shard, piece)
            for shard in shards
            for piece in shard.pieces
            if self._is_stale(shard, piece)
        ]
        self.index, self._everything = Index(self.valid), Index(shards)

        self.done: dict[CellId, NDArray[np.bool_]] = {}
        self.inputs: Inputs = dict(plan.inputs)
        self.n_reused, self.seconds = 0, 0.0
        self._reasons: Counter[str] = Counter()
        cells = {cell.id: cell for cell in plan.cells}
        for cell_id, copies in Counter(cell.id for cell in plan.cells).items():
            self._look_up(cells[cell_id], copies)

    def summary(self, fresh: bool) -> str:
        total = self._plan.study.n_rows
        if self.n_reused == total:
            return f"Reusing all {counted(total, 'row')}. Nothing to compute."
        if fresh or not self._changed:
            return f"Computing {counted(total, 'row')}{' afresh' if fresh else ''}."
        why = "; ".join(f"{number:,} {reason}" for reason, number in self._reasons.most_common())
        return (
            f"Reusing {counted(self.n_reused, 'row')}. Computing {total - self.n_reused:,}: {why}."
        )

    def _is_stale(self, shard: Shard, piece: Piece) -> bool:
        return bool(self._changed[shard][piece.reads])

    def _differences(self, shard: Shard, piece: Piece, cell: CellId) -> list[str]:
        old, new = shard.codes[piece.code], self._plan.codes[cell.code]
        if piece.by_whole_files:
            new = {name: self._plan.whole_files.get(name, "") for name in old}
        changed = {name for name in old.keys() & new.keys() if old[name] != new[name]}
        changed = changed or old.keys() ^ new.keys()
        return sorted(changed.union(self._changed[shard][piece.reads]))

    def _look_up(self, cell: Cell, copies: int) -> None:
        replicates, reasons = self._plan.study.replicates, Counter[str]()
        versions = self._everything.versions(cell.id.key)
        unstored = (
            f"stale because {self._doubted[cell.label]}"
            if cell.label in self._doubted
            else "not stored yet"
        )
        if not versions:
            self._reasons[unstored] += replicates * copies
            return
        done = self.done[cell.id] = np.zeros(replicates, bool)
        for rows in self.index.rows(cell.id, replicates):
            cut_short = rows.timed_out_below(self._plan.study.timeout)
            retried = ~rows.ok & ~cut_short & self._retry_failed
            done[rows.replicate[~cut_short & ~retried] - 1] = True
            self.seconds += float(rows.seconds.sum())
            reasons["that timed out under a lower limit"] += int(cut_short.sum())
            reasons["that failed before"] += int(retried.sum())
        for shard, reads in {(shard, piece.reads) for shard, piece in self.index.pieces(cell.id)}:
            self.inputs |= shard.inputs[reads]

        reused = int(done.sum())
        other = {
            (shard, piece.code, piece.reads): piece
            for shard, piece in reversed(versions)
            if (piece.code != cell.id.code or self._is_stale(shard, piece))
            and piece.first <= replicates
        }
        if other and cell.label not in self._doubted:
            names = min((self._differences(key[0], other[key], cell.id) for key in other), key=len)
            reach = min(replicates, max(piece.last for piece in other.values()))
            stale = max(0, int((~done[:reach]).sum()) - reasons.total())
            reasons[f"stale because {listing(names, most=4)} changed"] += stale
        reasons[unstored] += replicates - reused - reasons.total()
        self.n_reused += reused * copies
        self._reasons.update({why: number * copies for why, number in reasons.items() if number})
