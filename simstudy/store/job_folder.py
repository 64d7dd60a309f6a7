"""Let one job of an array use a results folder, while writing only in a subfolder of its own."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from simstudy.core.errors import Notify
from simstudy.store import files
from simstudy.store.cache import Index, read_shards
from simstudy.store.folder import Folder, refuse_unless_ours
from simstudy.store.jobs import Part
from simstudy.store.notes import Notes
from simstudy.store.record import RECORD, Live, Record
from simstudy.store.shard import CellId, Shard
from simstudy.store.tally import Tally


class FolderOfJob(Folder):
    """Manages the results folder for one job of an array.

    It also reads the rows that earlier runs collected, so that a study can grow.
    """

    def __init__(self, results: Path, part: Part, notify: Notify) -> None:
        super().__init__(results, notify, with_jobs=False)
        self._collected_in, self._announced = self.cache, Live(cells=[], stale=[])
        self.cache = part.folder_in(results)
        # A job that is submitted twice may run twice at once.
        self.scratch, self.floats = self.cache / f"scratch-{uuid.uuid4().hex}", self.cache
        own, self._damaged = read_shards(self.cache, {one.path.name: one for one in self.shards})
        self.shards = sorted({*self.shards, *own}, key=lambda one: (one.number, one.path.name))

    def read_notes(self) -> Notes:
        notes = Notes.read(self._collected_in)
        notes.update(Notes.read(self.cache))
        return notes

    def begin(self, fresh: bool) -> None:
        with files.explained(self.cache):
            files.write(self.cache / ".gitignore", b"*\n")
            files.remove_unfinished(self.cache)
            for path in self._damaged:
                path.unlink(missing_ok=True)

    def announce(self, record: Record, live: Live, notes: Notes) -> None:
        self._announced = live
        self._write(record, notes)

    def abandon(self, notes: Notes) -> None:
        with files.explained(self.cache):
            notes.write(self.cache)

    def adopt_export(self, n_rows: int, shards: Sequence[Shard]) -> None:
        """Do nothing, since only the collecting run replaces the export."""

    def finish(
        self, record: Record, cells: Sequence[CellId], shards: Sequence[Shard], notes: Notes
    ) -> tuple[Record, Tally]:
        """Count the job's rows, and record whether it has finished.

        `record.counts` and `record.firsts` say which replicates are this job's.
        """
        index, tally = Index(shards), Tally()
        ranges = zip(record.design.cell_keys(), cells, record.firsts, record.counts, strict=True)
        for key, cell, first, last in ranges:
            for rows in index.rows(cell, last, first):
                tally.add(*key, rows)
        record = record.model_copy(update={"rows_done": tally.rows.total()})
        own = [shard.path.name for shard in shards if shard.path.parent == self.cache]
        is_finished = record.rows_done == record.rows_planned
        self._write(record.model_copy(update={"files": own if is_finished else None}), notes)
        return record, tally

    def _write(self, record: Record, notes: Notes) -> None:
        """Store the notes, and the record as the whole study's, for a report of all jobs."""
        whole = record.replicates * len(record.counts)
        study = {"counts": [], "firsts": [], "rows_planned": whole, "live": self._announced}
        with files.explained(self.cache):
            notes.write(self.cache)
            files.write(self.cache / RECORD, record.model_copy(update=study).to_bytes())


@contextmanager
def for_a_job(results: Path, part: Part, config: Path | None, notify: Notify) -> Iterator[Folder]:
    """Open the results folder for one job, with no lock: many cluster file systems have none."""
    refuse_unless_ours(results, config, part.folder_in(results) / RECORD)
    with files.explained(results):
        folder = FolderOfJob(results, part, notify)
    try:
        yield folder
    finally:
        shutil.rmtree(folder.scratch, ignore_errors=True)
