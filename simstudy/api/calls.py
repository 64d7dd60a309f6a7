"""What scripts, notebooks and the command line call to work on a study.

Slow imports wait inside the functions, so that a run can start its workers' own first.
"""

import gc
from collections.abc import Mapping
from contextlib import closing
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.api.locating import (
    Location,
    code_of,
    folder_of,
    is_config,
    read_study,
    results_folder,
    started_launcher,
)
from simstudy.core.errors import InputError, RunError, option
from simstudy.core.listener import Listener
from simstudy.pool.launcher import new_launcher

if TYPE_CHECKING:
    from distributed import Client

    from simstudy.api.replicate import Replicate
    from simstudy.api.results import Results
    from simstudy.api.verifying import Verification
    from simstudy.report.content import Table


def run(
    config: Location | Mapping[str, Any],
    *,
    out: Location | None = None,
    workers: int | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    fresh: bool = False,
    keep: bool = False,
    retry_failed: bool = False,
    report: bool = True,
    strict: bool = False,
    csv: bool = False,
    docx: bool = False,
    shard: str | tuple[int, int] | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    listener: Listener | None = None,
) -> "Results":
    """Compute a study's missing rows, store them, and write its report.

    Parameters
    ----------
    config
        A YAML file, or its content as a mapping, in which a step may be a function.
    out
        The results folder. Default: results/NAME, after the file or else the data function.
    workers
        Processes on this machine. Default: the usable cores.
    replicates, seed
        Override the config.
    fresh
        Compute all rows again. The stored ones are set aside, for `keep` to bring back.
    keep
        Keep rows that are stale only by code, files or versions, if a sample is the same again.
    retry_failed
        Compute the failed rows again, on the same streams.
    report
        False stores the rows and writes no report.
    strict
        Raise unless the verdict is "agrees" and every claim holds.
    csv, docx
        Also write replicates.csv, and report.docx.
    shard
        "K/N" or (K, N): compute only the Kth of N parts of the rows, as one job of an array, and
        write no report. A later run without it collects the parts.
    scheduler, client
        Run on a Dask cluster, given by its address or by a client, which is left open.
    listener
        Hears messages and progress. Default: they go to stderr.

    Returns
    -------
    Results
        The rows, and what is estimated from them.

    Raises
    ------
    InputError
        The config, its code or an argument is wrong.
    RunError
        The run could not be finished, a method always failed, or `strict` is not met. Finished
        rows are stored, as they are after a KeyboardInterrupt.

    Examples
    --------
    >>> def sample(rng, n):
    ...     return rng.normal(size=n)
    >>> def mean(data):
    ...     return {"estimate": data.mean()}
    >>> study = {"seed": 1, "replicates": 500, "factors": {"n": [10, 40]}}
    >>> results = simstudy.run(study | {"data": sample, "methods": {"Mean": mean}})
    >>> results.summary[["n", "value", "mcse"]]
    """
    listener = listener or Listener()
    _check_run_arguments(workers, report, strict, docx, scheduler, client)
    if fresh and keep:
        raise InputError(f"give {option('fresh')} or {option('keep')}, and not both")
    if shard is not None and (fresh or strict or csv or docx):
        flags = {"fresh": fresh, "strict": strict, "csv": csv, "docx": docx}
        name = option(next(name for name, is_given in flags.items() if is_given))
        raise InputError(
            f"{name} is for the whole study. Give it to a run without {option('shard')}"
        )
    report = report and shard is None
    with closing(started_launcher(config)) as launcher:
        code = code_of(config, launcher, seed=seed, replicates=replicates)

        from concurrent.futures import ThreadPoolExecutor

        from simstudy.api.opening import results_in
        from simstudy.api.results import prepare_to_report
        from simstudy.report.pictures import Pictures
        from simstudy.runner.run import RunOptions
        from simstudy.store.derived import Derived
        from simstudy.store.folder import REPLICATES
        from simstudy.store.jobs import Part
        from simstudy.workflow.running import running

        folder = results_folder(out, code.config.name)
        part = None if shard is None else Part.of(shard)
        options = RunOptions(folder, workers, fresh, keep, retry_failed, part, scheduler or client)
        had_report = (folder / "report.html").exists()
        with ThreadPoolExecutor(1) as beside:  # this process mostly waits for its workers
            prepared = beside.submit(prepare_to_report) if report else None
            earlier = Pictures()  # a run whose rows are new removes the report that has them
            if report:
                earlier.read(folder)
            can_report = prepared.done if prepared else lambda: False
            with running(code, launcher, options, listener, can_report) as (broken, workers_of_run):
                if prepared:
                    prepared.result()
                # Jobs may still be adding rows, which this run has not seen.
                derived = None if part else Derived.read(folder, folder / REPLICATES)
                results = results_in(part.folder_in(folder) if part else folder, None, derived)
                results._pictures.known |= earlier.known
                undrawn = results._draw_own(code, workers_of_run.first) if report else []
                if not part:
                    results.write(folder, report=report, csv=csv, docx=docx, listener=listener)
    if had_report and not (folder / "report.html").exists():
        listener.notify(
            "The report of the earlier rows was removed, with its tables, figures and numbers. "
            "`simstudy report` writes them for these rows."
        )
    if broken or undrawn:
        raise RunError(
            *filter(None, [broken]), *(f"the rows are stored, but {reason}" for reason in undrawn)
        )
    if report:
        results.check_verdict(strict)
    return results


def load(
    path: Location, *, out: Location | None = None, listener: Listener | None = None
) -> "Results":
    """Open stored results, also of a run that is under way or was killed. No user code runs.

    Parameters
    ----------
    path
        A results folder, its run.json, or a config, whose `report` and `labels` then count as they
        are now.
    out
        For a config: its results folder. Default: results/NAME.
    listener
        Hears if the config's seed, design, arguments, code or data are no longer those of the
        rows. Default: it goes to stderr.

    Returns
    -------
    Results
        The stored rows, and what is estimated from them.

    Examples
    --------
    >>> simstudy.load("results/ttest").replicates.groupby("method").rejected.mean()
    """
    from simstudy.api.opening import results_in

    folder = folder_of(Path(path), out)
    if not is_config(Path(path)):
        return results_in(folder)
    from simstudy.graph.code import find_code

    return results_in(folder, find_code(read_study(path)), if_stale=(listener or Listener()).notify)


def replay(
    config: Location | Mapping[str, Any],
    *,
    method: str,
    replicate: int,
    at: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> "Replicate":
    """Compute one row again, and return it with its data and what the method returned.

    Nothing need be stored. If the method raises an exception, so does this, with its traceback.

    Parameters
    ----------
    config
        As for `run`.
    method, replicate
        The method's label, and the replicate, counted from 1.
    at
        The level of each factor that has several.
    seed
        Override the config.

    Returns
    -------
    Replicate
        The row's data, the values of its stages, and the method's result.

    Examples
    --------
    >>> row = simstudy.replay("cox.yaml", method="Cox", replicate=17, at={"n": 50})
    >>> row.data, row.result, row.outputs
    """
    if isinstance(replicate, bool) or not isinstance(replicate, Integral) or replicate < 1:
        raise InputError(f"{option('replicate')} must be a whole number from 1, not {replicate!r}")
    with closing(new_launcher()) as launcher:
        code = code_of(config, launcher, seed=seed)

        from simstudy.api.replaying import Wanted, replay_row
        from simstudy.core.design import level_text

        given = {} if at is None else dict(at)  # it may be part of a DataFrame's row
        levels = {
            name: level_text(level.tolist() if hasattr(level, "tolist") else level)
            for name, level in given.items()
        }
        found = replay_row(code, launcher, Wanted(method, int(replicate), levels))
    assert found  # only a user at a terminal can quit
    return found


def verify(
    config: Location | Mapping[str, Any],
    *,
    out: Location | None = None,
    rows: int | None = None,
    listener: Listener | None = None,
) -> "Verification":
    """Check stored results as a referee would, and change nothing.

    It recomputes a random sample of the rows, and checks that the summary, the tables, the report
    and any derived columns or CSV file follow from all the rows and the config as it is now.

    Parameters
    ----------
    config, out
        As for `run`.
    rows
        How many rows to recompute. Default: a tenth of each method's, up to 300, as far as about a
        minute allows.
    listener
        Hears what was found. Default: it goes to stderr.

    Returns
    -------
    Verification
        Its `rows` count the recomputed rows as "identical", "within rounding" and so on, and its
        `remarks` say what was skipped.

    Raises
    ------
    RunError
        Something differs. Each of its arguments names a cell or a file.

    Examples
    --------
    >>> simstudy.verify("ttest.yaml").rows["identical"]
    """
    listener = listener or Listener()
    if rows is not None and not (isinstance(rows, Integral) and rows >= 1):
        raise InputError(f"{option('rows')} must be a whole number from 1, not {rows!r}")
    with closing(new_launcher()) as launcher:
        from simstudy.api.opening import results_in
        from simstudy.api.published import check_published
        from simstudy.api.verifying import verify_rows
        from simstudy.store.derived import Derived
        from simstudy.store.simulation import read_export

        folder = results_folder(out, read_study(config).name)
        record = read_export(folder, Derived())[0]
        code = code_of(config, launcher, **record.overrides)
        found, derived = verify_rows(code, launcher, folder, record, rows, listener)
    gc.collect()  # the graph's cells are in cycles, and the report needs their memory
    if derived:
        checked = check_published(folder, results_in(folder, code, derived), derived)
        found.differences += checked.differences
        found.remarks += checked.remarks
    listener.notify(str(found))
    if found.differences:
        raise RunError(*found.differences)
    return found


def check(
    config: Location,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    mcse: float | None = None,
    listener: Listener,
) -> "tuple[list[Table], str]":
    """Validate a study and time a pilot. Return tables of the findings, and what is broken."""
    with closing(new_launcher()) as launcher:
        code = code_of(config, launcher, seed=seed, replicates=replicates)

        from simstudy.api.pilot import run_pilot
        from simstudy.report import pilot_tables as shown

        pilot = run_pilot(code, launcher, listener)
    study = code.config.study
    tables = [
        shown.bindings(study, pilot.taken),
        shown.times(study, pilot.simulation, pilot.seconds, pilot.cores, pilot.worth_storing),
    ]
    needed = [shown.replicates_needed(study, pilot.simulation, mcse)] if mcse else []
    return tables + needed, pilot.broken


def _check_run_arguments(
    workers: object, report: bool, strict: bool, docx: bool, scheduler: object, client: object
) -> None:
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= 4096):
        raise InputError(f"{option('workers')} must be from 1 to 4,096, not {workers!r}")
    if strict and not report:
        raise InputError(f"{option('strict')} needs the report's verdict, so it needs a report")
    if docx and not report:
        raise InputError(f"{option('docx')} is a form of the report, so it needs a report")
    if scheduler and client:
        raise InputError(f"give {option('scheduler')} or {option('client')}, and not both")
    if scheduler and not find_spec("distributed"):
        cure = 'install simstudy with its extra "cluster"'
        raise InputError(f"{option('scheduler')} needs Dask: {cure}")
