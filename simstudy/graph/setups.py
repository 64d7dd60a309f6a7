"""Run the set-up step once for each distinct set of its arguments."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from simstudy.core.design import Condition, describe
from simstudy.core.errors import RunError
from simstudy.core.messages import Outcome, SetupTask
from simstudy.graph.cells import Graph

RunAll = Callable[[Sequence[Any]], Iterable[Outcome]]


def set_up(
    graph: Graph,
    conditions: Iterable[Condition],
    folder: Path,
    run_all: RunAll,
    floats: Path | None = None,
) -> None:
    """Compute the set-up values that the graph lacks for these conditions, and add them to it.

    Their files go in `folder`. If `floats` is given, their floats are written there too, for
    comparison with another node's.
    """
    if not graph.study.setup:
        return
    needed = frozenset(name for entry in graph.study.report for name in entry.names_read)
    calls = {identity: call for call, identity in map(graph.setup_call, conditions)}
    tasks = {
        identity: SetupTask(
            call, str(folder.absolute()), needed, str(floats.absolute()) if floats else ""
        )
        for identity, call in calls.items()
        if identity not in graph.setups
    }
    for (identity, task), outcome in zip(tasks.items(), run_all(list(tasks.values())), strict=True):
        if outcome.stop:
            arguments = describe(task.call.arguments)
            raise RunError((arguments and f"with {arguments}, ") + outcome.stop.message)
        graph.setups[identity] = outcome.value
