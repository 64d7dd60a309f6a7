"""Make the plan that a run would follow, without calling a step or changing a file."""

from pathlib import Path
from typing import NamedTuple

from simstudy.core.errors import InputError
from simstudy.core.listener import Listener
from simstudy.graph.cells import Graph
from simstudy.runner import learnt, parts
from simstudy.runner.last_run import renamings
from simstudy.runner.plan import Plan
from simstudy.runner.provenance import describe_run, with_cells
from simstudy.runner.stored import Stored
from simstudy.store.cache import Index
from simstudy.store.folder import Folder, refuse_unless_ours
from simstudy.store.jobs import match_setups
from simstudy.store.simulation import Simulation, cached_simulation
from simstudy.workflow.rounds import Rounds


class Forecast(NamedTuple):
    plan: Plan
    remarks: list[str]


def forecast(graph: Graph, out: Path, listener: Listener) -> Forecast:
    """Plan the first round that lacks rows, or else the last. Set-up values are taken as stored."""
    refuse_unless_ours(out, graph.code.config.document.path)
    folder = Folder(out, listener.notify, checks_files=False)
    log, remarks = folder.log, []
    notes, stored = log.notes(log.writers), Stored(graph, log)
    learnt.recall_timings(graph, notes)

    def rows_so_far() -> Simulation:
        record = with_cells(describe_run(graph, out, listener), graph, True, False)
        return cached_simulation(record, [cell.id for cell in graph.cells], stored.valid)[1]

    for current in Rounds(graph.study, rows_so_far):
        learnt.assume_setups(graph, current.conditions, notes)
        graph.lay_out(current.conditions, current.counts)
        if (jobs := folder.new_jobs) and graph.study.setups:
            ids = [cell.id for cell in graph.cells]
            match_setups(log, jobs, ids, graph.fingerprints.codes, jobs[-1].path)
        stored.follow([*graph.cells, *graph.values])
        plan = Plan(graph, stored, Index([]), ())
        # Only `derive` could tell whether a target on its columns is met.
        if current.counts and (plan.n_missing or (graph.study.derive and not graph.study.solve)):
            remarks.append("The study goes in rounds. This is the next, and more may follow.")
            break
    try:
        parts.refuse_stale_jobs(graph, folder.new_jobs, stored, plan)
    except InputError as error:
        remarks.append(f"A run would stop, since {error}.")
    if plan.n_missing:
        remarks += renamings(graph, folder, stored.last_run)
    return Forecast(plan, remarks)
