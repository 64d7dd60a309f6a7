"""Store a run's rows as they come, and export them at its end."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic

from simstudy.core.rows import Rows
from simstudy.core.tasks import Timing
from simstudy.graph.cells import Cell, Graph
from simstudy.runner.provenance import with_cells
from simstudy.runner.reads import InputChanged, InputsRead
from simstudy.runner.stored import Stored
from simstudy.store import files
from simstudy.store.cache import Index, Writer
from simstudy.store.export import export
from simstudy.store.folder import Folder
from simstudy.store.jobs import match_setups
from simstudy.store.notes import Notes, piece_name
from simstudy.store.record import Live, Record
from simstudy.store.shard import CellId, Shard
from simstudy.store.simulation import Simulation, cached_simulation
from simstudy.store.tally import Tally

_CHECKPOINT_SECONDS = 1.0


class Storing:
    """This writes a run's rows to its folder, and knows the rows that earlier runs left there.

    The folder is left alone until the first checkpoint, so that a refused run harms nothing.
    """

    def __init__(
        self, graph: Graph, folder: Folder, record: Record, inputs: InputsRead, fresh: bool
    ) -> None:
        self._graph, self._folder, self.inputs, self._fresh = graph, folder, inputs, fresh
        self.record = record
        self.notes = Notes() if fresh else folder.read_notes()
        self.earlier = Stored(graph, [] if fresh else folder.shards, self.notes)
        self._writer = Writer(folder.cache, folder.next_shard_number, graph.fingerprints.codes)
        self.has_begun = self.has_rows = self._is_announced = False
        self._saved = 0.0
        self._timing_keys = {
            str(role): f"{graph.code.steps[role].digest} {role}"
            for role in graph.study.steps
            if role.kind not in ("setup", "method")
        }
        self.add_timings(dict.fromkeys(self._timing_keys, Timing()))
        self._first_rows: list[Shard] = []  # that this run stored before it started again

    @property
    def is_due(self) -> bool:
        """Say whether it is time for another checkpoint."""
        return monotonic() - self._saved > _CHECKPOINT_SECONDS or self._writer.is_full

    def new_rows(self) -> Index:
        """Return the rows that this run had stored at its last checkpoint."""
        return Index(self._writer.shards)

    def all_rows(self) -> Index:
        return Index(self._shards())

    def simulation(self) -> Simulation:
        return cached_simulation(self.record, self._cell_ids(), self._shards())[1]

    def export_so_far(self, path: Path) -> Record:
        """Write the rows as they are now to a file of their own."""
        with files.explained(self._folder.path), files.replacing(path) as file:
            return export(file, self.record, self._cell_ids(), self._shards())[0]

    def start_round(self, in_rounds: bool, is_a_part: bool) -> None:
        """Bring the record up to date with the graph's cells, and match any jobs' set-up values."""
        self.record = with_cells(self.record, self._graph, in_rounds, is_a_part)
        self._is_announced = False
        self.inputs.follow(self._graph.cells)
        if self._folder.new_jobs and self._graph.study.setups:
            jobs, codes = self._folder.new_jobs, self._graph.fingerprints.codes
            self.notes.update(match_setups(jobs, self._cell_ids(), codes, self._folder.floats))
            self.earlier.sort()

    def add(self, cell: Cell, rows: Rows, processor: str) -> None:
        self._writer.add(cell.id, rows, cell.label, processor, cell.roles)
        self.has_rows = True

    def add_timings(self, timings: Mapping[str, Timing]) -> None:
        """Count the seconds of the steps other than methods, whose own are in their rows."""
        for name, (calls, seconds) in timings.items():
            if key := self._timing_keys.get(name):
                before = Timing(*self.notes.timings.get(key, ()))
                total = Timing(before.calls + calls, before.seconds + seconds)
                self.notes.timings[key] = total.calls, total.seconds
                self._graph.step_seconds[name] = total.mean

    def add_as_earlier(self, parts: Iterable[tuple[Cell, Rows, str]]) -> list[Shard]:
        """Store rows that this run did not compute, as if the current code had made them earlier.

        Each part has a cell, its rows and the processor that computed them.
        """
        self._begin()
        for cell, rows, processor in parts:
            self._writer.add(cell.id, rows, cell.label, processor, cell.roles)
            if self._writer.is_full:
                self._writer.checkpoint(self.inputs.by_steps())
        self._writer.checkpoint(self.inputs.by_steps())
        self.earlier.add(shards := self._writer.handed_over())
        return shards

    def start_again(self, reasons: Mapping[str, str]) -> None:
        """Let this run's rows count as earlier ones, but for those of the methods in `reasons`."""
        self.checkpoint()
        self._set_aside(reasons.keys())
        self._first_rows += (shards := self._writer.handed_over())
        self.earlier.doubted |= reasons
        self.earlier.add(shards)

    def accounts_of_kept_rows(self) -> list[str]:
        """Say which stale rows were kept, for the methods whose kept rows are still in use."""
        in_use = {
            (self._graph.note_key(cell.label), shard.path.name)
            for cell in (self._graph.cells if self.notes.kept else ())
            for shard, _ in self.earlier.index.pieces(cell.id)
        }
        return [
            account
            for key, account in self.notes.kept.items()
            if any((key, name) in in_use for name in self.notes.kept_in.get(key, ()))
        ]

    def checkpoint(self) -> None:
        """Write the pending rows to the cache, or drop them and raise if an input has changed."""
        try:
            inputs = self.inputs.by_steps()
        except InputChanged:
            self._writer.drop_unstored()
            raise
        self._begin()
        if not self._is_announced:
            self._is_announced = True
            codes = self._graph.fingerprints.codes if self.record.firsts else {}
            live = Live(cells=[*self._cell_ids()], stale=[*self.earlier.stale], codes=codes)
            self._folder.announce(self.record, live, self.notes)
        self._writer.checkpoint(inputs)
        self._saved = monotonic()

    def end_untrusted(self, labels: Collection[str] | None) -> None:
        """End a run without results. The new rows of those methods, or of all, are never reported.

        Other methods' rows stay for the next run, which audits them before it uses them.
        """
        if labels is not None:
            with suppress(InputChanged):
                self.checkpoint()
        if self.has_begun:
            self._set_aside(self._graph.study.methods if labels is None else labels)
            self._folder.abandon(self.notes)

    def _set_aside(self, labels: Collection[str]) -> None:
        self.notes.set_aside += [
            piece_name(shard, piece)
            for shard in (*self._first_rows, *self._writer.shards)
            for piece in shard.pieces
            if piece.method in labels
        ]

    def export(self, notices: Sequence[str], checks: Sequence[str], is_stopped: bool) -> Tally:
        """Write the results and their record, and return the tally of failures and warnings."""
        self._begin()
        self.notes.last_codes = sorted({cell.id.code for cell in self._graph.cells})
        learnt = {
            "inputs": self.inputs.files(),
            "step_seconds": {
                name: (self._graph.step_seconds[name], total)
                for name, total in self._graph.total_step_seconds().items()
                if total
            },
            "notices": list(notices),
            "checks": list(checks),
            "may_grow": self.record.may_grow and is_stopped,
        }
        record = self.record.model_copy(update=learnt)
        self.record, tally = self._folder.finish(
            record, self._cell_ids(), self._shards(), self.notes
        )
        return tally

    def _begin(self) -> None:
        if not self.has_begun:
            self._folder.begin(self._fresh)
            self.has_begun = True

    def _shards(self) -> list[Shard]:
        return self.earlier.valid + self._writer.shards

    def _cell_ids(self) -> list[CellId]:
        return [cell.id for cell in self._graph.cells]
