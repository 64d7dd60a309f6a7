"""Append a run's rows to the log, in a folder of its own."""

import itertools
import json
import uuid
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from simstudy.core.rows import Rows
from simstudy.store import access, files
from simstudy.store.cell_id import CellId, Code, Inputs
from simstudy.store.log_file import FULL, LogFile, Source, new_log_file
from simstudy.store.record import RECORD
from simstudy.store.writer import MANIFEST, VIEW, Manifest, View, holdings_of

_MOST_WAITING = 4 * FULL  # the weight of rows at which a checkpoint is due, whatever the time


class Appender:
    """Writes one writer's files. The manifest always comes before the rows that it describes."""

    def __init__(self, place: Path, rank: int) -> None:
        self.name = f"{rank:06d}-{uuid.uuid4().hex[:8]}"
        self.path, self.manifest = place / self.name, Manifest()
        self.numbers = itertools.count(1)

    def save(self) -> None:
        write_manifest(self.path, self.manifest)

    def announce(self, record: bytes, view: View) -> None:
        """Say what the run is and where its earlier rows are, so that a report can read them."""
        files.write(self.path / VIEW, json.dumps(view).encode())
        files.write(self.path / RECORD, record)
        self.save()

    def append(self, log_file: LogFile) -> LogFile:
        self._hold([log_file])
        return log_file.written()

    def collect(self, log_files: Sequence[LogFile]) -> None:
        """Copy in the log files of an array's jobs, so that their folders can be deleted."""
        self._hold(log_files)
        for log_file in log_files:
            if log_file.pieces:
                log_file.repacked(self.path).written()
        self.manifest.collected += [log_file.path.name for log_file in log_files]
        self.save()

    def _hold(self, log_files: Sequence[LogFile]) -> None:
        """List these files' cells in the manifest, before the files are written."""
        holds = holdings_of(log_files, self.manifest.holds)
        if holds != self.manifest.holds:
            self.manifest.holds = holds
            self.save()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    files.write(folder / MANIFEST, json.dumps(vars(manifest)).encode())


class Buffer:
    """Collects rows, and appends them at each checkpoint.

    Until a log file is full, each checkpoint replaces it with one that has the new rows too.
    """

    def __init__(self, appender: Appender, codes: Mapping[str, Code]) -> None:
        self.log_files: list[LogFile] = []
        self._appender, self._codes = appender, codes
        self._open: dict[Source, list[Rows]] = defaultdict(list)
        self._stored = self._added = 0  # the weights of the open rows: on disk, and in all

    def add(self, cell: CellId, rows: Rows, method: str, processor: str, steps: Hashable) -> None:
        self._open[Source(cell, method, processor, steps)].append(rows)
        self._added += rows.weight

    @property
    def has_unstored(self) -> bool:
        return self._added > self._stored

    @property
    def is_full(self) -> bool:
        return self._added >= _MOST_WAITING

    def checkpoint(self, inputs: Mapping[Any, Inputs]) -> None:
        """Write the rows collected so far. `inputs` has the files that each set of steps read."""
        if not self.has_unstored:
            return
        number = self.log_files[-1].number if self._stored else next(self._appender.numbers)
        unwritten = new_log_file(self._appender.path, number, self._open, self._codes, inputs)
        log_file = self._appender.append(unwritten)
        superseded = self.log_files.pop() if self._stored else None
        self.log_files.append(log_file)
        self._stored = self._added
        if log_file.is_full:
            self.drop_unstored()
        if superseded:
            access.remove(superseded.path)

    def drop_unstored(self) -> None:
        """Forget the rows that came after the last checkpoint, and start a new log file."""
        self._open.clear()
        self._stored = self._added = 0

    def handed_over(self) -> list[LogFile]:
        """Return the log files written so far, and forget them."""
        self.drop_unstored()
        log_files, self.log_files = self.log_files, []
        return log_files
