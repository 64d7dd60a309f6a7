"""Run the pilot behind `simstudy check`, which is a run into memory with a deadline."""

import math
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import monotonic

import numpy as np

from simstudy.audit.of_run import RunAudit
from simstudy.audit.sameness import ENOUGH
from simstudy.audit.sample import StoredCell
from simstudy.config.steps import Role, Storable, part_name
from simstudy.core.listener import Listener
from simstudy.core.rows import Rows, concatenate
from simstudy.core.tasks import Call, Outcome, Timing, add_timings
from simstudy.graph.cells import Cell, Graph, task_for_values, times_called
from simstudy.graph.code import StudyCode
from simstudy.graph.failures import Messenger, always_failed
from simstudy.graph.loading import started
from simstudy.graph.setups import set_up
from simstudy.pool.local import LocalPool
from simstudy.pool.process import Launcher
from simstudy.pool.workers import Workers
from simstudy.runner.loop import compute
from simstudy.runner.schedule import Group, Schedule
from simstudy.store.cache import Index
from simstudy.store.cell_id import CellId
from simstudy.store.notes import Notes
from simstudy.store.simulation import Simulation
from simstudy.store.tally import tally_of
from simstudy.workflow.output_check import OutputCheck
from simstudy.workflow.rehearsal import rehearse, simulation_of

_SECONDS = 3.0
_MOST_REPLICATES = 200
_WORTH_STORING = 600.0  # seconds of a step, in the whole study
_OURS = "simstudy itself"


@dataclass(frozen=True)
class Pilot:
    """A pilot holds a few rows of a study, and projects the time of the whole run.

    `broken` is a message naming the methods that failed on every replicate, if any did.
    """

    simulation: Simulation
    taken: dict[Role, list[str]]  # the factors and the other steps that each step takes
    seconds: dict[str, float]  # of the whole study on one core, by where the time goes
    cores: int
    broken: str
    worth_storing: dict[str, float]  # steps, with the bytes that their values would take


def run_pilot(code: StudyCode, launcher: Launcher, listener: Listener) -> Pilot:
    """Compute and audit a few seconds' worth of replicates, and report any failures."""
    messenger = Messenger(code.config, listener)
    with started(code, launcher, listener.notify) as (graph, workers):
        start = monotonic()
        set_up(graph, graph.conditions, workers.scratch, workers.run_apart)
        graph.lay_out(graph.conditions, {})
        once = {"setup": monotonic() - start} if graph.study.setups else {}
        simulation, seconds = _sample(graph, workers, messenger)
        rehearse(graph, workers, simulation, listener.notify)
        worth_storing = _worth_storing(graph, workers, seconds)
    tally = tally_of(simulation.cells)
    for paragraph in messenger.summary(tally, graph.design):
        listener.notify(paragraph)
    taken = {role: _taken_by(role, graph) for role in graph.factors_taken}
    broken = always_failed(tally, [])
    return Pilot(simulation, taken, once | seconds, workers.count, broken, worth_storing)


def _taken_by(role: Role, graph: Graph) -> list[str]:
    parameters = graph.signatures[role].parameters
    values = [name for name in graph.study.supplied(role) if name != "rng" and name in parameters]
    return graph.factors_taken[role] + values


def _worth_storing(graph: Graph, workers: Workers, seconds: dict[str, float]) -> dict[str, float]:
    """Find the slow steps that could have `store`, and weigh a few of their values."""
    found, counts, study = {}, times_called(graph.cells), graph.study
    for role, step in study.steps.items():
        gives_the_row = role.kind == "method" and not study.score  # which is stored anyway
        if not isinstance(step, Storable) or step.store or gives_the_row:
            continue
        name = str(role)
        if role.kind == "setup":
            values = [value for call, value in graph.setups.items() if call.name == name]
            if sum(value.seconds for value in values) > _WORTH_STORING:
                found[name] = float(sum(Path(value.path).stat().st_size for value in values))
        elif seconds.get(part_name(name), 0) > _WORTH_STORING and graph.can_store(role):
            calls = [call for call in counts if call.name == name]
            tasks = [task_for_values(call, 1, np.ones((1, 1), bool)) for call in calls]
            np.random.default_rng(0).shuffle(tasks)
            outcomes = workers.recompute(tasks, calls[0].relies_on, _SECONDS, lambda _: None)
            if sizes := [8 * outcome.rows[0].weight for outcome in outcomes if outcome.rows]:
                found[name] = float(np.mean(sizes)) * sum(map(counts.__getitem__, calls))
    return found


class _TimeIsUp(Exception):
    """Ends a pilot's computing."""


class _Collector:
    """Takes a pilot's outcomes in place of a store, and ends it a few seconds after its warm-up."""

    def __init__(self, graph: Graph) -> None:
        self.check, self.processor = OutputCheck(graph, Index([])), ""
        self.parts: dict[CellId, list[Rows]] = defaultdict(list)
        self._unseen, self._deadline = {cell.roles for cell in graph.cells}, math.inf
        # Each step's first timing paid for lazy imports, and is used only if there is no other.
        self._first: dict[str, Timing] = {}
        # The later ones are by the call that drew the data, and all together under None.
        self._later: dict[Call | None, dict[str, Timing]] = defaultdict(dict)

    def take(self, group: Group, outcome: Outcome) -> None:
        self.processor = outcome.processor
        for position, rows in outcome.rows.items():
            self.check.add(cell := group.cells[position], rows)
            self.parts[cell.id].append(rows)
            self._unseen.discard(cell.roles)
        overhead = outcome.seconds - sum(timing.seconds for timing in outcome.timings.values())
        timings = outcome.timings | {_OURS: Timing(outcome.n_rows, max(overhead, 0))}
        warm = {name: timing for name, timing in timings.items() if name in self._first}
        for data in (group.cells[0].data, None):
            add_timings(self._later[data], warm)
        self._first = timings | self._first
        if not self._unseen:
            self._deadline = min(self._deadline, monotonic() + _SECONDS)

    def look_at_the_time(self) -> None:
        if monotonic() > self._deadline:
            raise _TimeIsUp

    def projected(self, graph: Graph) -> dict[str, float]:
        """Estimate each step's seconds in the whole study, from its timings on the same data."""

        def mean(name: str, data: Call) -> float:
            return (self._first | self._later[None] | self._later[data]).get(name, Timing()).mean

        seconds: dict[str, float] = defaultdict(float)
        share = 0.5 if graph.study.solve else 1  # the two bounds of a search share one budget
        for call, count in times_called(graph.cells).items():
            seconds[call.name] += share * count * mean(call.name, call.chain[0])
        for cell in {cell.id: cell for cell in graph.cells}.values():
            seconds[_OURS] += share * cell.n_rows * mean(_OURS, cell.data)
        return {part_name(name): spent for name, spent in seconds.items()}


def _sample(
    graph: Graph, workers: Workers, messenger: Messenger
) -> tuple[Simulation, dict[str, float]]:
    """Compute and audit rows for a few seconds, and project the whole study's time."""
    collector, size = (
        _Collector(graph),
        max(_MOST_REPLICATES, *(cell.block for cell in graph.cells)),
    )
    cells = [replace(cell, replicates=size) for cell in _in_pilot_order(graph.cells)]
    # As if for a worker to each row, so that no condition or method waits for another's calls.
    schedule = Schedule(cells, {}, lambda: False, n_workers=size * len(cells) + 1)
    with suppress(_TimeIsUp), closing(LocalPool(workers.first, 1)) as pool:
        compute(schedule, pool, messenger, collector.take, collector.look_at_the_time)
    messenger.listener.computed()
    if schedule.has_seen_every_cell:
        collector.check.require_plausible()
    joined = {cell: concatenate(parts) for cell, parts in collector.parts.items()}
    joined = {cell: rows[np.argsort(rows.replicate)] for cell, rows in joined.items()}
    graph.step_seconds = {
        str(role): schedule.timings.get(str(role), Timing()).mean
        for role in graph.study.steps
        if role.kind != "method"
    }
    _audit(graph, workers, messenger, joined, collector.processor)
    return simulation_of(graph, joined), collector.projected(graph)


def _in_pilot_order(cells: list[Cell]) -> list[Cell]:
    """Shuffle the cells, as the time may run out, after first one of each sequence of steps."""
    first = {cell.roles: cell for cell in reversed(cells)}
    shuffled = [cells[index] for index in np.random.default_rng(0).permutation(len(cells))]
    return list(dict.fromkeys([*reversed(first.values()), *shuffled]))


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
