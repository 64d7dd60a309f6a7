"""Write `replicates.parquet` from the cache, or compare two, a bounded number of rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.design import Design
from simstudy.core.errors import without_home
from simstudy.core.rows import Rows, concatenate, weight_of
from simstudy.store import columns
from simstudy.store.cache import StudyIndex
from simstudy.store.cell_id import CellId
from simstudy.store.log_file import LogFile
from simstudy.store.record import Record
from simstudy.store.tally import Tally

_ROW_GROUP = 2_500_000  # in weight

Part = tuple[tuple[int, str], Rows]  # a condition and a method, with some of their rows


def described(record: Record, cells: Sequence[CellId], index: StudyIndex) -> Record:
    """Add the cells' outputs, vectors and processors to the record.

    `cells` is in the design's order.
    """
    outputs: dict[str, dict[str, None]] = {label: {} for label in record.design.methods}
    shapes: dict[tuple[tuple[str, tuple[str, ...]], ...], int] = {}
    shape_of, processors = [], set()
    for (_, label), cell in zip(record.design.cell_keys(), cells, strict=True):
        outputs[label] |= dict.fromkeys(index.outputs(cell))
        shape_of.append(shapes.setdefault(tuple(index.vectors(cell).items()), len(shapes)))
        processors |= {piece.processor for _, piece in index.pieces(cell)}
    found: dict[str, object] = {
        "outputs": {label: list(names) for label, names in outputs.items()},
        "categorical": list(index.categories),
        "processors": sorted(processors - {""}),
    }
    if any(shapes):
        found |= {"vectors": list(map(dict, shapes)), "vectors_of": shape_of}
    return record.model_copy(update=found)


def export(
    file: BinaryIO, record: Record, cells: Sequence[CellId], log_files: Sequence[LogFile]
) -> tuple[Record, Tally]:
    """Write the study's rows as Parquet, and return their record and a tally of failures."""
    index, tally, design = StudyIndex(log_files, cells, record), Tally(), record.design
    record = described(record, cells, index)
    outputs = list(dict.fromkeys(name for names in record.outputs.values() for name in names))

    def counted() -> Iterator[Part]:
        counts = record.replicates_by_cell
        places = zip(design.cell_keys(), index.reading(cells), counts, strict=True)
        for (condition, label), cell, count in places:
            for rows in index.standing(cell, count, record.limits_of(label)):
                tally.add(condition, label, rows)
                yield (condition, label), _fit_to_publish(rows)

    tables = tables_of(design, outputs, counted())
    with pq.ParquetWriter(
        file,
        next(tables).schema,
        write_page_checksum=True,
        use_dictionary=[*design.factors, "method", "status", "message"],
    ) as writer:
        for table in tables:
            writer.write_table(table)
    return record.model_copy(update={"rows_done": tally.rows.total()}), tally


def _fit_to_publish(rows: Rows) -> Rows:
    """Write the home folder as `~` in any message that still has it, such as a crash's."""
    texts = {text: text and without_home(text) for text in set(rows.message)}
    if all(old == new for old, new in texts.items()):
        return rows
    return replace(rows, message=np.array([texts[text] for text in rows.message], object))


def tables_of(design: Design, outputs: Sequence[str], parts: Iterable[Part]) -> Iterator[pa.Table]:
    """Yield an empty table, for its schema, and then the rows a row group at a time."""
    factors = {
        name: columns.levels([condition[name] for condition in design.conditions])
        for name in design.factors
    }
    labels = columns.texts(design.methods)
    positions = {label: position for position, label in enumerate(design.methods)}

    def table(group: Sequence[Part]) -> pa.Table:
        keys = np.array([(number, positions[label]) for (number, label), _ in group], np.int64)
        sizes = np.array([len(rows) for _, rows in group], np.int64)
        condition, method = map(columns.numbers, keys.reshape(-1, 2).repeat(sizes, axis=0).T)
        arrays = {name: levels.take(condition) for name, levels in factors.items()}
        arrays["method"] = labels.take(method)
        arrays |= columns.to_arrow(concatenate([rows for _, rows in group]), outputs)
        return pa.Table.from_arrays(list(arrays.values()), list(arrays))

    yield table([])
    group, size = [], 0
    for key, rows in parts:
        group.append((key, rows))
        size += weight_of(len(rows), len(outputs))
        if size >= _ROW_GROUP:
            yield table(group)
            group, size = [], 0
    if size:
        yield table(group)


def same_rows(first: Path, second: Path) -> bool:
    """Whether two exports are equal bit for bit, apart from how long each replicate took."""
    try:
        with (
            pq.ParquetFile(first, page_checksum_verification=True) as old,
            pq.ParquetFile(second) as new,
        ):
            if old.schema_arrow != new.schema_arrow:
                return False
            names = [name for name in old.schema_arrow.names if name != "seconds"]
            return old.metadata.num_rows == new.metadata.num_rows and all(
                ours.equals(theirs)
                for ours, theirs in zip(_bits(old, names), _bits(new, names), strict=True)
            )
    except (OSError, pa.ArrowException):
        return False


def _bits(file: pq.ParquetFile, names: list[str]) -> Iterator[pa.Array]:
    """Each batch's columns, with floats viewed as integers so that NaN equals NaN."""
    for batch in file.iter_batches(columns=names, use_threads=False):
        for column in batch.columns:
            yield column.view(pa.int64()) if column.type == pa.float64() else column
