"""A short trial for `simstudy check`. It stores nothing."""

from collections import defaultdict
from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from simstudy.engine.failures import Replay
from simstudy.engine.lane import Lane
from simstudy.engine.messages import Outcome, Phase, Task
from simstudy.engine.pilot import OutputCheck
from simstudy.engine.plan import Plan
from simstudy.engine.schedule import Group, Schedule
from simstudy.store.results import Results
from simstudy.store.rows import Rows, concatenate
from simstudy.store.shard import CellId

_SECONDS = 3.0
_MOST_REPLICATES = 200


@dataclass
class Trial:
    """`seconds` projects the whole study on one core, by where the time goes."""

    results: Results
    seconds: dict[str, float] = field(default_factory=dict)
    unrepeatable: list[str] = field(default_factory=list)  # methods


def run_trial(plan: Plan, lane: Lane, replay: Replay) -> Trial:
    study, cells = plan.study, plan.cells()
    groups = Schedule(study, cells, {}).groups
    check = OutputCheck(plan.gathered, {})
    parts: dict[CellId, list[Rows]] = defaultdict(list)
    spent: dict[Group, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    reached: dict[Group, int] = defaultdict(int)

    def compute(group: Group, first: int, size: int) -> list[Outcome]:
        one, wanted = group.cells[0], np.ones((len(group.cells), size), bool)
        methods = tuple(cell.method for cell in group.cells)
        waiting, outcomes = [Task(one.data, methods, one.score, first, wanted, group.block)], []
        while waiting:
            outcomes.append(outcome := lane.run(waiting.pop()))
            if outcome.stop:
                raise replay.error(outcome.stop, one)
            waiting += outcome.unfinished
        return outcomes

    compute(groups[0], 1, groups[0].block or 1)  # pays for lazy imports, and so is not timed
    deadline = monotonic() + _SECONDS
    spread = [groups[index] for index in np.random.default_rng(0).permutation(len(groups))]
    order = sorted(spread, key=lambda group: group is not groups[0])
    for target in (1, 4, 12, 30, 60, 100, _MOST_REPLICATES):
        for group in order:
            size = -(-(target - reached[group]) // (group.block or 1)) * (group.block or 1)
            if size <= 0 or (parts and monotonic() > deadline):
                continue
            for outcome in compute(group, reached[group] + 1, size):
                _add_times(spent[group], group, outcome)
                for index, rows in outcome.rows.items():
                    check.add(group.cells[index].label, rows.outputs)
                    parts[group.cells[index].id].append(rows)
            reached[group] += size
    if len(spent) == len(groups):
        check.require_plausible()

    joined = {cell: concatenate(own) for cell, own in parts.items()}
    joined = {cell: rows[np.argsort(rows.replicate)] for cell, rows in joined.items()}
    by_cell = {(cell.condition, cell.label): joined[cell.id] for cell in cells if cell.id in joined}
    trial = Trial(Results(study.factor_names, study.conditions, list(study.methods), by_cell))
    scale = study.replicates * len(groups) / len(spent)
    for group, times in spent.items():
        for name, seconds in times.items():
            trial.seconds[name] = trial.seconds.get(name, 0) + scale * seconds / reached[group]
    again = compute(groups[0], 1, reached[groups[0]])  # many, since a 0/1 output may repeat by luck
    trial.unrepeatable = list(
        {
            groups[0].cells[index].label: None
            for outcome in again
            for index, rows in outcome.rows.items()
            if not _same_outputs(rows, joined[groups[0].cells[index].id][rows.replicate - 1])
        }
    )
    return trial


def _add_times(times: dict[str, float], group: Group, outcome: Outcome) -> None:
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


def _same_outputs(first: Rows, second: Rows) -> bool:
    return all(
        np.array_equal(values, second.column(name), equal_nan=True)
        for name, values in first.outputs.items()
    )
