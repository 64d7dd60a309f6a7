"""Take a study through its rounds, and then derive its further columns."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from simstudy.core.listener import Listener
from simstudy.graph.cells import Graph
from simstudy.graph.code import StudyCode
from simstudy.graph.loading import started
from simstudy.pool.process import Launcher
from simstudy.pool.workers import Workers
from simstudy.runner import parts
from simstudy.runner.run import Run, RunOptions
from simstudy.store.folder import REPLICATES, Folder, opened
from simstudy.store.history import keep_derived
from simstudy.store.simulation import Simulation, exported_simulation
from simstudy.workflow.derive import derived_columns, derived_from
from simstudy.workflow.output_check import OutputCheck
from simstudy.workflow.rehearsal import FirstRows
from simstudy.workflow.rounds import Rounds


@contextmanager
def running(
    code: StudyCode,
    launcher: Launcher,
    options: RunOptions,
    listener: Listener,
    can_report: Callable[[], bool],
) -> Iterator[tuple[str, Workers]]:
    """Complete the study's rows, and keep its folder locked while the caller uses them.

    Yields a message about what fell short, such as a missed target MCSE, or else "", and
    the workers. Once `can_report` is true, the report is tried on the first rows.
    """
    config, out, notify = code.config.document.path, options.out, listener.notify
    with started(code, launcher, notify, options.workers, options.cluster) as (graph, workers):
        if options.part:
            parts.refuse_rounds(graph.study)
        # Windows can clear the folder's set-up values only once no worker has them mapped.
        with opened(out, config, notify, options.part) as folder, closing(workers.first):
            run = Run(graph, workers, folder, options, listener)
            rounds = Rounds(graph.study, lambda: _rows_so_far(graph, run, workers, folder))
            first_rows = FirstRows(graph, workers, notify, can_report)
            shortcoming = run.execute(rounds, partial(OutputCheck, first_rows=first_rows))
            if not options.part:
                derived_from(graph, out, workers.run_apart).write(out, out / REPLICATES, notify)
                keep_derived(out)
            yield shortcoming, workers


def _rows_so_far(graph: Graph, run: Run, workers: Workers, folder: Folder) -> Simulation:
    """Return the rows that decide the next round, with derived columns for a target MCSE."""
    if not graph.study.derive or graph.study.solve:
        return run.store.simulation()
    record = run.store.export_so_far(file := folder.scratch / REPLICATES)
    return exported_simulation(file, record, derived_columns(graph, file, workers.run_apart))[1]
