"""Summarise a table of results that another program wrote."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.api.locating import Location
from simstudy.api.results import Results
from simstudy.config.entry_checks import problems_of
from simstudy.config.validation import checked_entry
from simstudy.core.errors import InputError, option
from simstudy.core.listener import Listener
from simstudy.readers.frames import read_frame
from simstudy.readers.outside_results import Columns, simulation_of
from simstudy.readers.read import read_table
from simstudy.readers.selection import selected
from simstudy.report import about
from simstudy.report.kinds import KINDS
from simstudy.report.pictures import Pictures
from simstudy.store.simulation import Simulation, refuse_study_folder

if TYPE_CHECKING:
    import pandas as pd

Names = str | Sequence[str]


def summarise(
    table: "Location | Sequence[Location] | pd.DataFrame",
    *,
    estimate: Names = (),
    se: Names = (),
    truth: float | str | Mapping[str, float | str] | None = None,
    df: float | str | Sequence[float | str] = (),
    lower: Names = (),
    upper: Names = (),
    p: Names = (),
    converged: Names = (),
    method: Names = (),
    by: Names = (),
    estimand: str | None = None,
    replicate: str | None = None,
    where: Mapping[str, Any] | None = None,
    ignore: Names = (),
    baseline: str | None = None,
    common: bool = False,
    null_at: Mapping[str, Any] | None = None,
    level: float | None = None,
    mcse: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    na: float | str | Sequence[float | str] = (),
    out: Location | None = None,
    listener: Listener | None = None,
) -> Results:
    """Measure an estimator's performance from results that another tool made.

    Parameters
    ----------
    table
        A DataFrame, a file or a list of files, with a row for each condition, method and replicate.
    estimate, se, lower, upper, p, converged
        Columns: the estimates, their standard errors, confidence limits, p-values, and whether the
        fit converged. For a wide table, lists with a column for each method. `p` may stand alone.
    truth, df
        The true value and the degrees of freedom, each a number or a column. `truth` may be a
        mapping by estimand.
    method, replicate
        Columns. Default: those called "method", and "replicate" or "rep". `method` may be a list.
    by, estimand
        The columns that are factors, and the one that says what a row estimates.
    where
        For each of its columns, the level or the list of levels to keep.
    ignore
        Columns that look like factors, but whose levels are to be pooled.
    baseline, common, null_at, level, mcse
        As in a `performance` entry.
    decimal, sheet, header, na
        How to read a file: "point" or "comma", a workbook's sheet or an .RData file's data frame,
        the line that names the columns, and codes for a gap.
    out
        A folder for the report. Default: none is written.
    listener
        Hears what was read. Default: it goes to stderr.

    Returns
    -------
    Results
        With one `performance` entry, whose measures are in `summary`.

    Examples
    --------
    >>> frame = pd.DataFrame({"b": [0.1, -0.3, 0.4, 0.2], "se": [0.3, 0.2, 0.3, 0.2]})
    >>> simstudy.summarise(frame, estimate="b", se="se", truth=0).summary
    """
    listener = listener or Listener()
    if out is not None:
        refuse_study_folder(Path(out))
    is_frame, codes = hasattr(table, "columns"), list(map(str, _listed(na)))
    if not is_frame and not _listed(table):
        raise InputError("there is no table to summarise")
    paths = [] if is_frame else list(map(Path, _listed(table)))
    tables = [read_table(path, decimal, sheet=sheet, header=header, na=codes) for path in paths]
    methods, factors, ignored = map(_listed, (method, by, ignore))
    labels = [*(methods or ["method"]), *factors, *ignored, *_listed(estimand)]
    tables = tables or [replace(read_frame(table), decimal=decimal, na=codes)]
    source = selected(tables, where or {}, labels)
    truths = truth if isinstance(truth, Mapping) else {}
    outputs = _given(estimate=estimate, se=se, truth=truth, df=df, lower=lower, upper=upper, p=p)
    outputs |= _given(converged=converged)
    lists = {
        key: _listed(given) for key, given in outputs.items() if not isinstance(given, Mapping)
    }
    columns = Columns(
        lists,
        truths,
        methods,
        factors,
        estimand,
        replicate,
        ignored,
        baseline,
        common,
        null_at or {},
    )
    simulation, named = simulation_of(source, columns)
    for note in source.notes:
        listener.notify(note)
    settings = _given(level=level, mcse=mcse)
    options = outputs | _given(method=method, by=factors, estimand=estimand, replicate=replicate)
    options |= _given(where=where, ignore=ignored, baseline=baseline, common=common or None)
    options |= _given(null_at=null_at) | settings
    options |= _given(decimal=decimal, sheet=sheet, header=header, na=codes)
    files = list(map(str, paths)) if len(paths) > 1 else str(paths[0]) if paths else None
    command = listener.command("summarise", files, options)
    results = _results_of(simulation, named | settings, paths, command)
    if out is not None:
        results.write(out, listener=listener)
    return results


def _results_of(
    simulation: Simulation, keys: Mapping[str, Any], paths: list[Path], command: str
) -> Results:
    """Make the table's results, with one `performance` entry of these keys."""
    entry = checked_entry({"kind": "performance", **keys}, KINDS)
    if problems := [
        problem.message
        for problem in problems_of(entry, simulation)
        if problem.place[:1] == ("null_at",)
    ]:
        raise InputError(*problems)
    if entry.conditions_needed and "adjusted_power" not in entry.offered:
        raise InputError(f"{option('null_at')} is for a test, so it needs {option('p')}")
    return Results(
        simulation, about.OutsideTable(paths, command), [entry], {}, {}, None, Pictures()
    )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if _listed(value)}


def _listed(given: Any) -> list[Any]:
    """Turn an argument that takes one value or several into a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
