"""Read a results folder back, whether its run is finished, under way or was killed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from simstudy.core.design import Design, element, elements_of
from simstudy.core.errors import InputError, option
from simstudy.core.rows import Rows
from simstudy.store.cache import StudyIndex
from simstudy.store.cache_reader import CachedCells
from simstudy.store.cell_id import CellId
from simstudy.store.derived import Derived
from simstudy.store.export import described
from simstudy.store.export_reader import Export
from simstudy.store.folder import REPLICATES
from simstudy.store.jobs import is_a_jobs_folder
from simstudy.store.log import Log
from simstudy.store.log_file import LogFile
from simstudy.store.older import read_any_record
from simstudy.store.record import RECORD, Record
from simstudy.store.so_far import rows_so_far
from simstudy.store.writer import State

Cells = Mapping[tuple[int, str], Rows]


@dataclass(frozen=True)
class Simulation(Design):
    """Holds a design together with its rows, for the analysis to read.

    `cells` is in the design's order, and lacks the empty ones. Rows are in order of replicate.
    """

    outputs: Mapping[str, list[str]]  # by method
    cells: Cells
    vectors: Mapping[tuple[int, str], Mapping[str, tuple[str, ...]]]  # as in `Rows`, by cell

    @classmethod
    def of(cls, design: Design, cells: Cells) -> "Simulation":
        cells = {key: cells[key] for key in design.cell_keys() if key in cells}
        outputs: dict[str, dict[str, None]] = {label: {} for label in design.methods}
        for (_, label), rows in cells.items():
            outputs[label] |= dict.fromkeys(rows.outputs)
        named = {label: list(names) for label, names in outputs.items()}
        return cls(
            **vars(design),
            outputs=named,
            cells=cells,
            vectors={key: rows.vectors for key, rows in cells.items()},
        )

    def cell_with(self, key: tuple[int, str], names: frozenset[str]) -> Rows:
        """Read a cell for which only those outputs are needed. `seconds` counts as one."""
        return self.cells.only(key, names) if isinstance(self.cells, Export) else self.cells[key]

    @property
    def n_rows(self) -> int:
        if isinstance(self.cells, Export | CachedCells):
            return self.cells.n_rows
        return sum(map(len, self.cells.values()))

    @property
    def output_names(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.outputs.values() for name in names))

    @property
    def subjects(self) -> list[str]:
        """The outputs, with each vector in place of its elements."""
        names = dict.fromkeys(name for vectors in self.vectors.values() for name in vectors)
        whole = {
            element(name, estimand): name
            for name in names
            for estimand in elements_of(name, self.output_names)
        }
        return list(dict.fromkeys(whole.get(name, name) for name in self.output_names))


def holds_results(path: Path) -> bool:
    if (path / RECORD).is_file():
        return True
    log = Log(None, [path]) if is_a_jobs_folder(path) else Log.of(path)
    return any(writer.manifest.state != State.abandoned for writer in log.writers)


def refuse_study_folder(folder: Path) -> None:
    """Refuse to write to a path that holds a study's results or is a file."""
    cure = f"Choose a folder with {option('out')}"
    if holds_results(folder):
        raise InputError(f"{folder} holds another study's results. {cure}")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. {cure}")


def read_simulation(path: Path, derived: Derived) -> tuple[Record, Simulation]:
    """Read a folder's latest rows: those of an unfinished run or array, or else the export.

    Only the export's outputs include the `derived` columns.
    """
    if is_a_jobs_folder(path):
        log = Log(None, [path])
        unfinished = log.writers[-1:]
    else:
        log = Log.of(path)
        if so_far := rows_so_far(log):
            return cached_simulation(*so_far)
        unfinished = [run for run in log.runs[-1:] if run.manifest.state == State.unfinished]
    for run in unfinished:
        if run.view and (record := run.record()):
            return cached_simulation(record, run.view.cells, log.viewed_by(run))
    return read_export(path, derived)


def read_export(path: Path, derived: Derived) -> tuple[Record, Simulation]:
    """Read the rows of the last run that came to its end, whatever has been computed since."""
    if (record := read_any_record(path / RECORD)) is None:
        cause = "is damaged, or not simstudy's" if (path / RECORD).exists() else "does not exist"
        cure = "`simstudy run` writes it"
        if any(Log.of(path).jobs.values()):
            cure = f"A run without {option('shard')} collects the job array's rows, and writes it"
        raise InputError(f"{path / RECORD} {cause}. {cure}")
    return exported_simulation(path / REPLICATES, record, derived.columns)


def exported_simulation(
    file: Path, record: Record, derived: Mapping[str, Any]
) -> tuple[Record, Simulation]:
    """Open an exported file as a simulation, and update the record's count of rows."""
    export, design = Export(file, record, derived), record.design
    outputs = {
        label: [*names, *derived] if names else [] for label, names in record.outputs.items()
    }
    vectors = record.vectors_by_cell
    if new_vectors := _vectors_among(derived, record):
        for number, label in design.cell_keys():
            if outputs.get(label):
                vectors[number, label] = {**vectors.get((number, label), {}), **new_vectors}
    simulation = Simulation(**vars(design), outputs=outputs, cells=export, vectors=vectors)
    return record.model_copy(update={"rows_done": export.n_rows}), simulation


def _vectors_among(derived: Mapping[str, Any], record: Record) -> dict[str, tuple[str, ...]]:
    """Gather derived columns such as z[a] and z[b] as the vector z, unless z has another use."""
    taken = {name.partition("[")[0] for names in record.outputs.values() for name in names}
    taken |= {*derived, *record.design.factors, "seconds"}
    stems = dict.fromkeys(name.partition("[")[0] for name in derived)
    return {
        stem: tuple(estimands)
        for stem in stems
        if stem and stem not in taken and (estimands := elements_of(stem, derived))
    }


def cached_simulation(
    record: Record, ids: list[CellId], log_files: list[LogFile]
) -> tuple[Record, Simulation]:
    """Open the cache's log files as a simulation, and describe its rows in the record."""
    index = StudyIndex(log_files, ids, record)
    cells = CachedCells(record, ids, index)
    simulation = replace(Simulation.of(record.design, cells.shapes), cells=cells)
    found = {"rows_done": cells.n_rows, "is_live": True}
    return described(record, ids, index).model_copy(update=found), simulation
