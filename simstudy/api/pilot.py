"""Run the short pilot behind `simstudy check`, which stores nothing."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import numpy as np

from simstudy.audit.of_run import RunAudit
from simstudy.audit.sameness import ENOUGH
from simstudy.audit.sample import StoredCell
from simstudy.config.study import Role
from simstudy.core.listener import Listener
from simstudy.core.messages import Outcome, Phase
from simstudy.core.rows import Rows, concatenate
from simstudy.graph.cells import Graph, task_for
from simstudy.graph.code import StudyCode
from simstudy.graph.failures import Messenger, always_failed
from simstudy.graph.loading import started
from simstudy.graph.setups import set_up
from simstudy.pool.launcher import Launcher
from simstudy.pool.workers import Workers
from simstudy.runner.schedule import ConditionWork, Schedule
from simstudy.store.cache import Index
from simstudy.store.categories import categories_in, completed
from simstudy.store.notes import Notes
from simstudy.store.shard import CellId
from simstudy.store.simulation import Simulation
from simstudy.store.tally import tally_of
from simstudy.workflow.output_check import OutputCheck

_SECONDS = 3.0
_MOST_REPLICATES = 200


@dataclass(frozen=True)
class Pilot:
    """A pilot holds a few rows of a study, and projects the time of the whole run.

    `broken` is a message naming the methods that failed on every replicate, if any did.
    """

    simulation: Simulation
    factors_taken: dict[Role, list[str]]
    seconds: dict[str, float]  # of the whole study on one core, by where the time goes
    cores: int
    broken: str


def run_pilot(code: StudyCode, launcher: Launcher, listener: Listener) -> Pilot:
    """Compute and audit a few seconds' worth of replicates, and report any failures."""
    messenger = Messenger(code.config, listener)
    with (
        started(code, launcher, listener.notify) as (graph, workers),
        TemporaryDirectory(prefix="simstudy-") as folder,
    ):
        start = monotonic()
        set_up(graph, graph.conditions, Path(folder), workers.run_apart)
        graph.lay_out(graph.conditions, {})
        once = {"setup": monotonic() - start} if graph.study.setup else {}
        simulation, seconds = _sample(graph, workers, messenger)
    tally = tally_of(simulation.cells)
    for paragraph in messenger.summary(tally, graph.design):
        listener.notify(paragraph)
    return Pilot(
        simulation, graph.factors_taken, once | seconds, workers.count, always_failed(tally, [])
    )


def _sample(
    graph: Graph, workers: Workers, messenger: Messenger
) -> tuple[Simulation, dict[str, float]]:
    """Compute and audit growing samples for a few seconds, and project the whole study's time."""
    study, cells = graph.study, graph.cells
    groups = Schedule(cells, {}, lambda: True).conditions
    check = OutputCheck(graph, Index([]))
    parts: dict[CellId, list[Rows]] = defaultdict(list)
    spent: dict[ConditionWork, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    reached: dict[ConditionWork, int] = defaultdict(int)

    def compute(group: ConditionWork, first: int, size: int) -> list[Outcome]:
        """Run some replicates of one condition, to the end."""
        waiting, outcomes = (
            [task_for(group.cells, first, np.ones((len(group.cells), size), bool))],
            [],
        )
        while waiting:
            outcomes.append(outcome := workers.first.run(waiting.pop()))
            if outcome.stop:
                raise messenger.stopped(outcome.stop, group.cells[0])
            waiting += outcome.unfinished
        return outcomes

    # This pays for lazy imports, and so is not timed.
    processor = compute(groups[0], 1, groups[0].cells[0].block or 1)[-1].processor
    deadline = monotonic() + _SECONDS
    spread = [groups[index] for index in np.random.default_rng(0).permutation(len(groups))]
    order = sorted(spread, key=lambda group: group is not groups[0])
    for target in (1, 4, 12, 30, 60, 100, _MOST_REPLICATES):
        for group in order:
            size = -(-(target - reached[group]) // (group.cells[0].block or 1)) * (
                group.cells[0].block or 1
            )
            if size <= 0 or (parts and monotonic() > deadline):
                continue
            for outcome in compute(group, reached[group] + 1, size):
                _add_times(spent[group], group, outcome)
                for index, rows in outcome.rows.items():
                    check.add(group.cells[index], rows)
                    parts[group.cells[index].id].append(rows)
            reached[group] += size
    if len(spent) == len(groups):
        check.require_plausible()

    joined = {cell: concatenate(own) for cell, own in parts.items()}
    joined = {cell: rows[np.argsort(rows.replicate)] for cell, rows in joined.items()}
    by_cell = {(cell.condition, cell.label): joined[cell.id] for cell in cells if cell.id in joined}
    projected: dict[str, float] = defaultdict(float)
    scale = study.n_rows / len(cells) * len(groups) / len(spent)
    for group, times in spent.items():
        for name, seconds in times.items():
            projected[name] += scale * seconds / reached[group]
    _audit(graph, workers, messenger, joined, processor)
    categories = categories_in({name: None for rows in joined.values() for name in rows.outputs})
    by_cell = {key: completed(rows.without_sketch(), categories) for key, rows in by_cell.items()}
    return Simulation.of(graph.design, by_cell), projected


def _audit(
    graph: Graph, workers: Workers, messenger: Messenger, rows: dict[CellId, Rows], processor: str
) -> None:
    """Audit the pilot's rows as a run would, and pass on any notices."""
    cells = [
        StoredCell(cell, len(rows[cell.id]), frozenset([processor]), partial(iter, [rows[cell.id]]))
        for cell in graph.cells
        if cell.id in rows
    ]
    with closing(RunAudit(graph, workers, messenger, Notes())) as audit:
        for stored in cells:
            audit.add(stored.cell, rows[stored.cell.id])
        is_whole = len(cells) == len(graph.cells) and graph.study.replicates >= ENOUGH
        audit.of_pilot(cells, is_whole)
    for notice in audit.notices():
        messenger.listener.notify(notice)


def _add_times(times: dict[str, float], group: ConditionWork, outcome: Outcome) -> None:
    """Add a task's seconds to the totals for the data, each method, the score and the runner."""
    own = {"data": outcome.seconds_by_phase.get(Phase.data, 0.0)}
    own |= {
        f"method {group.cells[index].label}": float(rows.seconds.sum())
        for index, rows in outcome.rows.items()
    }
    if Phase.score in outcome.seconds_by_phase:
        own["score"] = outcome.seconds_by_phase[Phase.score]
    own["simstudy itself"] = max(0.0, outcome.seconds - sum(own.values()))
    for name, seconds in own.items():
        times[name] += seconds
