"""This module gives an entry its view of the rows: its own columns, and the rows that count."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from simstudy.analysis.cell_origins import Key, Origin, lay_out
from simstudy.analysis.estimands import Computed, Source
from simstudy.config.entries import Entry
from simstudy.config.levels import chosen
from simstudy.core.design import Condition, Design, describe, fits, level_text
from simstudy.core.rows import Rows
from simstudy.store.columns import has_warning
from simstudy.store.lazy import LazyCells
from simstudy.store.simulation import Simulation

Absent = set[tuple[str, str]]  # pairs of a method and an output that it never gives
_MAY_BE_INFINITE = ("lower", "upper", "df")  # keys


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
        # The estimands of a vector come round to each method's rows in turn.
        is_vector = len({origin.key for origin in origins.values()}) < len(origins)
        self._whole = lru_cache(len(self._methods) if entry.common or is_vector else 2)(
            partial(simulation.cell_with, names=names)
        )
        self._with_all = lru_cache(2)(simulation.cells.__getitem__)
        self._screened = lru_cache(len(self._methods) if entry.common else 2)(self._screen)
        self._unbounded = [entry.column(name) for name in _MAY_BE_INFINITE]
        self._counts: dict[Key, Counts] = {}
        self._used: dict[Key, int] = {}  # a hash of the replicates' numbers
        self._gaps: dict[Key, dict[str, int]] = {}
        self._digests: dict[Key, bytes] = {}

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
        if key not in self._counts:
            self._kept(key)
        return self._counts[key]

    def lost_different_replicates(self) -> bool:
        """Whether two methods are measured on other data sets in some condition."""
        first: dict[int, int] = {}
        return not self._entry.common and any(
            first.setdefault(key[0], self._used[key]) != self._used[key]
            for key in self
            if self.counts(key)
        )

    def are_alike(self, keys: list[Key]) -> bool:
        """Whether these cells are known to have every value for the very same replicates."""
        has_gaps = any(self.counts(key) and self._gaps[key] for key in keys)
        return not has_gaps and len({self._used[key] for key in keys}) == 1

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
            for key, own in self._gaps.items()
            for output, count in own.items()
        }

    def digest(self) -> str:
        """Digest the rows that the entry's figures may show."""
        whole = hashlib.sha256()
        for key in self:
            self.counts(key)
            whole.update(self._digests[key])
            if self._entry.plot.outputs:
                rows = self.with_all_outputs(key)
                timed = [rows.seconds] if "seconds" in self._entry.plot.outputs else []
                whole.update(_digest([*rows.outputs.values(), *timed]))
        return whole.hexdigest()

    def _kept(self, key: Key) -> Any:
        own = self._screened(key)
        kept, used = own.kept, own.usable
        if self._entry.common:
            others = [
                self._screened((key[0], label))
                for label in self._methods
                if (key[0], label) in self
            ]
            shared = reduce(np.intersect1d, [one.rows.replicate[one.usable] for one in others])
            kept = used = np.isin(own.rows.replicate, shared)
        if key not in self._digests:  # once, while the rows are at hand
            self._counts[key] = own.counts._replace(used=int(used.sum()))
            self._used[key], self._gaps[key] = hash(own.rows.replicate[used].tobytes()), own.gaps
            self._digests[key] = _digest([own.rows.replicate, kept, *own.rows.outputs.values()])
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
        masks = ~ok, warned, unconverged, kept & ~usable, usable
        counts, gaps = Counts(len(rows), *(int(np.count_nonzero(mask)) for mask in masks)), {}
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
    return (
        rows.column(source)
        if isinstance(source, str)
        else np.broadcast_to(float(source), len(rows))
    )


@dataclass(frozen=True)
class View(Simulation):
    """A view is the simulation as one entry sees it, in which a vector's estimand is a factor.

    Each cell has a column for each of the entry's keys, under the name `entry.column(key)`.
    """

    cells: Cells
    shown: list[str]  # the methods, less a baseline that `where` leaves out
    study: Design  # before `where`

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number of each condition, by its description."""
        return {describe(levels): number for number, levels in enumerate(self.conditions)}

    @cached_property
    def _numbers_in_study(self) -> dict[str, int]:
        return {describe(levels): number for number, levels in enumerate(self.study.conditions)}

    def in_study(self, levels: Condition) -> list[int]:
        """Find the study's own numbers for the conditions that have these levels."""
        own = {name: levels[name] for name in self.study.factors if name in levels}
        if len(own) == len(self.study.factors):
            number = self._numbers_in_study.get(describe(own))
            return [] if number is None else [number]
        return [number for number, other in enumerate(self.study.conditions) if fits(other, own)]

    def spanned(self, levels: Condition) -> list[int]:
        """Find the conditions behind an estimate, which are several if it lacks some factor."""
        if len(levels) == len(self.factors):
            return [self.numbers[describe(levels)]]
        return [number for number, own in enumerate(self.conditions) if fits(own, levels)]


def view_of(entry: Entry, simulation: Simulation) -> View:
    """Select the conditions, methods and columns that an entry needs.

    A method that never returns the output is left out, but one that only failed stays.
    """
    vectors = {key: simulation.vectors.get(key, {}) for key in simulation.cells}
    conditions, origins = lay_out(entry, simulation, simulation.outputs, vectors, complete=True)
    absent = _absent(entry, simulation, origins)
    origins = {
        key: origin
        for key, origin in origins.items()
        if (key[1], origin.columns.get(entry.output)) not in absent
    }
    factors = list(conditions[0]) if conditions else simulation.factors
    choice = {
        name: chosen(given, [levels[name] for levels in conditions])
        + [
            level_text(level)
            for factor, level in [*entry.conditions_needed.items(), *entry.relative_to.items()]
            if factor == name
        ]
        for name, given in entry.where.items()
        if name in factors
    }
    present = {label for _, label in origins}
    shown = [
        label for label in simulation.methods if label in present and entry.keeps({"method": label})
    ]
    needed = {*shown, entry.compared_with, level_text(entry.relative_to.get("method"))}
    numbers = {
        old: new
        for new, old in enumerate(n for n, levels in enumerate(conditions) if fits(levels, choice))
    }
    origins = {
        (numbers[number], label): origin
        for (number, label), origin in origins.items()
        if number in numbers and label in needed
    }
    sources = {number: origin.key[0] for (number, _), origin in origins.items()}
    return View(
        factors,
        [conditions[number] for number in numbers],
        simulation.methods,
        {label: [entry.output] for _, label in origins},
        Cells(entry, simulation, origins, absent),
        {},
        shown,
        simulation,
        when=simulation.when,
        values=simulation.values,
        data_of=[simulation.data_of[sources.get(new, 0)] for new in numbers.values()]
        if simulation.data_of
        else [],
    )


def _absent(entry: Entry, simulation: Simulation, origins: dict[Key, Origin]) -> Absent:
    """Find the outputs that the entry reads and that are missing from all of a method's rows.

    A score function gives None or NaN for what does not apply to a method. That is no trouble,
    unless no method has the entry's subject. A method that always failed is not known to lack any.
    """
    asked: dict[Key, set[str]] = defaultdict(set)
    for origin in origins.values():
        asked[origin.key] |= {name for name in origin.columns.values() if isinstance(name, str)}
    present, missing = Absent(), Absent()
    for (number, label), names in asked.items():
        if unseen := frozenset(name for name in names if (label, name) not in present):
            rows = simulation.cell_with((number, label), unseen)
            present |= {(label, name) for name in unseen if not np.isnan(rows.column(name)).all()}
            missing |= {(label, name) for name in unseen if rows.ok.any()}
    subjects = {origin.columns.get(entry.output) for origin in origins.values()}
    given_by_none = subjects - {name for _, name in present}
    laid_out = {label for _, label in origins}
    return {(label, name) for label, name in missing - present if name not in given_by_none} | {
        (label, name)
        for label, outputs in simulation.outputs.items()
        for name in entry.subjects
        if outputs and label not in laid_out
    }
