"""Append a run's rows to the log as they come, and export them at its end.

Rows wait in buffers until a checkpoint, about every second. Before its first rows of a round, the
run announces itself: it writes its record, view and manifest, so that a killed run can be read.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic

from simstudy.core import streams
from simstudy.core.errors import counted
from simstudy.core.rows import VALUE, Rows
from simstudy.core.tasks import Timing
from simstudy.graph.cells import Cell, Graph
from simstudy.runner import learnt
from simstudy.runner.provenance import with_cells
from simstudy.runner.reads import InputChanged, InputsRead
from simstudy.runner.stored import Stored
from simstudy.runner.work import Work
from simstudy.store import files
from simstudy.store.appending import Buffer
from simstudy.store.cache import Index
from simstudy.store.cell_id import CellId
from simstudy.store.export import export
from simstudy.store.folder import Folder
from simstudy.store.history import revisions
from simstudy.store.jobs import match_setups
from simstudy.store.log_file import LogFile
from simstudy.store.record import Record
from simstudy.store.simulation import Simulation, cached_simulation
from simstudy.store.tally import Tally
from simstudy.store.writer import State, View

_CHECKPOINT_SECONDS = 1.0
_VALUES_SECONDS = 5.0  # stored values are bulkier than rows, and losing a few costs only time


class Storing:
    """This writes a run's rows to its folder, and knows the rows that earlier runs left there.

    The folder is left alone until there is something to store, so that a refused run harms nothing.
    """

    def __init__(
        self, graph: Graph, folder: Folder, record: Record, written: Collection[str]
    ) -> None:
        self._graph, self._folder, self.record = graph, folder, record
        self._appender, log = folder.appender, folder.log
        # More finely than the record, since jobs that see no other are put in order by it.
        self._appender.manifest.started = datetime.now(UTC).isoformat()
        self.notes = log.notes(log.writers)
        self.inputs = InputsRead(graph, written, self.notes.written)
        learnt.recall_timings(graph, self.notes)
        self._timing_keys = learnt.timing_keys(graph)
        self.earlier, self.work = Stored(graph, log), Work(graph)
        # Values have log files of their own, so that reading rows never loads one.
        self._buffers = [Buffer(self._appender, graph.fingerprints.codes) for _ in range(3)]
        self._new, self._spared, self._values = self._buffers
        self._spared_labels: set[str] = set()
        self._handed_over: list[LogFile] = []  # this run's, which now count as an earlier run's
        self.has_begun = self.has_rows = self._is_announced = False
        self._last_checkpoint, self._values_are_due, self._n_damaged = 0.0, 0.0, 0

    @property
    def is_due(self) -> bool:
        """Say whether it is time for another checkpoint."""
        is_full = any(buffer.is_full for buffer in self._buffers)
        return is_full or monotonic() - self._last_checkpoint > _CHECKPOINT_SECONDS

    def new_rows(self) -> Index:
        """Return the rows that this run had stored at its last checkpoint."""
        return Index(self._new.log_files)

    def all_rows(self) -> Index:
        return Index(self._log_files())

    def simulation(self) -> Simulation:
        return cached_simulation(self.record, self._cell_ids(), self._log_files())[1]

    def export_so_far(self, path: Path) -> Record:
        """Write the rows as they are now to a file of their own."""
        with files.explained(self._folder.path), files.replacing(path) as file:
            return export(file, self.record, self._cell_ids(), self._log_files())[0]

    def start_round(self, in_rounds: bool, with_every_version: bool = False) -> None:
        """Bring the record up to date with the graph's cells, and look up their rows."""
        graph, folder = self._graph, self._folder
        self.record = with_cells(self.record, graph, in_rounds, bool(folder.part))
        self._is_announced = False
        self.inputs.follow([*graph.cells, *graph.values])
        if folder.new_jobs and graph.study.setups:
            ids = [cell.id for cell in (*graph.cells, *graph.values)]
            match_setups(folder.log, folder.new_jobs, ids, graph.fingerprints.codes, folder.floats)
        self.earlier.follow([*graph.cells, *graph.values], with_every_version)
        self._mention_damage()

    def add(self, cell: Cell, rows: Rows, processor: str) -> None:
        self._add(self._values if VALUE in rows.outputs else self._new, cell, rows, processor)
        self.work.add(cell, rows)

    def add_spared(self, cell: Cell, rows: Rows, processor: str) -> None:
        """Store earlier rows under the present code, since none of their inputs has changed."""
        self._add(self._spared, cell, rows, processor)
        self._spared_labels.add(cell.label)
        self.work.add_spared(cell, rows)

    def settle_spared(self) -> set[str]:
        """Let the spared rows and new values count as an earlier run's. Return the rows' labels."""
        self.checkpoint()
        labels, self._spared_labels = self._spared_labels, set()
        if log_files := self._spared.handed_over() + self._values.handed_over():
            self._handed_over += log_files
            self.earlier.add(log_files)
        return labels

    def add_timings(self, timings: Mapping[str, Timing]) -> None:
        learnt.add_timings(self._graph, self.notes, timings, self._timing_keys)
        self.work.seconds += sum(timing.seconds for timing in timings.values())

    def add_kept(self, parts: Iterable[tuple[Cell, Rows, str]], account: str) -> None:
        """Store rows that this run did not compute, as if the current code had made them earlier.

        Each part has a cell, its rows and the processor that computed them.
        """
        for cell, rows, processor in parts:
            self._add(self._new, cell, rows, processor)
            self.earlier.kept.add(cell.label)
            if self._new.is_full:
                self.checkpoint()
        self.checkpoint()
        log_files = self._new.handed_over()
        self.earlier.add(log_files)
        self._appender.manifest.kept |= {log_file.name: account for log_file in log_files}
        if log_files:
            self._announce()

    def condemn(self, reasons: Mapping[str, str]) -> None:
        """Never again use the stored rows of those methods. `reasons` says why, by label."""
        self.earlier.condemn(reasons)
        self._folder.disown_export()
        self._announce()

    def start_again(self, reasons: Mapping[str, str]) -> None:
        """Let this run's rows count as earlier ones, but for those of the methods in `reasons`."""
        self.checkpoint()
        log_files = [log_file for buffer in self._buffers for log_file in buffer.handed_over()]
        self._handed_over += log_files
        self.earlier.add(log_files)
        self._condemn_new(reasons.keys())
        self.earlier.doubted |= reasons
        self._announce()

    def accounts_of_kept_rows(self) -> list[str]:
        """Say which stale rows were kept, for the methods whose kept rows are still in use."""
        manifests = [
            *(writer.manifest for writer in self._folder.log.writers),
            self._appender.manifest,
        ]
        accounts = {name: text for manifest in manifests for name, text in manifest.kept.items()}
        in_use = (log_file.name for log_file in self.earlier.valid if log_file.name in accounts)
        return list(dict.fromkeys(map(accounts.__getitem__, in_use)))

    def checkpoint(self, is_routine: bool = False) -> None:
        """Append the pending rows to the log, or drop them and raise if an input has changed.

        A routine checkpoint may leave the values for a later one.
        """
        try:
            inputs = self.inputs.by_steps()
        except InputChanged:
            for buffer in self._buffers:
                buffer.drop_unstored()
            raise
        buffers = [self._new, self._spared]
        if not is_routine or self._values.is_full or monotonic() >= self._values_are_due:
            buffers.append(self._values)
            self._values_are_due = monotonic() + _VALUES_SECONDS
        if any(buffer.has_unstored for buffer in buffers):
            if not self._is_announced:
                self._announce()
            with files.explained(self._folder.path):
                for buffer in buffers:
                    buffer.checkpoint(inputs)
        self._last_checkpoint = monotonic()

    def stop(self) -> Tally:
        """Store what there is of a run that cannot finish, and count the rows that it has."""
        with suppress(InputChanged):
            self.checkpoint()
        self._announce()
        return self._tally()

    def end_untrusted(self, labels: Collection[str] | None) -> None:
        """End a run without results. The new rows of those methods, or of all, are never reported.

        Other methods' rows stay for the next run, which audits them before it uses them.
        """
        if labels is not None:
            with suppress(InputChanged):
                self.checkpoint()
        if self.has_begun:
            self._condemn_new(self._graph.study.methods if labels is None else labels)
            self._appender.manifest.state = State.abandoned
            self._announce()

    def finish(self, notices: Sequence[str], checks: Sequence[str]) -> Tally:
        """Write the results and their record, and return the tally of failures and warnings."""
        graph, manifest = self._graph, self._appender.manifest
        found = {
            "inputs": self.inputs.files(),
            "step_seconds": {
                name: (graph.step_seconds[name], total)
                for name, total in graph.total_step_seconds().items()
                if total
            },
            "notices": list(notices),
            "checks": list(checks),
            "may_grow": False,
        }
        self.record = self.record.model_copy(update=found)
        self.work.compare(self.all_rows())
        with files.explained(self._folder.path):
            tally = self._finish_job() if self._folder.part else self._export()
            if self.has_begun:
                manifest.state = State.finished
                self._appender.save()
        return tally

    def _export(self) -> Tally:
        """Publish the rows. A run that found nothing new leaves no trace in the log."""
        folder, manifest, log = self._folder, self._appender.manifest, self._folder.log
        last, code = log.last_finished, self._graph.code
        with folder.exporting(self.record, self._cell_ids(), self._log_files()) as written:
            self.record, tally, manifest.export = written
            derive = code.config.study.derive
            result = streams.key(manifest.export, code.report_digests, derive and derive.arguments)
            is_another = not last or last.manifest.result != result.hex()
            has_news = self.has_begun or folder.new_jobs or log.damaged or self._news()
            # Other code may give the very same export, and `prune` must know whose rows are in use.
            uses_others = not self.earlier.last_run.pieces.issuperset(self._view().pieces)
            if is_another or has_news or uses_others or last is not log.runs[-1]:
                self._announce()
        manifest.result = result.hex()
        if is_another:
            unfinished = {run.name for run in log.runs if not last or run.name > last.name}
            resumed = (file for file in self.earlier.valid if file.writer in unfinished)
            pieces = (piece for log_file in resumed for piece in log_file.pieces)
            number = max(revisions(log), default=0) + 1
            manifest.revision = self.work.revision(number, self.record, pieces)
        return tally

    def _finish_job(self) -> Tally:
        tally, folder = self._tally(), self._folder
        self.record = self.record.model_copy(update={"rows_done": tally.rows.total()})
        paths = [log_file.path for log_file in self._log_files()]
        in_its_folder = [path for path in paths if path.is_relative_to(folder.cache)]
        self._appender.manifest.files = [path.name for path in in_its_folder]
        self._announce()
        return tally

    def _tally(self) -> Tally:
        index, tally = self.all_rows(), Tally()
        for cell in self._graph.cells:
            for rows in index.rows(cell.id, cell.replicates, cell.first):
                unfit = rows.unfit_for(self._graph.study.limits[cell.label])
                tally.add(cell.condition, cell.label, rows[~unfit])
        return tally

    def _add(self, buffer: Buffer, cell: Cell, rows: Rows, processor: str) -> None:
        buffer.add(cell.id, rows, cell.label, processor, cell.roles)
        self.has_rows = True

    def _view(self) -> View:
        graph = self._graph
        wanted = {cell.id for cell in (*graph.cells, *graph.values)}
        log_files = [*self._log_files(), *self._values.log_files]
        return View(
            self._cell_ids(),
            [
                log_file.name_of(piece)
                for log_file in log_files
                for piece in log_file.pieces
                if piece.cell in wanted
            ],
            sorted({self._folder.log.holder_of(log_file) for log_file in log_files}),
            graph.fingerprints.codes if self._folder.part else {},
        )

    def _announce(self) -> None:
        """Write down what the run is, where its rows are, and what it has learnt and condemned."""
        record, manifest, view = self.record, self._appender.manifest, self._view()
        if self._folder.part:  # as the whole study's, for a report of all the jobs
            whole = record.replicates * len(record.counts)
            record = record.model_copy(update={"counts": [], "firsts": [], "rows_planned": whole})
        with files.explained(self._folder.path):
            if not self.has_begun:
                self._folder.begin()
            manifest.condemns = list(dict.fromkeys([*manifest.condemns, *self.earlier.condemned]))
            manifest.notes = self._news()
            self._appender.announce(record.to_bytes(), view)
        self.has_begun = self._is_announced = True

    def _news(self) -> dict[str, dict[str, object]]:
        """Return the findings of this run that the log does not have yet."""
        learnt.note_setups(self._graph, self.notes)
        self.inputs.note_written()
        log = self._folder.log
        return self.notes.since(log.notes(log.writers if self._folder.part else log.runs))

    def _condemn_new(self, labels: Collection[str]) -> None:
        """Condemn this run's rows of those methods, and every stored value that they may use."""
        roles = {str(role) for label in labels for role in self._graph.roles_of(label)}
        buffered = [log_file for buffer in self._buffers for log_file in buffer.log_files]
        self.earlier.condemn_pieces(
            log_file.name_of(piece)
            for log_file in (*self._handed_over, *buffered)
            for piece in log_file.pieces
            if piece.method in labels or piece.method in roles
        )

    def _mention_damage(self) -> None:
        log = self._folder.log
        if n_new := len(log.damaged) + len(log.damaged_manifests) - self._n_damaged:
            self._n_damaged += n_new
            self._folder.notify(
                f"Found {counted(n_new, 'damaged file')} in {self._folder.cache}. "
                "The rows that depend on that will be computed again."
            )

    def _log_files(self) -> list[LogFile]:
        return self.earlier.valid + self._spared.log_files + self._new.log_files

    def _cell_ids(self) -> list[CellId]:
        return [cell.id for cell in self._graph.cells]
