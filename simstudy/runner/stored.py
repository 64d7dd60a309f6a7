"""Sort the cache's rows from earlier runs into those that still hold and those that are stale."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from simstudy.core.errors import listing
from simstudy.graph.cells import Cell, Graph
from simstudy.graph.fingerprints import RULE
from simstudy.inputs.names import in_words, input_digest
from simstudy.store.cache import Index
from simstudy.store.notes import Notes, piece_name
from simstudy.store.shard import SETUP_VALUE, CellId, Code, Piece, Shard


class Version(NamedTuple):
    """Holds a cell's stale rows, which other code, files or library versions made."""

    why_stale: str
    cell_id: CellId
    pieces: list[tuple[Shard, Piece]]


def _is_same_code(one: Code, other: Code) -> bool:
    """Compare two fingerprints' parts, apart from set-up values, which vary with the condition."""
    return all(other.get(name) == one[name] for name in one if not name.startswith(SETUP_VALUE))


class Stored:
    """Sorts the stored rows into those that this run may reuse and those that are stale.

    `valid` has the shards, cut to the pieces whose data files are unchanged, and `stale` names the
    other pieces. Changed code is caught later, since a cell looks its rows up by its code's digest.
    """

    def __init__(self, graph: Graph, shards: Sequence[Shard], notes: Notes) -> None:
        self._graph, self._shards, self._notes = graph, list(shards), notes
        self._digest_now = cache(lambda name: input_digest(graph.code.config.folder, name))
        self.doubted: dict[str, str] = {}  # by method, why the audit found its rows stale
        self._changed: dict[Shard, list[list[str]]] = {}  # for each of a shard's sets of inputs
        self.valid, self.stale = list[Shard](), list[str]()
        self.index = self._everything = Index([])
        self.sort()

    def add(self, shards: Sequence[Shard]) -> None:
        self._shards += shards
        self.sort()

    def set_aside(self, reasons: Mapping[str, str]) -> None:
        """Stop reusing the rows that some methods' current code made.

        `reasons` says why, by method. Cells that this run lacks are set aside too.
        """
        graph = self._graph
        cells = {cell.id for cell in graph.cells if cell.label in reasons}
        codes = {
            (cell.label, cell.roles): graph.fingerprints.codes[cell.id.code]
            for cell in graph.cells
            if cell.label in reasons
        }
        self._notes.set_aside += [
            piece_name(shard, piece)
            for shard in self.valid
            for piece in shard.pieces
            if (piece.key, piece.code) in cells
            or any(
                label == piece.method and _is_same_code(code, shard.codes[piece.code])
                for (label, _), code in codes.items()
            )
        ]
        self.doubted |= reasons
        self.sort()

    def stale_versions(self, cell: CellId, replicates: int) -> list[Version]:
        """List the cell's stale versions: that of the last finished run, then the latest first."""
        found = defaultdict(list)
        for shard, piece in reversed(self._everything.versions(cell.key)):
            changed, read = self._changed[shard][piece.reads], shard.inputs[piece.reads]
            if (piece.code != cell.code or changed) and piece.first <= replicates:
                found[piece.code, tuple(map(read.get, changed))].append((shard, piece))
        versions = []
        for (code, _), pieces in found.items():
            changes = self._changes(*pieces[0], cell)
            why = f"{listing(changes, most=4)} changed"
            if not RULE.keys().isdisjoint(changes):
                why = "an earlier version of simstudy stored them"
            versions.append(Version(why, CellId(cell.key, code), pieces[::-1]))
        return sorted(versions, key=lambda one: one.cell_id.code not in self._notes.last_codes)

    def last_stale(self, cell: CellId, replicates: int) -> Version | None:
        return next(iter(self.stale_versions(cell, replicates)), None)

    def why_not_reused(self, cell: Cell, stored_as: CellId) -> str:
        """Explain why the rows that were stored as `stored_as` do not serve for the cell."""
        if stored_as.key != cell.id.key:
            return f'the seed or the arguments of "{cell.label}" changed'
        version = self.last_stale(cell.id, cell.replicates)
        return self.doubted.get(cell.label) or (
            version.why_stale if version else "an audit doubted them"
        )

    def sort(self) -> None:
        """Sort the pieces into valid and stale. Call it again whenever the notes change."""
        shards = self._notes.applied(self._shards)
        self._changed, self.valid, self.stale = {}, [], []
        for shard in shards:
            changed = self._changed[shard] = [
                [name for name, digest in read.items() if self._digest_now(name) != digest]
                for read in shard.inputs
            ]
            sound = [piece for piece in shard.pieces if not changed[piece.reads]]
            self.valid.append(replace(shard, pieces=sound))
            self.stale += [piece_name(shard, one) for one in shard.pieces if changed[one.reads]]
        self.index, self._everything = Index(self.valid), Index(shards)

    def _changes(self, shard: Shard, piece: Piece, cell: CellId) -> list[str]:
        """Name the code, versions and files that have changed since a piece was stored."""
        old, new = shard.codes[piece.code], self._graph.fingerprints.codes[cell.code]
        files = map(in_words, self._changed[shard][piece.reads])
        return sorted({*self._graph.fingerprints.changes(old, new), *files})
