"""Sort the log's rows from earlier runs into those that still hold and those that are stale.

Rows are valid if they have the cell's id and the files that they read are unchanged. The cell's
other rows fall into `Version`s, one for each state of the code and the files. A version explains
why rows are computed again, and may be spared (`sparing.py`) or kept (`keep.py`).
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from simstudy.core.errors import listing, option
from simstudy.graph.cells import Cell, Graph
from simstudy.graph.fingerprints import RULE
from simstudy.inputs.names import in_words, input_digest, split
from simstudy.runner.last_run import LastRun
from simstudy.runner.sparing import may_spare
from simstudy.store.cache import Index
from simstudy.store.cell_id import SETUP_VALUE, CellId, Code, Inputs
from simstudy.store.log import Log
from simstudy.store.log_file import LogFile, Piece
from simstudy.store.writer import SHORT, Writer


@dataclass(frozen=True)
class Version:
    """Holds a cell's stale rows, which other code, files or library versions made."""

    why_stale: str
    cell_id: CellId
    pieces: list[tuple[LogFile, Piece]]
    index: Index
    may_spare: bool  # they have this cell's key and files, and `fresh` has not set them aside

    @property
    def code(self) -> Code:
        log_file, _ = self.pieces[0]
        return log_file.codes[self.cell_id.code]

    @property
    def first_piece(self) -> str:
        log_file, piece = self.pieces[0]
        return log_file.name_of(piece)

    @property
    def inputs(self) -> set[str]:
        """The data files and variables that its rows read."""
        return {name for log_file, piece in self.pieces for name in log_file.inputs[piece.reads]}


def _may_serve(graph: Graph, cell: Cell, old: Code) -> bool:
    """Whether the rows of some code would be reused or spared, given the cell's set-up values."""
    new = graph.fingerprints.codes[cell.id.code]
    old = old | {name: new[name] for name in new if name.startswith(SETUP_VALUE)}
    return old.items() >= new.items() or may_spare(graph, cell, old)


class Stored:
    """Finds the rows that a run may reuse, and the latest that it may not.

    It reads only the writers that hold those, so that its cost does not grow with the log. `valid`
    has their log files, cut to the pieces of the present code whose data files are unchanged.
    """

    def __init__(self, graph: Graph, log: Log) -> None:
        self._graph, self._log = graph, log
        self._digest_now = cache(lambda name: input_digest(graph.code.config.folder, name))
        self.last_run = LastRun(graph, log)
        self._writers = {writer for writer in log.writers if writer.name in self.last_run.holders}
        self._added: list[LogFile] = []  # by this run
        self._wanted: set[CellId] = set()
        self.doubted: dict[str, str] = {}  # by method, why the audit found its rows stale
        self.kept: set[str] = set()  # the methods whose stale rows this run has kept
        self.condemned: list[str] = []  # the pieces that this run found so
        self.valid: list[LogFile] = []
        self.index = self._everything = Index([])

    def follow(self, cells: Iterable[Cell], with_every_version: bool = False) -> None:
        """Look up these cells' rows from now on, and the latest stale version of each."""
        new = [cell for cell in cells if with_every_version or cell.id not in self._wanted]
        if not new:
            return
        self._wanted.update(cell.id for cell in new)
        keys, codes = {cell.id.key[:SHORT] for cell in new}, {cell.id.code for cell in new}
        # A writer is needed if it has valid rows, or the latest stale rows of a cell. `unseen` has
        # the cells for which no stale rows have been met yet, going back from the latest writer.
        unseen = keys | {cell.older_key[:SHORT] for cell in new}
        for writer in reversed(self._log.writers):
            is_retired, seen = writer.name in self._log.retired, set[str]()
            for inputs, by_code in writer.manifest.holds:
                for code, held in by_code.items():
                    if code in codes and not is_retired and not self._changed(inputs):
                        is_needed = not keys.isdisjoint(held.split())
                    else:
                        seen |= unseen.intersection(held.split())
                        is_needed = bool(seen)
                    if is_needed:
                        self._writers.add(writer)
            if not with_every_version:
                unseen -= seen
        self._reindex()

    def add(self, log_files: Sequence[LogFile]) -> None:
        """Let rows that this run has stored count as an earlier run's."""
        self._added += log_files
        self._reindex()

    def condemn(self, reasons: Mapping[str, str]) -> None:
        """Never again use the rows that some methods' current code made, or would spare.

        `reasons` says why, by label. Cells that this run lacks are condemned too.
        """
        graph = self._graph
        cells = [cell for cell in (*graph.cells, *graph.values) if cell.label in reasons]
        ids = {cell.id for cell in cells}
        kinds = {(cell.label, cell.roles): cell for cell in cells}.values()
        self._writers.update(self._log.writers)
        log_files = list(map(self._standing, self._log_files()))
        codes = {
            (piece.method, piece.code): log_file.codes[piece.code]
            for log_file in log_files
            for piece in log_file.pieces
        }
        doubted = {
            (label, code)
            for (label, code), parts in codes.items()
            if any(cell.label == label and _may_serve(graph, cell, parts) for cell in kinds)
        }
        self.condemn_pieces(
            log_file.name_of(piece)
            for log_file in log_files
            for piece in log_file.pieces
            if piece.cell in ids or (piece.method, piece.code) in doubted
        )
        self.doubted |= reasons

    def condemn_pieces(self, names: Iterable[str]) -> None:
        self.condemned += list(names)
        self._log.condemned.update(self.condemned)
        self._reindex()

    def stale_versions(self, cell: Cell) -> list[Version]:
        """List the cell's stale versions: that of the last finished run, then the latest first."""
        return [*self._versions(cell, cell.id.key), *self._versions(cell, cell.older_key)]

    def last_stale(self, cell: Cell) -> Version | None:
        """Find the rows that the cell last had, also under another seed or other arguments."""
        before = self.last_run.id_of(cell)
        if before and before.key != cell.id.key and (versions := self._versions(cell, before.key)):
            return replace(versions[0], why_stale=self.last_run.why(cell), may_spare=False)
        return next(iter(self.stale_versions(cell)), None)

    def why_not_reused(self, cell: Cell, stored_as: CellId) -> str:
        """Explain why the rows that were stored as `stored_as` do not serve for the cell."""
        if stored_as.key not in (cell.id.key, cell.older_key):
            return f'the seed or the arguments of "{cell.label}" changed'
        versions = self.stale_versions(cell)
        return self.doubted.get(cell.label) or (
            versions[0].why_stale if versions else "an audit doubted them"
        )

    def _versions(self, cell: Cell, key: str) -> list[Version]:
        """Group the stale pieces under a key by their code, their changed files and retirement."""
        found = defaultdict(list)
        for log_file, piece in reversed(self._everything.versions(key)):
            read, retired_by = log_file.inputs[piece.reads], self._log.retired_by(log_file)
            changed = tuple((name, read[name]) for name in self._changed(read))
            is_stale = piece.cell != cell.id or changed or retired_by
            if is_stale and piece.first <= cell.replicates and self._log.sound([log_file]):
                found[piece.code, changed, retired_by].append((log_file, piece))
        versions = []
        for (code, changed, retired_by), latest_first in found.items():
            latest_file, _ = latest_first[0]
            why = self._why(latest_file.codes[code], cell, [name for name, _ in changed])
            pieces, stands = latest_first[::-1], not (retired_by or changed)
            index = self.index.with_only(pieces)
            versions.append(Version(why, CellId(key, code), pieces, index, may_spare=stands))
        used = self.last_run.pieces
        return sorted(versions, key=lambda version: version.first_piece not in used)

    def _why(self, old: Code, cell: Cell, changed_inputs: list[str]) -> str:
        """Name the code, versions and files that have changed since some rows were stored."""
        new = self._graph.fingerprints.codes[cell.id.code]
        if any(old.get(name) != RULE[name] for name in RULE):
            return "an earlier version of simstudy stored them"
        edits = self._graph.fingerprints.changes(old, new)
        missing = {split(name).path for name in changed_inputs if self._digest_now(name) is None}
        others = (in_words(name) for name in changed_inputs if split(name).path not in missing)
        found = {"changed": sorted({*edits, *others}), "cannot be found": sorted(missing)}
        clauses = [f"{listing(names, most=4)} {verb}" for verb, names in found.items() if names]
        return " and ".join(clauses) or f"{option('fresh')} set them aside"

    def _log_files(self) -> Iterator[LogFile]:
        log = self._log
        writers: list[Writer] = sorted(self._writers, key=lambda writer: writer.name)
        log_files = [log_file for writer in writers for log_file in log.files_of(writer)]
        log_files.sort(key=lambda log_file: log_file.name)
        return map(log.uncondemned, [*log_files, *self._added])

    def _reindex(self) -> None:
        log_files = list(self._log_files())
        self.valid = self._log.sound(
            log_file.with_pieces(lambda piece: piece.cell in self._wanted)
            for log_file in map(self._standing, log_files)
        )
        self.index, self._everything = Index(self.valid), Index(log_files)

    def _standing(self, log_file: LogFile) -> LogFile:
        """Cut a log file to the pieces that would serve if their code were the present one."""
        if self._log.retired_by(log_file):
            return replace(log_file, pieces=[])
        return log_file.with_inputs(lambda read: not self._changed(read))

    def _changed(self, read: Inputs) -> list[str]:
        return [name for name, digest in read.items() if self._digest_now(name) != digest]
