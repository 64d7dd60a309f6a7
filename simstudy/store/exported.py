"""Read `replicates.parquet` a cell at a time, so that memory follows the largest cell."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.design import level_text
from simstudy.errors import InputError
from simstudy.store import columns
from simstudy.store.record import Record
from simstudy.store.rows import Rows, concatenate

_HELD_BYTES = 64_000_000  # a smaller file is kept in memory, and so outlives a later run
_DECODED_VALUES = 8_000_000  # kept of the row groups that were read last

Key = tuple[int, str]


class Export(Mapping[Key, Rows]):
    def __init__(self, path: Path, record: Record, derived: Mapping[str, Any]) -> None:
        self._derived = derived
        self._path, self._record = path.absolute(), record
        self._name = path
        with self._explained():
            self._stamp = self._stamp_now()
            self._content = path.read_bytes() if self._stamp[0] < _HELD_BYTES else None
            self._metadata = pq.read_metadata(self._source())
        self.n_rows: int = self._metadata.num_rows
        values = self.n_rows * self._metadata.num_columns / max(self._metadata.num_row_groups, 1)
        self._group = lru_cache(max(2, int(_DECODED_VALUES / (values + 1))))(self._read_group)

    def __getitem__(self, key: Key) -> Rows:
        outputs, parts = self._record.outputs.get(key[1], []), []
        for group, start, end in self._stretches[key]:
            rows = self._group(group)
            own = replace(
                rows, outputs={name: rows.outputs[name] for name in (*outputs, *self._derived)}
            )
            parts.append(own[start:end])
        rows = concatenate(parts)
        return rows if (np.diff(rows.replicate) > 0).all() else rows[np.argsort(rows.replicate)]

    def __contains__(self, key: object) -> bool:
        return key in self._stretches

    def __iter__(self) -> Iterator[Key]:
        return iter(self._stretches)

    def __len__(self) -> int:
        return len(self._stretches)

    @cached_property
    def _stretches(self) -> dict[Key, list[tuple[int, int, int]]]:
        """Where each cell's rows are: a row group, and a start and an end within it."""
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
                    found[numbers[tuple(map(level_text, levels))], label].append(
                        (group, start, end)
                    )
        return {key: found[key] for key in design.cell_keys() if key in found}

    def _read_group(self, group: int) -> Rows:
        with self._explained():
            rows = columns.from_arrow(
                self._read(group), set().union(*self._record.outputs.values())
            )
        start = sum(
            self._metadata.row_group(before).num_rows
            for before in range(group if self._derived else 0)
        )
        more = {name: values[start : start + len(rows)] for name, values in self._derived.items()}
        return replace(rows, outputs=rows.outputs | more)

    def _read(self, group: int, names: list[str] | None = None) -> pa.Table:
        with pq.ParquetFile(
            self._source(), metadata=self._metadata, page_checksum_verification=True
        ) as file:
            return file.read_row_group(group, names, use_threads=False)

    def _source(self) -> Path | pa.BufferReader:
        if self._content is not None:
            return pa.BufferReader(self._content)
        if self._stamp_now() != self._stamp:
            raise InputError(f"a later run has replaced {self._name}. Load the results again")
        return self._path

    def _stamp_now(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, pa.ArrowException) as error:
            cause = "is damaged" if self._path.exists() else "does not exist"
            raise InputError(
                f"{self._name} {cause} ({str(error).strip()}). `simstudy run` writes it again"
            ) from None
