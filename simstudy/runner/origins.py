"""Find the stale rows that the option `keep` may take over, if a recomputed sample agrees.

They are in the cache under other code, files or versions, or in a `replicates.parquet` whose cache
is gone, as in a fresh clone.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from simstudy.audit.sample import StoredCell
from simstudy.config.amount import Until
from simstudy.config.load import stored_study
from simstudy.config.steps import DATA, Role
from simstudy.config.study import Study
from simstudy.core import streams
from simstudy.core.design import Condition, describe, without
from simstudy.core.errors import InputError
from simstudy.core.rows import Rows
from simstudy.graph.cells import Cell, Graph
from simstudy.runner.stored import Stored
from simstudy.store.categories import as_cached
from simstudy.store.export_reader import Export
from simstudy.store.folder import REPLICATES
from simstudy.store.lazy import Key
from simstudy.store.record import Record

_ALL_REPLICATES = range(2**62)


class Candidate(NamedTuple):
    """Holds one cell's stale rows, which may be kept if a sample of them is reproduced."""

    rows: StoredCell
    inputs: set[str]  # the data files that they were made from
    is_exported: bool


def conditions_to_keep(graph: Graph, record: Record | None) -> list[Condition]:
    """The study's conditions or, for a search, those that the last run tried."""
    conditions, solve = graph.study.design.conditions, graph.study.solve
    if not (solve and record and record.design.factors == graph.study.design.factors):
        return conditions
    wanted = {describe(without(levels, solve.argument)) for levels in conditions}
    tried = record.design.conditions
    return [levels for levels in tried if describe(without(levels, solve.argument)) in wanted]


def candidates(graph: Graph, stored: Stored, exported: "Exported | None") -> list[list[Candidate]]:
    """For each cell that lacks rows, list its stale versions and its export, the largest first."""
    found = []
    for cell in {cell.id: cell for cell in graph.cells}.values():
        if isinstance(graph.study.amount, Until) or graph.study.solve:
            cell = replace(cell, replicates=graph.study.replicates)  # which later rounds may need
        held = StoredCell.in_cache(cell, stored.index).n_rows
        versions = list(_in_cache(cell, stored))
        if exported and (from_export := exported.candidate(graph, cell)):
            versions.append(from_export)
        if larger := [version for version in versions if version.rows.n_rows > held]:
            found.append(sorted(larger, key=lambda version: -version.rows.n_rows))
    return found


def _in_cache(cell: Cell, stored: Stored) -> Iterator[Candidate]:
    for version in stored.stale_versions(cell):
        rows = StoredCell.in_cache(cell, version.index, version.cell_id)
        yield Candidate(rows, version.inputs, is_exported=False)


class Exported:
    """Finds a graph's cells in an earlier `replicates.parquet`, by the config that made it."""

    def __init__(self, folder: Path, record: Record) -> None:
        self._record, self._study = record, stored_study(record.config | {"report": []}, {}, folder)
        self._export = Export(folder / REPLICATES, record, {})
        keys = list(record.design.cell_keys())
        self._vectors = record.vectors_by_cell
        self._keys = {
            _identity(self._study, record.design.conditions[number], label): (number, label)
            for number, label in keys
        }
        self._by_name = dict(zip(record.cell_names, keys, strict=True))
        self.n_rows = self._export.n_rows

    @classmethod
    def at(cls, folder: Path, record: Record | None) -> "Exported | None":
        """Open a folder's export, or return None if it is missing or damaged."""
        try:
            return cls(folder, record) if record else None
        except InputError:  # it is missing or damaged, and so has nothing to offer
            return None

    def candidate(self, graph: Graph, cell: Cell) -> Candidate | None:
        """The rows that were computed for the cell's seed and arguments."""
        key = self._keys.get(_identity(graph.study, cell.levels, cell.label))
        others = [role for role in (*graph.study.setups, *cell.roles) if role.kind != "method"]
        if any(_spelled(self._study, role) != _spelled(graph.study, role) for role in others):
            return None
        rows = self._rows(cell, key, range(cell.first, cell.replicates + 1))
        return Candidate(rows, set(self._record.inputs), is_exported=True) if rows else None

    def named_like(self, cell: Cell) -> StoredCell | None:
        """All rows under the cell's levels and label, whatever they were computed for."""
        key = self._by_name.get((describe(cell.levels), cell.label))
        return self._rows(cell, key, _ALL_REPLICATES)

    def _rows(self, cell: Cell, key: Key | None, wanted: range) -> StoredCell | None:
        if key is None or key not in self._export:
            return None

        def read() -> Iterator[Rows]:
            rows = replace(self._export[key], vectors=self._vectors.get(key, {}))
            is_wanted = (rows.replicate >= wanted.start) & (rows.replicate < wanted.stop)
            yield as_cached(rows[is_wanted], self._record.categorical)

        n_rows = min(len(wanted), self._export.size_of(key))
        return StoredCell(cell, n_rows, frozenset(self._record.processors), read)


def _identity(study: Study, levels: Condition, label: str) -> str:
    """Describe a cell by its seed, levels and method, so that it can be found in another study."""
    values = sorted((name, study.design.value_of(name, level)) for name, level in levels.items())
    method = study.roles[label]
    asked = streams.essential(dict(values), {})
    return repr([study.seed, method.family, _spelled(study, method), asked, bool(study.score)])


def _spelled(study: Study, role: Role) -> str:
    """Describe all that the config says of a step's value, but for where its function is."""
    if not (step := study.steps.get(role)):
        return ""
    batch = getattr(step, "batch", None)
    return streams.spelled(
        [streams.essential(step.arguments, {}), batch if role == DATA else bool(batch)]
    )
