"""Read one writer's folder in the log. A writer is a run, or a job of an array.

The folder holds log files, a manifest, and the record and the view of the run. Its name starts
with a rank above that of every writer that it saw, so that no order depends on a clock.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from simstudy.store import access
from simstudy.store.cell_id import CellId, Code, Inputs
from simstudy.store.log_file import FILE_NAME, LogFile, read_log_file
from simstudy.store.record import FORMAT, RECORD, Record, read_record, refuse_newer

NAME = re.compile(r"\d{6,}-[0-9a-f]{8}")
MANIFEST, VIEW = "manifest.json", "view.json"
SHORT = 8  # characters of a key in a manifest, where a chance match costs only a look at a footer

# For each set of inputs and each code, the short keys of the cells with rows, joined by spaces.
Holdings = list[tuple[Inputs, dict[str, str]]]


class State(StrEnum):
    unfinished = "unfinished"  # it is under way, or was stopped or killed
    finished = "finished"
    abandoned = "abandoned"  # its rows could not be trusted


class Revision(NamedTuple):
    """Describes a finished run that changed the results, as `simstudy log` shows it."""

    number: int
    commit: str
    reason: str
    n_rows: int
    n_computed: int
    n_changed: int | None  # of the computed rows that had an earlier version, if any had
    seconds: float


@dataclass
class Manifest:
    """Says what a writer holds and what it did to earlier rows. Every run reads all manifests."""

    started: str = ""
    state: str = State.unfinished
    holds: Holdings = field(default_factory=list)
    condemns: list[str] = field(default_factory=list)  # pieces that are never to be used again
    retires: list[str] = field(default_factory=list)  # writers whose rows need `keep` from now on
    collected: list[str] = field(default_factory=list)  # the files that it copied from jobs
    kept: dict[str, str] = field(default_factory=dict)  # by log file, an account of its kept rows
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)
    export: str = ""  # the digest of the replicates.parquet that it wrote
    result: str = ""  # a digest of that and of the functions that derive more from it
    revision: Revision | None = None
    files: list[str] = field(default_factory=list)  # that a finished job's folder must have
    format_version: int = FORMAT


class View(NamedTuple):
    """Says where a run's rows are. An unfinished run also has all that it computed since."""

    cells: list[CellId]  # in the design's order
    pieces: list[str]
    holders: list[str]  # the writers whose folders have those pieces
    codes: Mapping[str, Code] = {}  # what went into the codes of a job's cells


class Writer:
    """Reads a writer's files, each only when it is first needed."""

    def __init__(self, path: Path, manifest: Manifest, name: str = "") -> None:
        self.path, self.manifest, self.name = path, manifest, name or path.name
        self.damaged: list[Path] = []

    @property
    def is_finished(self) -> bool:
        return self.manifest.state == State.finished

    def files(self) -> list[Path]:
        return [path for path in access.listed(self.path, "*") if FILE_NAME.fullmatch(path.name)]

    @cached_property
    def log_files(self) -> list[LogFile]:
        found: dict[Path, LogFile | None] = {}
        # A live run may replace a file after it is listed, so list again until nothing is new.
        while unread := [path for path in self.files() if path not in found]:
            for path in unread:
                try:
                    found[path] = access.read_with(self._read_log_file, path)
                except access.ABSENT:
                    found[path] = None  # a live run has just replaced it
                except (OSError, ValueError, LookupError, TypeError, pa.ArrowException):
                    found[path] = None
                    self.damaged.append(path)
        return list(filter(None, found.values()))

    def record(self) -> Record | None:
        return read_record(self.path / RECORD)

    @cached_property
    def view(self) -> View | None:
        try:
            cells, *rest = json.loads(access.read(self.path / VIEW))
            return View([CellId(*cell) for cell in cells], *rest)
        except (OSError, ValueError, TypeError):
            return None

    def _read_log_file(self, path: Path) -> LogFile:
        return read_log_file(path)


def read_manifest(path: Path) -> Manifest | None:
    """Read a manifest, or return None if it is damaged."""
    try:
        content = json.loads(access.read(path))
        refuse_newer(content["format_version"], path)
        manifest = Manifest(**content)
        manifest.revision = manifest.revision and Revision(*manifest.revision)
    except (ValueError, LookupError, TypeError):
        return None
    return manifest


def holdings_of(log_files: Iterable[LogFile], earlier: Holdings | None = None) -> Holdings:
    """Sum up which cells have rows in those log files or in the `earlier` holdings."""
    keys: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for inputs, by_code in earlier or ():
        keys[json.dumps(inputs)] |= {code: set(text.split()) for code, text in by_code.items()}
    for log_file in log_files:
        spelled = list(map(json.dumps, log_file.inputs))
        for piece in log_file.pieces:
            keys[spelled[piece.reads]][piece.code].add(piece.key[:SHORT])
    return [
        (json.loads(inputs), {code: " ".join(sorted(held)) for code, held in by_code.items()})
        for inputs, by_code in keys.items()
    ]
