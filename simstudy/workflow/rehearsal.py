"""Try the report on a study's first rows, so that a mistake in it does not wait for the last.

The rehearsal calls the code that makes the real report, and so meets whatever that would refuse.
Where later rows could still lift the refusal, it only warns.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

import numpy as np

from simstudy.analysis.cell_origins import unknown_in
from simstudy.analysis.claims import judged_claims
from simstudy.analysis.estimates import Estimates, estimates_of
from simstudy.analysis.kinds import entries_for
from simstudy.analysis.verdict import judge
from simstudy.config.document import Problem
from simstudy.core.design import ESTIMAND, elements_of, level_text
from simstudy.core.errors import InputError, Notify, RunError
from simstudy.core.rows import Rows, concatenate
from simstudy.graph.cells import Cell, Graph
from simstudy.pool.workers import Workers
from simstudy.report import numbers
from simstudy.report.display import Display, Labels
from simstudy.report.kinds import KINDS
from simstudy.report.kinds.base import Kind
from simstudy.store.cache import Index
from simstudy.store.categories import categories_in, completed
from simstudy.store.cell_id import CellId
from simstudy.store.folder import REPLICATES
from simstudy.store.simulation import Simulation
from simstudy.workflow.derive import check_report_steps, with_derived_columns
from simstudy.workflow.own_figures import check_own

_MOST_ROWS = 50  # of a cell
_SHORT_RUN = 2.0  # seconds. A run that ends sooner loses nothing by waiting for its real report.


def simulation_of(graph: Graph, rows: Mapping[CellId, Rows]) -> Simulation:
    """Put rows that are held in memory into the form that the analysis reads."""
    categories = categories_in({name: None for part in rows.values() for name in part.outputs})
    cells = {
        (cell.condition, cell.label): completed(rows[cell.id].only_outputs(), categories)
        for cell in graph.cells
        if cell.id in rows
    }
    return Simulation.of(graph.design, cells)


class FirstRows:
    """Keeps a run's first rows of each cell, and rehearses the report on them once.

    `can_report` is false if there is to be no report, and while its libraries are being imported.
    """

    def __init__(
        self, graph: Graph, workers: Workers, notify: Notify, can_report: Callable[[], bool]
    ) -> None:
        self._graph, self._workers = graph, workers
        self._notify, self._can_report = notify, can_report
        self._rows: dict[CellId, Rows] = {}
        self._due = monotonic() + _SHORT_RUN
        self._is_done = not graph.study.report

    def add(self, cell: Cell, rows: Rows) -> None:
        kept = self._rows.get(cell.id)
        if self._is_done or (kept is not None and len(kept) >= _MOST_ROWS):
            return
        joined = rows if kept is None else concatenate([kept, rows])
        self._rows[cell.id] = joined[np.unique(joined.replicate, return_index=True)[1][:_MOST_ROWS]]

    def rehearse_if_due(self, stored: Index) -> None:
        if self._is_done or monotonic() < self._due or not self._can_report():
            return
        cells = {cell.id: cell for cell in self._graph.cells}
        for cell_id in stored.reading(list(cells)):
            for rows in stored.rows(cell_id, min(cells[cell_id].replicates, _MOST_ROWS)):
                self.add(cells[cell_id], rows)
        simulation = simulation_of(self._graph, self._rows)
        self._is_done, self._rows = True, {}
        rehearse(self._graph, self._workers, simulation, self._notify)


def rehearse(graph: Graph, workers: Workers, simulation: Simulation, notify: Notify) -> None:
    """Refuse a study whose report could not be made, as far as these rows show."""
    check_report_steps(graph)
    check_own(graph.code, workers.first)
    if graph.study.solve or not simulation.output_names:  # a search has yet to choose its levels
        return
    rehearsal = _Rehearsal(graph, simulation)
    if graph.study.derive:
        rehearsal.derive(workers)
    else:
        rehearsal.try_entries()
    if rehearsal.refusals:
        raise InputError(*rehearsal.refusals)
    for doubt in rehearsal.doubts:
        notify(f"Unless later rows differ from the first, the report will fail: {doubt}")


class _Rehearsal:
    """Collects the report's errors: `refusals` will last, and `doubts` may pass with more rows."""

    def __init__(self, graph: Graph, simulation: Simulation) -> None:
        self._graph, self._simulation = graph, simulation
        self.refusals: list[str] = []
        self.doubts: list[str] = []
        self._has_every_cell = all(key in simulation.cells for key in simulation.cell_keys())
        # A cell with no successful row has yet to show its outputs.
        self._is_typical = self._has_every_cell and all(
            rows.ok.any() for rows in simulation.cells.values()
        )

    def derive(self, workers: Workers) -> None:
        """Add the derived columns, and then try the entries."""
        file = Path(workers.scratch, f"first-{REPLICATES}")
        try:
            self._simulation = with_derived_columns(
                self._graph, self._simulation, file, workers.run_apart
            )
        except RunError as error:  # it may need more rows than these
            self.doubts += error.args
        else:
            self.try_entries()

    def try_entries(self) -> None:
        simulation, study = self._simulation, self._graph.study
        for index, entry in enumerate(entries_for(study.report, simulation, KINDS)):
            is_sure = self._is_typical and not self._may_name_something_rare(entry)
            with self._noting(is_sure):
                self._graph.code.config.document.refuse(
                    Problem(("report", index, *problem.place[2:]), problem.message)
                    for problem in unknown_in([entry], simulation)
                )
                # A user's own measure is too slow to try, since it has a bootstrap in each cell.
                if self._has_every_cell and not entry.own_measures:
                    self._try_entry(entry, is_sure)

    def _try_entry(self, entry: Kind, is_sure: bool) -> None:
        simulation, study = self._simulation, self._graph.study
        estimates = estimates_of(entry, simulation, {})
        (estimates,), verdict = judge([estimates], study.replicates, partial=True)
        if verdict:  # an output that has been only 0 or 1 so far may yet take other values
            self.doubts += verdict.mistakes
        display = entry.display(estimates, Labels.for_study(study.labels, simulation))
        quoted = {name: cell for name, cell in study.numbers.items() if cell.entry == entry.name}
        is_even = _has_same_outputs(simulation, entry) and _is_evenly_defined(estimates)
        with self._noting(is_sure and is_even):
            list(judged_claims(estimates, True, None))
            numbers.texts_of(quoted, [display], is_partial=False)
            if entry.plot.is_given and not entry.plot.use:
                self._try_figure(display)

    def _try_figure(self, display: Display) -> None:
        plot = display.estimates.entry.plot
        if not plot.log:
            _lay_out_figure(display)
            return
        _lay_out_figure(display.with_entry(plot=plot.model_copy(update={"log": None})))
        with self._noting(is_sure=False):  # an estimate may yet change its sign
            _lay_out_figure(display)

    def _may_name_something_rare(self, entry: Kind) -> bool:
        """Whether the entry may name an output or an estimand that only later rows will have.

        That is so if the name is a string in the code, if the code computes such names, or if the
        estimands vary from row to row.
        """
        simulation, graph = self._simulation, self._graph
        estimands = [name for _, name in entry.estimands_named()]
        for quoted in graph.study.numbers.values():
            if quoted.entry == entry.name and ESTIMAND in quoted.at:
                given = quoted.at[ESTIMAND]
                estimands += map(level_text, given if isinstance(given, list) else [given])
        seen = {*simulation.output_names, *simulation.subjects, *simulation.methods}
        seen.update(simulation.factors)
        elements = {
            name
            for subject in entry.subjects
            for name in elements_of(subject, simulation.output_names)
        }
        unseen = {*entry.names_read, *estimands} - seen - elements
        spelled = {text for step in graph.code.steps.values() for text in step.sources.strings}
        if unseen & spelled or (unseen and {*simulation.subjects, *elements} - spelled):
            return True
        vectors = {name.partition("[")[0] for name in entry.names_read}
        return any(
            _has_varying_estimands(rows, name)
            for rows in simulation.cells.values()
            for name in vectors & rows.vectors.keys()
        )

    @contextmanager
    def _noting(self, is_sure: bool) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            (self.refusals if is_sure else self.doubts).extend(error.args)


def _has_varying_estimands(rows: Rows, vector: str) -> bool:
    """Whether a vector's estimands differ between rows, or it may be a text's indicators."""
    columns = [values for name, values in rows.outputs.items() if name.startswith(f"{vector}[")]
    return not rows.vectors[vector] or all(
        np.isin(values[~np.isnan(values)], (0, 1)).all() for values in columns
    )


def _has_same_outputs(simulation: Simulation, entry: Kind) -> bool:
    """Whether each output that the entry reads is in every cell. If not, it may yet appear."""
    read = {name.partition("[")[0] for name in entry.names_read}
    names = {name for name in simulation.output_names if name.partition("[")[0] in read}
    return all(names <= rows.outputs.keys() for rows in simulation.cells.values())


def _is_evenly_defined(estimates: Estimates[Kind]) -> bool:
    """Whether each measure has a value in all cells or in none, as a figure leaves out the rest."""
    return all(
        len({math.isfinite(measured.estimate.value) for measured in cells if measured.applies}) < 2
        for cells in estimates.values.values()
    )


def _lay_out_figure(display: Display) -> None:
    from simstudy.report.build import figures_of  # slow to import
    from simstudy.report.figure_style import styled

    with styled([]), np.errstate(all="ignore"):
        next(figures_of(display), None)
