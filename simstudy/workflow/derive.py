"""Run the user's `derive` function and own measures on the stored rows."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from simstudy.analysis.cell_origins import unknown_in
from simstudy.analysis.estimates import entry_view
from simstudy.analysis.estimator import Estimator
from simstudy.analysis.own_measures import cell_columns, measure_key
from simstudy.config.document import Problem
from simstudy.config.steps import DERIVE, Role
from simstudy.config.study import measure_role
from simstudy.core import streams
from simstudy.core.design import elements_of
from simstudy.core.errors import RunError
from simstudy.core.tasks import Call, Errand
from simstudy.graph.cells import Graph
from simstudy.graph.setups import RunAll
from simstudy.store.derived import Derived
from simstudy.store.export import tables_of
from simstudy.store.folder import REPLICATES
from simstudy.store.simulation import Simulation, read_export
from simstudy.worker.finished_rows import apply


def derived_from(graph: Graph, folder: Path, run_all: RunAll) -> Derived:
    """Compute the derived columns, and the user's own measures, from the rows in `folder`."""
    study, derived = graph.study, Derived(code=graph.code.report_digests)
    if study.derive:
        derived = replace(derived, columns=derived_columns(graph, folder / REPLICATES, run_all))
    if study.report_steps:
        simulation = read_export(folder, derived)[1]
        graph.code.config.document.refuse(unknown_in(study.report, simulation))
    for index, entry in enumerate(study.report):
        assert isinstance(entry, Estimator)
        for measure in entry.own_measures:
            view = entry_view(entry, simulation)
            cells = dict(cell_columns(entry, view, entry.methods_in(view.shown)))
            call = _call(graph, measure_role(index, entry, measure))
            planned = max(
                (int(rows["replicate"].max(initial=0)) for rows in cells.values()), default=0
            )
            tasks = [
                Errand(call, partial(apply, rows=rows, replicates=planned))
                for rows in cells.values()
            ]
            found = zip(
                cells, _values(run_all, tasks, [f"with {name}, " for name in cells]), strict=True
            )
            derived.measures.setdefault(measure_key(entry, measure, view), {}).update(found)
    return derived


def derived_columns(graph: Graph, rows: Path, run_all: RunAll) -> dict[str, Any]:
    """Return the columns that the `derive` function computes from the file of rows."""
    return _values(run_all, [_derive_errand(graph, rows)], [""])[0]


def with_derived_columns(
    graph: Graph, simulation: Simulation, file: Path, run_all: RunAll
) -> Simulation:
    """Add the derived columns to rows that are held in memory, by way of a scratch `file`."""
    import pyarrow as pa
    import pyarrow.parquet as pq  # slow to import

    tables = tables_of(simulation, simulation.output_names, simulation.cells.items())
    file.parent.mkdir(exist_ok=True)
    pq.write_table(pa.concat_tables(tables), file)
    (outcome,) = run_all([_derive_errand(graph, file)])
    if outcome.stop:
        raise RunError(outcome.stop.message)
    columns = outcome.value
    stems = {name.partition("[")[0] for name in columns if "[" in name}
    vectors = {stem: tuple(elements_of(stem, columns)) for stem in stems}
    cells, start = {}, 0
    for key, rows in simulation.cells.items():
        added = {name: column[start : start + len(rows)] for name, column in columns.items()}
        cells[key] = replace(
            rows, outputs={**rows.outputs, **added}, vectors={**vectors, **rows.vectors}
        )
        start += len(rows)
    return Simulation.of(graph.design, cells)


def check_report_steps(graph: Graph) -> None:
    """Refuse a `derive` function or a measure whose parameters cannot be filled."""
    for role in graph.study.report_steps:
        _call(graph, role)


def _derive_errand(graph: Graph, rows: Path) -> Errand:
    return Errand(_call(graph, DERIVE), partial(apply, rows=str(rows.absolute())))


def _call(graph: Graph, role: Role) -> Call:
    """Build the call of `derive` or a measure, whose first parameter must take the rows."""
    signature, step = graph.signatures[role], graph.study.report_steps[role]
    refuse = graph.code.config.document.refuse
    unfilled = signature.required - {*signature.parameters[:1], *step.arguments}
    if unfilled or not signature.parameters:
        refuse([Problem(role.place, f"{step.use} must take one argument, the DataFrame of rows")])
    refuse(
        Problem((*role.place, "with", name), f'{step.use} has no further parameter "{name}"')
        for name in step.arguments
        if name == signature.parameters[0] or not signature.takes(name)
    )
    stream = streams.key(graph.study.seed, role.kind)
    return Call(
        graph.code.steps[role].target,
        role.kind,
        str(role),
        step.arguments,
        stream,
        signature.parameters[:1],
        timeout=graph.study.timeout_of(role),
    )


def _values(run_all: RunAll, tasks: list[Errand], places: list[str]) -> list[Any]:
    values = []
    for place, outcome in zip(places, run_all(tasks), strict=True):
        if outcome.stop:
            raise RunError(f"the rows are stored, but {place}{outcome.stop.message}")
        values.append(outcome.value)
    return values
