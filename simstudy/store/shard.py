"""Write and read a shard: one cache file, with rows of several cells and what made them."""

import io
import json
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.rows import Rows, concatenate
from simstudy.store import columns, files
from simstudy.store.record import FORMAT, refuse_newer

# The name carries a digest of the whole file, so damage to the footer shows as well.
NAME = re.compile(r"(\d{6,})-([0-9a-f]{32})\.parquet")
FULL = 400_000  # in weight; a smaller shard is rewritten at each checkpoint, to keep shards few

# A digest for each definition and declared input, and a version for each library.
Code = dict[str, str]
SETUP_VALUE = "the set-up value"  # its name in a `Code`
Inputs = dict[str, str | None]


class CellId(NamedTuple):
    """Identifies a cell's rows by what was asked for and by the code that computed it."""

    key: str  # digest of the seed, the functions' names and their arguments
    code: str  # digest of a `Code`


class Piece(NamedTuple):
    """Describes one cell's consecutive rows within a shard."""

    key: str
    code: str
    offset: int
    size: int
    first: int  # replicate
    last: int
    outputs: list[str]
    reads: int = 0  # which of the shard's `inputs` it depends on
    processor: str = ""
    method: str = ""
    vectors: Mapping[str, Sequence[str]] = {}


class Source(NamedTuple):
    """Groups new rows into pieces: by cell, method and processor."""

    cell: CellId
    method: str
    processor: str
    steps: Hashable  # those behind its rows, which decide its inputs


@dataclass(frozen=True, eq=False)
class Shard:
    """Describes one file of the cache, whose rows `load` reads."""

    path: Path
    number: int
    codes: dict[str, Code]
    inputs: list[Inputs]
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
    cells: Mapping[Source, Sequence[Rows]],
    codes: Mapping[str, Code],
    inputs: Mapping[Any, Inputs],
) -> Shard:
    """Write the cells' rows as one shard. `inputs` has the files that each set of steps read."""
    read = [dict(one) for one in {json.dumps(one): one for one in inputs.values()}.values()]
    pieces, parts, offset = [], [], 0
    for (cell, method, processor, steps), cell_parts in cells.items():
        rows = concatenate(sorted(cell_parts, key=lambda part: part.replicate[0]))
        first, last = int(rows.replicate.min()), int(rows.replicate.max())
        pieces.append(
            Piece(
                *cell,
                offset,
                len(rows),
                first,
                last,
                list(rows.outputs),
                read.index(inputs[steps]),
                processor,
                method,
                dict(rows.vectors),
            )
        )
        parts.append(rows)
        offset += len(rows)
    used = {source.cell.code: codes[source.cell.code] for source in cells}
    header = {"format_version": FORMAT, "codes": used, "inputs": read, "pieces": pieces}
    rows = concatenate(parts)
    table = pa.Table.from_arrays(
        list((arrays := columns.to_arrow(rows, rows.outputs)).values()),
        list(arrays),
        metadata={"simstudy": json.dumps(header)},
    )
    sink = io.BytesIO()
    pq.write_table(
        table,
        sink,
        write_page_checksum=True,
        use_dictionary=["status", "message"],
        write_statistics=False,
    )
    content = sink.getvalue()
    path = folder / f"{number:06d}-{files.digest(content)}.parquet"
    files.write(path, content)
    return Shard(path, number, used, read, pieces, _if_small(content, pieces))


def _if_small(content: bytes, pieces: list[Piece]) -> bytes | None:
    return (
        content if sum(piece.size * (len(piece.outputs) + 8) for piece in pieces) < FULL else None
    )


def read_shard(path: Path) -> Shard | None:
    """Read a shard's description, or return None if the file is damaged."""
    number, digest = path.stem.split("-")
    content = path.read_bytes()
    if files.digest(content) != digest:
        return None
    header = json.loads(pq.read_metadata(pa.BufferReader(content)).metadata[b"simstudy"])
    refuse_newer(header["format_version"], path)
    pieces = [Piece(*piece[: len(Piece._fields)]) for piece in header["pieces"]]
    inputs = [header["inputs"]] if header["format_version"] == 1 else header["inputs"]
    return Shard(path, int(number), header["codes"], inputs, pieces, _if_small(content, pieces))
