"""Read `replicates.parquet` a cell at a time, so that memory follows the largest cell."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.design import level_text
from simstudy.core.errors import InputError
from simstudy.core.rows import Rows
from simstudy.store import access, columns
from simstudy.store.lazy import Key, LazyCells
from simstudy.store.record import Record

_HELD_BYTES = 64_000_000  # a smaller file is kept in memory, and so outlives a later run
_DECODED_VALUES = 8_000_000  # a smaller study is decoded once, with all its outputs
_GROUPS_KEPT = 3  # of a larger one
_ALWAYS_READ = ["replicate", "status", "message", "seconds"]


class _Stretch(NamedTuple):
    """Locates some consecutive rows of one cell, within a row group of the file."""

    group: int
    start: int
    end: int


class _Stamp(NamedTuple):
    size: int
    modified: int


class Export(LazyCells):
    """Maps each cell of `replicates.parquet` to its rows, with any derived columns."""

    def __init__(self, path: Path, record: Record, derived: Mapping[str, Any]) -> None:
        self._derived = derived
        self._path, self._record = path.absolute(), record
        self._name = path
        with self._explained():
            self._stamp = self._stamp_now()
            self._content = path.read_bytes() if self._stamp.size < _HELD_BYTES else None
            self._metadata = pq.read_metadata(self._source())
        self.n_rows: int = self._metadata.num_rows
        self._all = frozenset().union(*record.outputs.values())
        self._is_small = self.n_rows * self._metadata.num_columns <= _DECODED_VALUES
        self._group = lru_cache(None if self._is_small else _GROUPS_KEPT)(self._read_group)

    def __getitem__(self, key: Key) -> Rows:
        return self.only(key, self._all.union(self._derived, ["seconds"]))

    def only(self, key: Key, names: frozenset[str]) -> Rows:
        """Read a cell with only the named outputs. `seconds` may be NaN unless it is named."""
        _, method = key
        available = (*self._record.outputs.get(method, []), *self._derived)
        outputs, stretches = [name for name in available if name in names], self._stretches[key]
        decoded = self._all if self._is_small else names

        def parts() -> Iterator[Rows]:
            for group, start, end in stretches:
                rows = self._group(group, decoded)
                rows = replace(rows, outputs={name: rows.outputs[name] for name in outputs})
                yield rows[start:end]

        if len(stretches) == 1:
            (rows,) = parts()
        else:
            rows = _joined(parts(), self.size_of(key), outputs, "seconds" in names)
        is_in_order = (rows.replicate[1:] > rows.replicate[:-1]).all()
        return rows if is_in_order else rows[np.argsort(rows.replicate)]

    def size_of(self, key: Key) -> int:
        return sum(end - start for _, start, end in self._stretches[key])

    def _keys(self) -> Collection[Key]:
        return self._stretches

    @cached_property
    def _stretches(self) -> dict[Key, list[_Stretch]]:
        """Find where each cell's rows are, from where the levels or the method change."""
        design, found = self._record.design, defaultdict(list)
        numbers = {
            tuple(map(level_text, condition.values())): number
            for number, condition in enumerate(design.conditions)
        }
        with self._explained():
            for group in range(self._metadata.num_row_groups):
                if not len(table := self._read(group, [*design.factors, "method"])):
                    continue
                keys = [columns.factorise(column) for column in table.columns]
                changes = np.logical_or.reduce([np.diff(codes) != 0 for codes, _ in keys])
                starts = [0, *(np.flatnonzero(changes) + 1).tolist()]
                for start, end in zip(starts, [*starts[1:], len(table)], strict=True):
                    *levels, label = (values[codes[start]] for codes, values in keys)
                    condition = numbers[tuple(map(level_text, levels))]
                    found[condition, label].append(_Stretch(group, start, end))
        return {key: found[key] for key in design.cell_keys() if key in found}

    def _read_group(self, group: int, names: frozenset[str]) -> Rows:
        outputs = self._all & names
        with self._explained():
            rows = columns.from_arrow(self._read(group, [*_ALWAYS_READ, *outputs]), outputs)
        if not self._derived:
            return rows
        start = sum(self._metadata.row_group(before).num_rows for before in range(group))
        more = {name: values[start : start + len(rows)] for name, values in self._derived.items()}
        return replace(rows, outputs=rows.outputs | more)

    def _read(self, group: int, names: list[str]) -> pa.Table:
        with pq.ParquetFile(
            self._source(),
            metadata=self._metadata,
            read_dictionary=["status"],
            page_checksum_verification=True,
        ) as file:
            return file.read_row_group(group, names, use_threads=False)

    def _source(self) -> Path | pa.BufferReader:
        if self._content is not None:
            return pa.BufferReader(self._content)
        if self._stamp_now() != self._stamp:
            raise InputError(f"a later run has replaced {self._name}. Load the results again")
        return self._path

    def _stamp_now(self) -> _Stamp:
        status = self._path.stat()
        return _Stamp(status.st_size, status.st_mtime_ns)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with access.reading(self._path):
                yield
        except (OSError, KeyError, pa.ArrowException) as error:
            cause = "is damaged" if self._path.exists() else "does not exist"
            raise InputError(
                f"{self._name} {cause} ({str(error).strip()}). `simstudy run` writes it again"
            ) from None


def _joined(parts: Iterator[Rows], size: int, outputs: list[str], with_seconds: bool) -> Rows:
    """Join a cell's parts, holding one at a time. Unused messages and seconds take no memory."""
    replicate, status = np.empty(size, np.int64), np.empty(size, np.int8)
    message = columns.no_messages(size)
    seconds = np.empty(size) if with_seconds else np.broadcast_to(np.nan, size)
    values, start = {name: np.empty(size) for name in outputs}, 0
    for part in parts:
        here = slice(start, start + len(part))
        start += len(part)
        replicate[here], status[here] = part.replicate, part.status
        if columns.has_message(part).any():
            message = message if message.flags.writeable else message.copy()
            message[here] = part.message
        if with_seconds:
            seconds[here] = part.seconds
        for name, column in values.items():
            column[here] = part.outputs[name]
    return Rows(replicate, status, message, seconds, values)
