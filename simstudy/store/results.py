"""Read a results folder back, whether its run is finished, under way or was killed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from simstudy.config.study import Condition, level_text
from simstudy.errors import InputError
from simstudy.store import columns
from simstudy.store.cache import Index, read_shards
from simstudy.store.export import outputs_by_method
from simstudy.store.folder import CACHE, LIVE_CELLS, LIVE_RECORD, RECORD, REPLICATES
from simstudy.store.record import Record, read_record
from simstudy.store.rows import Rows, concatenate
from simstudy.store.shard import CellId


@dataclass(frozen=True)
class Results:
    """Rows by condition number and method, each in order of replicate. Empty cells are absent."""

    factors: list[str]
    conditions: list[Condition]
    methods: list[str]
    cells: dict[tuple[int, str], Rows]


def holds_results(path: Path) -> bool:
    return (path / RECORD).is_file() or (path / CACHE / LIVE_RECORD).is_file()


def read_results(path: Path) -> tuple[Record, Results]:
    stored = read_record(path / RECORD)
    record, cells = _from_cache(path / CACHE) or _from_export(path, stored)
    study = record.config
    return record, Results(study.factor_names, study.conditions, list(study.methods), cells)


def groups(
    keys: Sequence[pa.ChunkedArray], order_by: NDArray[Any]
) -> Iterator[tuple[list[Any], NDArray[np.intp]]]:
    """Each distinct combination of the key columns, with its row numbers sorted by `order_by`."""
    if not len(order_by):
        return
    factorised = [columns.factorise(key) for key in keys]
    order = np.lexsort([order_by, *(codes for codes, _ in reversed(factorised))])
    boundary = np.zeros(len(order) - 1, bool)
    for codes, _ in factorised:
        boundary |= np.diff(codes[order]) != 0
    for members in np.split(order, np.flatnonzero(boundary) + 1):
        yield [values[codes[members[0]]] for codes, values in factorised], members


def _from_cache(cache: Path) -> tuple[Record, dict[tuple[int, str], Rows]] | None:
    if not (record := read_record(cache / LIVE_RECORD)):
        return None
    try:
        live = json.loads((cache / LIVE_CELLS).read_bytes())
    except (OSError, ValueError):  # the run has just finished
        return None
    study, ids = record.config, [CellId(*cell) for cell in live["cells"]]
    shards = [shard for shard in read_shards(cache)[0] if shard.number not in live["stale"]]
    index, labels, cells = Index(shards), list(study.methods), {}
    for position, cell in enumerate(ids):
        if rows := concatenate(list(index.rows(cell, study.replicates, study.timeout))):
            cells[position // len(labels), labels[position % len(labels)]] = rows
    update = {
        "outputs": outputs_by_method(study, ids, index),
        "rows_done": sum(map(len, cells.values())),
    }
    return record.model_copy(update=update), cells


def _from_export(path: Path, record: Record | None) -> tuple[Record, dict[tuple[int, str], Rows]]:
    if record is None:
        cause = "is damaged, or not simstudy's" if (path / RECORD).exists() else "does not exist"
        raise InputError(f"{path / RECORD} {cause}. `simstudy run` writes it")
    study, cells = record.config, {}
    numbers = {
        tuple(map(level_text, condition.values())): number
        for number, condition in enumerate(study.conditions)
    }
    try:
        table = pq.ParquetFile(path / REPLICATES, page_checksum_verification=True).read()
        everything = columns.from_arrow(table, set().union(*record.outputs.values()))
        keys = [table[name] for name in (*study.factor_names, "method")]
        for (*levels, label), members in groups(keys, everything.replicate):
            own = {name: everything.outputs[name] for name in record.outputs[label]}
            number = numbers[tuple(map(level_text, levels))]
            cells[number, label] = replace(everything, outputs=own)[members]
    except (OSError, KeyError, pa.ArrowException) as error:
        cause = "is damaged" if (path / REPLICATES).exists() else "does not exist"
        raise InputError(
            f"{path / REPLICATES} {cause} ({str(error).strip()}). `simstudy run` writes it again"
        ) from None
    return record.model_copy(update={"rows_done": len(table)}), cells
