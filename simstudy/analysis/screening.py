"""This module screens each cell's rows: it keeps those that an entry uses, and counts the rest."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from simstudy.analysis.cell_origins import Key, Origin
from simstudy.analysis.estimands import Computed, Source
from simstudy.config.entries import Entry
from simstudy.core.rows import Rows
from simstudy.store.columns import has_warning
from simstudy.store.lazy import LazyCells
from simstudy.store.simulation import Simulation

Absent = set[tuple[str, str]]  # pairs of a method and an output that it never gives
_MAY_BE_INFINITE = ("lower", "upper", "df")  # the keys whose infinite values are no gaps


class Counts(NamedTuple):
    """This counts a cell's rows by what became of them."""

    rows: int
    failed: int
    warned: int
    unconverged: int
    not_finite: int
    used: int

    @property
    def has_trouble(self) -> bool:
        return bool(self.failed or self.warned or self.unconverged or self.not_finite)


class _Screened(NamedTuple):
    """This holds a cell's rows, with masks for those that count."""

    rows: Rows
    kept: Any  # by status, convergence and warnings
    usable: Any  # kept, and finite
    counts: Counts
    gaps: dict[str, int]  # by output, how many of the kept rows lack a value of it


class _Record(NamedTuple):
    """This is what is remembered of a cell, so that its rows need not be read again."""

    counts: Counts
    used_hash: int  # of the numbers of the replicates that are used
    gaps: dict[str, int]
    digest: bytes


class Cells(LazyCells):
    """This maps each cell of a view to the rows that the entry keeps.

    Rows are read on demand, so that memory use is set by the largest condition.
    """

    def __init__(
        self, entry: Entry, simulation: Simulation, origins: dict[Key, Origin], absent: Absent
    ) -> None:
        self.absent = absent
        self._entry, self._origins, self._methods = entry, origins, simulation.methods
        names = frozenset(
            name
            for origin in origins.values()
            for source in origin.columns.values()
            for name in (source.operands.values() if isinstance(source, Computed) else [source])
            if isinstance(name, str)
        )
        # One condition's rows stay in memory if they will be asked for again: by `common`, which
        # compares all the methods, or by each estimand of a vector.
        is_vector = len({origin.key for origin in origins.values()}) < len(origins)
        read = partial(simulation.cell_with, names=names)
        self._whole = lru_cache(len(self._methods) if entry.common or is_vector else 2)(read)
        self._with_all = lru_cache(2)(simulation.cells.__getitem__)
        self._screened = lru_cache(len(self._methods) if entry.common else 2)(self._screen)
        self._unbounded = [entry.column(name) for name in _MAY_BE_INFINITE]
        self._records: dict[Key, _Record] = {}

    def __getitem__(self, key: Key) -> Rows:
        rows, kept = self._screened(key).rows, self._kept(key)
        return rows if kept.all() else rows[kept]

    def _keys(self) -> Collection[Key]:
        return self._origins

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Free the cached rows when the block ends, or every entry would keep some in memory."""
        try:
            yield
        finally:
            for recent in (self._whole, self._with_all, self._screened):
                recent.cache_clear()

    def with_all_outputs(self, key: Key) -> Rows:
        """Give a cell's kept rows with every stored output, as well as the entry's columns."""
        whole = self._with_all(self._origins[key].key)[self._kept(key)]
        return replace(whole, outputs=whole.outputs | self[key].outputs)

    def counts(self, key: Key) -> Counts:
        return self._record(key).counts

    def lost_different_replicates(self) -> bool:
        """Whether two methods are measured on other data sets in some condition."""
        if self._entry.common:
            return False
        first: dict[int, int] = {}
        for number, label in self:
            used = self._record((number, label)).used_hash
            if first.setdefault(number, used) != used:
                return True
        return False

    def are_alike(self, keys: list[Key]) -> bool:
        """Whether these cells are known to have every value for the very same replicates."""
        has_gaps = any(self._record(key).gaps for key in keys)
        return not has_gaps and len({self._record(key).used_hash for key in keys}) == 1

    def given(self, key: Key) -> list[str]:
        """Name a cell's columns, less the outputs that its method never gives."""
        columns = self._origins[key].columns
        return [
            name
            for name, source in columns.items()
            if not (isinstance(source, str) and (key[1], source) in self.absent)
        ]

    def gaps(self) -> dict[tuple[Key, str], int]:
        """Count the values that are missing or not finite, by stored cell and output."""
        return {
            (self._origins[key].key, output): count
            for key, record in self._records.items()
            for output, count in record.gaps.items()
        }

    def digest(self) -> str:
        """Digest the rows that the entry's figures may show."""
        whole = hashlib.sha256()
        for key in self:
            whole.update(self._record(key).digest)
            if self._entry.plot.outputs:
                rows = self.with_all_outputs(key)
                timed = [rows.seconds] if "seconds" in self._entry.plot.outputs else []
                whole.update(_digest([*rows.outputs.values(), *timed]))
        return whole.hexdigest()

    def _record(self, key: Key) -> _Record:
        if key not in self._records:
            self._kept(key)
        return self._records[key]

    def _kept(self, key: Key) -> Any:
        """Mark the rows that the entry keeps, and record the cell while they are at hand."""
        cell = self._screened(key)
        replicate, kept, used = cell.rows.replicate, cell.kept, cell.usable
        if self._entry.common:
            keys = [(key[0], label) for label in self._methods if (key[0], label) in self]
            usable = [other.rows.replicate[other.usable] for other in map(self._screened, keys)]
            kept = used = np.isin(replicate, reduce(np.intersect1d, usable))
        if key not in self._records:
            self._records[key] = _Record(
                cell.counts._replace(used=int(used.sum())),
                hash(replicate[used].tobytes()),
                cell.gaps,
                _digest([replicate, kept, *cell.rows.outputs.values()]),
            )
        return kept

    def _screen(self, key: Key) -> _Screened:
        entry, origin = self._entry, self._origins[key]
        whole = self._whole(origin.key)
        columns = {name: _column(whole, source) for name, source in origin.columns.items()}
        rows, ok = replace(whole, outputs=columns, vectors={}), whole.ok
        warned = has_warning(whole)
        unconverged = (
            ok & (rows.column(entry.converged) == 0) if entry.converged else np.zeros_like(ok)
        )
        kept = ok & ~unconverged & ~(warned & entry.drop_warned)
        usable = kept & np.isfinite(rows.column(entry.output))
        counts = Counts(
            rows=len(rows),
            failed=int(np.count_nonzero(~ok)),
            warned=int(np.count_nonzero(warned)),
            unconverged=int(np.count_nonzero(unconverged)),
            not_finite=int(np.count_nonzero(kept & ~usable)),
            used=int(np.count_nonzero(usable)),
        )
        gaps = {}
        for name in self.given(key):
            values, source = columns[name], origin.columns[name]
            is_lacking = np.isnan(values) if name in self._unbounded else ~np.isfinite(values)
            if count := int(np.count_nonzero(kept & is_lacking)):
                gaps[source if isinstance(source, str) else name] = count
        return _Screened(rows, kept, usable, counts, gaps)


def _digest(columns: list[Any]) -> bytes:
    whole = hashlib.sha256()
    for column in columns:
        whole.update(np.ascontiguousarray(column).data)
    return whole.digest()


def _column(rows: Rows, source: Source) -> Any:
    if isinstance(source, Computed):
        operands = {name: _column(rows, operand) for name, operand in source.operands.items()}
        return source.arithmetic.value(operands)
    if isinstance(source, str):
        return rows.column(source)
    return np.broadcast_to(float(source), len(rows))
