"""`simstudy run`. Its slow imports wait until the workers' own have been set going."""

import importlib
import shlex
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.cli.messages import notify
from simstudy.engine.gather import Gathered, gather
from simstudy.engine.processes import start_server, usable_cores
from simstudy.errors import InputError, listing

if TYPE_CHECKING:
    from simstudy.engine.lane import Lane
    from simstudy.engine.run import Finished, Workers


@dataclass(frozen=True)
class RunOptions:
    config: Path
    out: Path | None
    workers: int | None
    replicates: int | None
    seed: int | None
    fresh: bool
    retry_failed: bool
    no_report: bool
    strict: bool
    csv: bool
    scheduler: str | None


def prepare(config: Path, seed: int | None, replicates: int | None) -> Gathered:
    gathered = gather(config, seed=seed, replicates=replicates)
    start_server({*gathered.imports, "simstudy.cli.main"})  # every worker imports the main script
    return gathered


def words(config: Path, **flags: int | None) -> list[str]:
    """The arguments that decide a run's numbers."""
    given = [(f"--{name}", str(value)) for name, value in flags.items() if value is not None]
    return [str(config), *(word for pair in given for word in pair)]


def run_study(options: RunOptions) -> int:
    if options.strict and options.no_report:
        raise InputError("--strict needs the report's verdict, so it cannot go with --no-report")
    if options.scheduler and not find_spec("distributed"):
        raise InputError('--scheduler needs Dask: install simstudy with its extra "cluster"')
    gathered = prepare(options.config, options.seed, options.replicates)

    from simstudy.cli.progress import progress
    from simstudy.cli.report import export_csv, report_run
    from simstudy.engine import failures
    from simstudy.engine.lane import Lane
    from simstudy.engine.plan import Plan, make_job
    from simstudy.engine.provenance import describe_run
    from simstudy.engine.run import Run
    from simstudy.store.folder import locked
    from simstudy.store.results import read_results

    if not options.no_report:
        importlib.import_module("simstudy.report.build")  # while this core has nothing to do
    out = options.out or Path("results", options.config.stem)
    flags = words(options.config, seed=options.seed, replicates=options.replicates)
    replay = failures.Replay(gathered.study, words(options.config, seed=options.seed))
    with closing(Lane(make_job(gathered))) as lane:
        plan = Plan(gathered, lane.load())
        record = describe_run(plan, shlex.join(["simstudy", "run", *flags]))
        with locked(out, notify) as folder:
            redo = {"fresh": options.fresh, "retry_failed": options.retry_failed}
            run = Run(plan, folder, record, replay, notify, **redo)
            with progress() as show:
                finished = run.execute(lambda: _workers(options, gathered, lane), show)
            for paragraph in failures.summary(finished.tally, replay):
                notify(paragraph)
            status = _status(finished, out)
            if options.csv:
                export_csv(read_results(out)[1], out)
            if options.no_report:
                return status
            return report_run(*read_results(out), out, options.strict) or status


def _workers(options: RunOptions, gathered: Gathered, lane: "Lane") -> "Workers":
    if options.scheduler:
        from simstudy.engine.cluster import ClusterWorkers

        return ClusterWorkers(lane, options.scheduler, gathered.imports, notify)
    from simstudy.engine.local import LocalWorkers

    return LocalWorkers(lane, options.workers or usable_cores())


def _status(finished: "Finished", out: Path) -> int:
    record = finished.record
    if finished.stopped_by:
        notify(
            f"{record.rows_done:,} of {record.rows_planned:,} rows are stored in {out}. "
            "Run again to go on from there."
        )
        raise finished.stopped_by
    notify(f"All {record.rows_done:,} rows are stored in {out}.")
    if broken := finished.tally.always_failed():
        notify(f"error: {listing(broken)} failed on every replicate")
    return 1 if broken else 0
