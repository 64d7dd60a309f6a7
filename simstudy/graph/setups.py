"""Run each set-up once for each distinct set of its arguments and inputs."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from simstudy.core.design import Condition, describe
from simstudy.core.errors import RunError
from simstudy.core.rows import Rows
from simstudy.core.tasks import Errand, Outcome
from simstudy.graph.cells import Cell, Graph
from simstudy.worker.setup import make_value

RunAll = Callable[[Sequence[Errand]], Iterable[Outcome]]


def set_up(
    graph: Graph,
    conditions: Sequence[Condition],
    folder: Path,
    run_all: RunAll,
    floats: Path | None = None,
    stored: Callable[[Cell], Rows] | None = None,
) -> dict[Cell, Outcome]:
    """Compute the set-up values that the graph lacks for these conditions, and add them to it.

    Their files go in `folder`. If `floats` is given, their floats are written there too, for
    comparison with another node's. `stored` looks up the values of set-ups with `store`, whose
    outcomes are returned.
    """
    kept: dict[Cell, Outcome] = {}
    for role in graph.setups_in_order():
        work = partial(
            make_value,
            name=role.family,
            folder=str(folder.absolute()),
            needed={name for entry in graph.study.report for name in entry.names_read},
            floats_folder=str(floats.absolute()) if floats else "",
        )
        calls = graph.calls_of(role, conditions)
        errands, cells = [], {}
        for call in [call for call in calls if call not in graph.setups]:
            rows = None
            if stored and graph.study.setups[role].store:
                cells[call] = graph.value_cell(role, calls[call])
                rows = stored(cells[call])
            errands.append(Errand(call, partial(work, stored=rows)))
        for errand, outcome in zip(errands, run_all(errands), strict=True):
            if outcome.stop:
                arguments = describe(errand.call.arguments)
                where = f"with {arguments}, " if arguments else ""
                raise RunError(where + outcome.stop.message)
            graph.setups[errand.call] = outcome.value
            if errand.call in cells:
                kept[cells[errand.call]] = outcome
    return kept
