"""Write and read one Parquet file of the log, with rows of several cells and what made them."""

import io
import json
import re
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.rows import Rows, Status, concatenate, merged_vectors
from simstudy.store import access, columns, files
from simstudy.store.cell_id import CellId, Code, Inputs
from simstudy.store.record import FORMAT, refuse_newer

# Its writer, its number, and a digest of the whole file, so that damage to the footer shows too.
FILE_NAME = re.compile(r"(\d{6,}-[0-9a-f]{8})-(\d{6,})-[0-9a-f]{32}\.parquet")
# Until its rows weigh this much, a file is rewritten at each checkpoint, so that files stay few.
FULL = 400_000


class Piece(NamedTuple):
    """Describes one cell's rows in a log file, well enough to plan a run without reading them."""

    key: str
    code: str
    offset: int
    size: int
    first: int  # replicate
    last: int
    outputs: list[str]
    reads: int = 0  # which of the log file's `inputs` it depends on
    processor: str = ""
    method: str = ""
    vectors: Mapping[str, Sequence[str]] = {}
    gaps: Sequence[Sequence[int]] = ()  # the first and last replicate of each stretch that it lacks
    n_failed: int = 0
    n_timeouts: int = 0
    seconds: float = 0.0  # of all its rows
    slowest: float = 0.0
    weight: int = 0

    @property
    def cell(self) -> CellId:
        return CellId(self.key, self.code)


class Source(NamedTuple):
    """Groups new rows into pieces: by cell, method and processor."""

    cell: CellId
    method: str
    processor: str
    steps: Hashable  # those behind its rows, which decide its inputs


@dataclass(frozen=True, eq=False)
class LogFile:
    """Describes one file of the log, whose rows `load` reads.

    It keeps the name of the `writer` that computed it, wherever it is copied.
    """

    path: Path
    writer: str
    number: int
    codes: dict[str, Code]
    inputs: list[Inputs]
    pieces: list[Piece]
    # Kept if small, because a live run may replace this file while a report is reading.
    content: bytes | None = field(repr=False)

    @property
    def name(self) -> str:
        """Log files sort by this, the oldest first."""
        return f"{self.writer}-{self.number:06d}"

    @property
    def weight(self) -> int:
        return sum(piece.weight for piece in self.pieces)

    @property
    def is_full(self) -> bool:
        return self.weight >= FULL

    def name_of(self, piece: Piece) -> str:
        """Name a piece as manifests do. The name outlasts a copy or a pruning of the file."""
        return f"{self.name}:{piece.key[:12]}{piece.code[:12]}"

    def with_pieces(self, is_kept: Callable[[Piece], bool]) -> "LogFile":
        """Describe the same file as if it had only some of its pieces."""
        return replace(self, pieces=list(filter(is_kept, self.pieces)))

    def with_named(self, names: Container[str]) -> "LogFile":
        return self.with_pieces(lambda piece: self.name_of(piece) in names)

    def with_inputs(self, are_current: Callable[[Inputs], bool]) -> "LogFile":
        """Keep the pieces whose inputs pass a test."""
        passed = list(map(are_current, self.inputs))
        return self.with_pieces(lambda piece: passed[piece.reads])

    def load(self) -> Rows:
        content = access.read(self.path) if self.content is None else self.content
        with pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True) as file:
            table = file.read(use_threads=False)
        return columns.from_arrow(table, {name for piece in self.pieces for name in piece.outputs})

    def is_intact(self) -> bool:
        found = files.digest(self.content) if self.content else files.stored_digest(self.path)
        return self.path.stem.endswith(f"-{found}")

    def repacked(self, folder: Path) -> "LogFile":
        """Make the file that holds just these pieces, as they are now described."""
        rows = self.load()
        parts = [(piece, rows_of(rows, piece)) for piece in self.pieces]
        return _packed(folder, self.writer, self.number, parts, self.codes, self.inputs)

    def written(self) -> "LogFile":
        assert self.content
        files.write(self.path, self.content)
        return replace(self, content=None) if self.is_full else self


def names_of_pieces(log_files: Iterable[LogFile]) -> list[str]:
    return [log_file.name_of(piece) for log_file in log_files for piece in log_file.pieces]


def rows_of(rows: Rows, piece: Piece, as_a_copy: bool = False) -> Rows:
    """Take a piece's rows from its log file's. A copy lets go of the rest of the log file."""
    outputs = {name: rows.outputs[name] for name in piece.outputs}
    start, end = piece.offset, piece.offset + piece.size
    whole = replace(rows, outputs=outputs, vectors=merged_vectors([piece.vectors]))
    return whole[np.arange(start, end) if as_a_copy else slice(start, end)]


def new_log_file(
    folder: Path,
    number: int,
    cells: Mapping[Source, Sequence[Rows]],
    codes: Mapping[str, Code],
    inputs: Mapping[Any, Inputs],
) -> LogFile:
    """Make a log file for a writer's folder. `inputs` has the files that each set of steps read."""
    by_spelling = {json.dumps(read): dict(read) for read in inputs.values()}
    distinct, parts = list(by_spelling.values()), []
    for (cell, method, processor, steps), added in cells.items():
        reads = distinct.index(inputs[steps])
        piece = Piece(*cell, 0, 0, 0, 0, [], reads, processor, method)  # `_packed` fills it in
        parts.append((piece, concatenate(sorted(added, key=lambda part: part.replicate[0]))))
    return _packed(folder, folder.name, number, parts, codes, distinct)


def _packed(
    folder: Path,
    writer: str,
    number: int,
    parts: Sequence[tuple[Piece, Rows]],
    codes: Mapping[str, Code],
    inputs: list[Inputs],
) -> LogFile:
    pieces, offset = [], 0
    for piece, rows in parts:
        pieces.append(_described(piece, offset, rows))
        offset += len(rows)
    used = {piece.code: codes[piece.code] for piece in pieces}
    header = {"format_version": FORMAT, "codes": used, "inputs": inputs, "pieces": pieces}
    rows = concatenate([rows for _, rows in parts])
    arrays = columns.to_arrow(rows, rows.outputs)
    metadata, sink = {"simstudy": json.dumps(header)}, io.BytesIO()
    pq.write_table(
        pa.Table.from_arrays(list(arrays.values()), list(arrays), metadata=metadata),
        sink,
        write_page_checksum=True,
        use_dictionary=["status", "message"],
        write_statistics=False,
    )
    content = sink.getvalue()
    path = folder / f"{writer}-{number:06d}-{files.digest(content)}.parquet"
    return LogFile(path, writer, number, used, inputs, pieces, content)


def _described(piece: Piece, offset: int, rows: Rows) -> Piece:
    numbers = np.sort(rows.replicate)
    first, last = int(numbers[0]), int(numbers[-1])
    breaks = np.flatnonzero(np.diff(numbers) > 1).tolist() if last - first >= len(rows) else []
    n_failed = int(np.count_nonzero(rows.status))
    return piece._replace(
        offset=offset,
        size=len(rows),
        first=first,
        last=last,
        outputs=list(rows.outputs),
        vectors=dict(rows.vectors),
        gaps=[(int(numbers[at]) + 1, int(numbers[at + 1]) - 1) for at in breaks],
        n_failed=n_failed,
        n_timeouts=int(np.count_nonzero(rows.status == Status.timeout)) if n_failed else 0,
        seconds=float(rows.seconds.sum()),
        slowest=float(rows.seconds.max()),
        weight=rows.weight,
    )


def read_header(path: Path) -> dict[str, Any]:
    header: dict[str, Any] = json.loads(pq.read_metadata(path).metadata[b"simstudy"])
    refuse_newer(header["format_version"], path)
    return header


def read_log_file(path: Path) -> LogFile:
    """Read a log file's description from its footer."""
    header, (writer, number) = read_header(path), FILE_NAME.findall(path.name)[0]
    pieces = [Piece(*piece) for piece in header["pieces"]]
    log_file = LogFile(path, writer, int(number), header["codes"], header["inputs"], pieces, None)
    return log_file if log_file.is_full else replace(log_file, content=path.read_bytes())
