"""Read the folders of formats 1 and 2, whose cache and jobs each count as one writer of the log.

Those kept their log files loose in a folder, with corrections in `notes.json`. Nothing here writes.
"""

import itertools
import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from simstudy.core import streams
from simstudy.core.design import Design
from simstudy.core.rows import weight_of
from simstudy.store import access, files
from simstudy.store.cell_id import CellId
from simstudy.store.log_file import LogFile, Piece, read_header
from simstudy.store.record import RECORD, Record, read_record
from simstudy.store.writer import Manifest, State, View, Writer, holdings_of

_LOG_FILE = re.compile(r"(\d{6,})-[0-9a-f]{32}\.parquet")
_LIVE_RECORD, _LIVE_CELLS, _NOTES = "live-run.json", "live-cells.json", "notes.json"
_LEFTOVERS = (_LIVE_RECORD, _LIVE_CELLS, _NOTES, "exported.json")
_PIECE_FIELDS = 11  # the first fields of a `Piece`, which those formats had too

Identity = tuple[str, str]  # a step's `use`, and its arguments as Python spells them


def read_any_record(path: Path) -> Record | None:
    """Read a `run.json` of any format, or return None if it is missing or damaged."""
    return read_record(path, _migrated)


def _migrated(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 left the design to be worked out from the config."""
    if content["format_version"] != 1:
        return content
    config = content["config"]
    crossed = itertools.product(config["conditions"] or [{}], *config["factors"].values())
    rows = [row | dict(zip(config["factors"], levels, strict=True)) for row, *levels in crossed]
    factors = list(rows[0])
    conditions = [{name: row[name] for name in factors} for row in rows]
    return content | {
        # Its command ran where results/NAME is, unless it chose another folder.
        "config_path": str(Path("..", "..", shlex.split(content["command"])[2])),
        "design": Design(factors, conditions, list(config["methods"])),
        "replicates": config["replicates"],
        "timeout": config["timeout"],
    }


def key_of(
    seed: int,
    family: str,
    is_batched: bool,
    data_batch: int | None,
    steps: Sequence[Identity | None],
) -> str:
    """Return a cell's key in those formats, from its data, method, score and any set-up."""
    data, *others = steps
    drawn = [data, data_batch] if data_batch else data
    return streams.key(seed, family, is_batched, drawn, *others).hex()


def writer_in(folder: Path, is_a_job: bool) -> "OlderWriter | None":
    """Present a cache or a job's folder as a writer, if an older version has used it."""
    record = folder / (RECORD if is_a_job else _LIVE_RECORD)
    if access.read_with(Path.is_file, record) or _log_files_in(folder):
        return OlderWriter(folder, record, is_a_job)
    return None


def _log_files_in(folder: Path) -> list[Path]:
    return [path for path in access.listed(folder, "*") if _LOG_FILE.fullmatch(path.name)]


class OlderWriter(Writer):
    """Presents an older folder as a writer of rank 0, so that it comes before all others."""

    def __init__(self, folder: Path, record: Path, is_a_job: bool) -> None:
        super().__init__(folder, Manifest(), f"000000-{files.digest(folder.name.encode())[:8]}")
        self._record, self._notes, content = record, _json_in(folder / _NOTES), _json_in(record)
        self._live = content.get("live") or (content and _json_in(folder / _LIVE_CELLS))
        is_finished = content.get("files") is not None if is_a_job else not content
        self.manifest = Manifest(
            started=content.get("started", ""),
            state=State.finished if is_finished else State.unfinished,
            holds=holdings_of(self.log_files),
            files=content.get("files") or [],
        )

    def files(self) -> list[Path]:
        return _log_files_in(self.path)

    def leftovers(self) -> list[Path]:
        return [self.path / name for name in _LEFTOVERS]

    def record(self) -> Record | None:
        return read_any_record(self._record)

    @cached_property
    def view(self) -> View | None:
        if not self._live:
            return None
        stale = self._live["stale"]  # pieces or, in format 1, the numbers of whole log files
        pieces = [
            log_file.name_of(piece)
            for log_file in self.log_files
            for piece in log_file.pieces
            if log_file.number not in stale and _piece_name(log_file.path, piece) not in stale
        ]
        cells = [CellId(*cell) for cell in self._live["cells"]]
        return View(cells, pieces, [self.name], self._live.get("codes", {}))

    def _read_log_file(self, path: Path) -> LogFile:
        header, pieces = read_header(path), []
        set_aside, recoded = self._notes.get("set_aside", []), self._notes.get("recoded", {})
        for piece in (Piece(*fields[:_PIECE_FIELDS]) for fields in header["pieces"]):
            if (name := _piece_name(path, piece)) not in set_aside:
                weight = weight_of(piece.size, len(piece.outputs))
                pieces.append(piece._replace(code=recoded.get(name, piece.code), weight=weight))
        inputs = [header["inputs"]] if header["format_version"] == 1 else header["inputs"]
        codes = self._notes.get("codes", {}) | header["codes"]
        number = int(path.name.split("-")[0])
        log_file = LogFile(path, self.name, number, codes, inputs, pieces, None)
        return log_file if log_file.is_full else replace(log_file, content=path.read_bytes())


def _piece_name(path: Path, piece: Piece) -> str:
    return f"{path.stem}:{piece.offset}"


def _json_in(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(access.read(path)), dict):
            return content
    return {}
