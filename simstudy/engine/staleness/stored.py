"""Which of the cache's rows from earlier runs still stand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from simstudy.engine.plan import Plan
from simstudy.engine.staleness.inputs import input_digest
from simstudy.errors import listing
from simstudy.store.cache import Index
from simstudy.store.notes import Notes, piece_name
from simstudy.store.shard import CellId, Piece, Shard


class Standing:
    """`valid` has the pieces whose data files are unchanged, and `stale` names the others."""

    def __init__(self, plan: Plan, shards: Sequence[Shard], notes: Notes) -> None:
        self._plan, self._stored, self._notes = plan, shards, notes
        self._current = cache(lambda name: input_digest(plan.code.config.folder, name))
        self.doubted: dict[str, str] = {}  # by method, why the audit found its rows stale
        self._recode_format_1()
        self._sort()

    def set_aside(self, reasons: Mapping[str, str]) -> None:
        """All rows that those methods' present code made, also in cells that this run lacks."""
        plan = self._plan
        cells = {cell.id for cell in plan.cells if cell.label in reasons}
        self._notes.set_aside += [
            piece_name(shard, piece)
            for shard in self.valid
            for piece in shard.pieces
            if (piece.key, piece.code) in cells
            or (
                piece.method in reasons
                and plan.codes[plan.code_ids[piece.method]].items()
                <= shard.codes[piece.code].items()
            )
        ]
        self.doubted |= reasons
        self._sort()

    def why_stale(self, cell: CellId, replicates: int) -> tuple[str, int] | None:
        """What changed since the nearest version of a cell's rows was stored, and how far
        those go.
        """
        other = {
            (shard, piece.code, piece.reads): piece
            for shard, piece in reversed(self._everything.versions(cell.key))
            if (piece.code != cell.code or self._changed[shard][piece.reads])
            and piece.first <= replicates
        }
        if not other:
            return None
        names = min(
            (self._differences(key[0], piece, cell) for key, piece in other.items()), key=len
        )
        return f"{listing(names, most=4)} changed", min(
            replicates, max(piece.last for piece in other.values())
        )

    def _recode_format_1(self) -> None:
        """Format 1 keyed rows by whole files. Give those of unchanged files their code of today."""
        plan = self._plan
        cells = {cell.id.key: cell for cell in plan.cells}
        is_current = cache(lambda shard, code, label: plan.has_same_files(shard.codes[code], label))
        for shard in self._stored:
            for piece in shard.pieces:
                cell = cells.get(piece.key) if piece.by_whole_files else None
                if cell and is_current(shard, piece.code, cell.label):
                    self._notes.recoded[piece_name(shard, piece)] = cell.id.code
                    self._notes.codes[cell.id.code] = plan.codes[cell.id.code]

    def _sort(self) -> None:
        shards = self._notes.applied(self._stored)
        self._changed = {
            shard: [
                [name for name in read if self._current(name) != read[name]]
                for read in shard.inputs
            ]
            for shard in shards
        }
        self.valid = [
            replace(
                shard,
                pieces=[piece for piece in shard.pieces if not self._changed[shard][piece.reads]],
            )
            for shard in shards
        ]
        self.stale = [
            piece_name(shard, piece)
            for shard in shards
            for piece in shard.pieces
            if self._changed[shard][piece.reads]
        ]
        self.index, self._everything = Index(self.valid), Index(shards)

    def _differences(self, shard: Shard, piece: Piece, cell: CellId) -> list[str]:
        old, new = shard.codes[piece.code], self._plan.codes[cell.code]
        if piece.by_whole_files:
            new = {name: self._plan.whole_files.get(name, "") for name in old}
        changed = {name for name in old.keys() & new.keys() if old[name] != new[name]}
        return sorted((changed or old.keys() ^ new.keys()).union(self._changed[shard][piece.reads]))
