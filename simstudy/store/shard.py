"""One file of the cache: rows of several cells, and what they were made from."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.store import columns, files
from simstudy.store.record import FORMAT, refuse_newer
from simstudy.store.rows import Rows, concatenate

# The name carries a digest of the whole file, so damage to the footer shows as well.
NAME = re.compile(r"(\d{6,})-([0-9a-f]{32})\.parquet")
FULL = 20_000  # rows; a smaller shard is rewritten at each checkpoint, to keep shards few

Code = dict[str, str]  # a digest for each source file, and a version for each library
Inputs = dict[str, str | None]


class CellId(NamedTuple):
    key: str  # digest of the seed, the functions' names and their arguments
    code: str  # digest of a `Code`


class Piece(NamedTuple):
    """One cell's stretch of a shard."""

    key: str
    code: str
    offset: int
    size: int
    first: int  # replicate
    last: int
    outputs: list[str]


@dataclass(frozen=True, eq=False)
class Shard:
    path: Path
    number: int
    codes: dict[str, Code]
    inputs: Inputs
    pieces: list[Piece]
    # Kept if small, because a live run may replace this file while a report is reading.
    content: bytes | None = field(repr=False)

    def load(self) -> Rows:
        source = self.path if self.content is None else pa.BufferReader(self.content)
        table = pq.ParquetFile(source, page_checksum_verification=True).read(use_threads=False)
        return columns.from_arrow(table, {name for piece in self.pieces for name in piece.outputs})


def write_shard(
    folder: Path,
    number: int,
    cells: Mapping[CellId, Sequence[Rows]],
    codes: Mapping[str, Code],
    inputs: Inputs,
) -> Shard:
    pieces, parts, offset = [], [], 0
    for cell, cell_parts in cells.items():
        rows = concatenate(cell_parts)
        first, last = int(rows.replicate.min()), int(rows.replicate.max())
        pieces.append(Piece(*cell, offset, len(rows), first, last, list(rows.outputs)))
        parts.append(rows)
        offset += len(rows)
    used = {cell.code: codes[cell.code] for cell in cells}
    header = {"format_version": FORMAT, "codes": used, "inputs": inputs, "pieces": pieces}
    rows = concatenate(parts)
    table = pa.Table.from_arrays(
        list((arrays := columns.to_arrow(rows, rows.outputs)).values()),
        list(arrays),
        metadata={"simstudy": json.dumps(header)},
    )
    sink = io.BytesIO()
    pq.write_table(table, sink, write_page_checksum=True, use_dictionary=["status", "message"])
    content = sink.getvalue()
    path = folder / f"{number:06d}-{files.digest(content)}.parquet"
    files.write(path, content)
    return Shard(path, number, used, dict(inputs), pieces, content if offset < FULL else None)


def read_shard(path: Path) -> Shard | None:
    """None if the file is damaged."""
    number, digest = path.stem.split("-")
    content = path.read_bytes()
    if files.digest(content) != digest:
        return None
    header = json.loads(pq.read_metadata(pa.BufferReader(content)).metadata[b"simstudy"])
    refuse_newer(header["format_version"], path)
    pieces = [Piece(*piece) for piece in header["pieces"]]
    kept = content if sum(piece.size for piece in pieces) < FULL else None
    return Shard(path, int(number), header["codes"], header["inputs"], pieces, kept)
