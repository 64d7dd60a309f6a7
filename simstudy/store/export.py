"""Write `replicates.parquet` from the cache, or compare two, a bounded number of rows at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.config.study import Study
from simstudy.store import columns
from simstudy.store.cache import Index
from simstudy.store.rows import Rows, concatenate
from simstudy.store.shard import CellId
from simstudy.store.tally import Tally

_ROW_GROUP = 250_000


def outputs_by_method(study: Study, cells: Sequence[CellId], index: Index) -> dict[str, list[str]]:
    """`cells` runs through the methods of the first condition, then of the second, and so on."""
    return {
        label: list(
            dict.fromkeys(
                name
                for cell in cells[position :: len(study.methods)]
                for name in index.outputs(cell)
            )
        )
        for position, label in enumerate(study.methods)
    }


def export(
    file: BinaryIO, study: Study, cells: Sequence[CellId], index: Index, outputs: Sequence[str]
) -> Tally:
    """Return the count of the rows written, and of their failures."""
    factors = {
        name: columns.levels([condition[name] for condition in study.conditions])
        for name in study.factor_names
    }
    labels = columns.texts(list(study.methods))

    def table(group: Sequence[tuple[int, Rows]]) -> pa.Table:
        positions = np.array([position for position, _ in group], np.int64)
        sizes = np.array([len(rows) for _, rows in group], np.int64)
        condition, method = map(columns.numbers, np.divmod(positions.repeat(sizes), len(labels)))
        arrays = {name: levels.take(condition) for name, levels in factors.items()}
        arrays["method"] = labels.take(method)
        arrays |= columns.to_arrow(concatenate([rows for _, rows in group]), outputs)
        return pa.Table.from_arrays(list(arrays.values()), list(arrays))

    tally, methods = Tally(), list(study.methods)
    with pq.ParquetWriter(
        file,
        table([]).schema,
        write_page_checksum=True,
        use_dictionary=[*factors, "method", "status", "message"],
    ) as writer:
        for group in _row_groups(study, cells, index):
            writer.write_table(table(group))
            for position, rows in group:
                tally.add(position // len(methods), methods[position % len(methods)], rows)
    return tally


def same_rows(first: Path, second: Path) -> bool:
    """Whether two exports are equal bit for bit, apart from how long each replicate took."""
    try:
        with (
            pq.ParquetFile(first, page_checksum_verification=True) as one,
            pq.ParquetFile(second) as other,
        ):
            if one.schema_arrow != other.schema_arrow:
                return False
            names = [name for name in one.schema_arrow.names if name != "seconds"]
            return one.metadata.num_rows == other.metadata.num_rows and all(
                ours.equals(theirs)
                for ours, theirs in zip(_bits(one, names), _bits(other, names), strict=True)
            )
    except (OSError, pa.ArrowException):
        return False


def _bits(file: pq.ParquetFile, names: list[str]) -> Iterator[pa.Array]:
    """Each batch's columns, with floats viewed as integers so that NaN equals NaN."""
    for batch in file.iter_batches(columns=names, use_threads=False):
        for column in batch.columns:
            yield column.view(pa.int64()) if column.type == pa.float64() else column


def _row_groups(
    study: Study, cells: Sequence[CellId], index: Index
) -> Iterator[list[tuple[int, Rows]]]:
    group, size = [], 0
    for position, cell in enumerate(cells):
        for rows in index.rows(cell, study.replicates, study.timeout):
            group.append((position, rows))
            size += len(rows)
            if size >= _ROW_GROUP:
                yield group
                group, size = [], 0
    if size:
        yield group
