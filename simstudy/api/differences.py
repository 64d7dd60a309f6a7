"""Compare the stored results of two runs."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from simstudy.analysis.changes import Changes, changes_between
from simstudy.analysis.kinds import entries_for
from simstudy.api.locating import Location, folder_of, is_config, read_study
from simstudy.api.opening import results_in
from simstudy.api.results import Results
from simstudy.core.design import OUTPUT, SUMMARY_LEAD
from simstudy.core.errors import InputError, counted
from simstudy.core.listener import Listener
from simstudy.graph.code import find_code
from simstudy.report.kinds import KINDS
from simstudy.store.derived import Derived
from simstudy.store.folder import REPLICATES
from simstudy.store.history import restore, revisions
from simstudy.store.log import Log
from simstudy.store.record import RECORD

if TYPE_CHECKING:
    import pandas as pd


def diff(
    old: Location, new: Location | None = None, *, listener: Listener | None = None
) -> "pd.DataFrame":
    """Compare every estimate of two runs, by the newer one's entries. No user code runs.

    Parameters
    ----------
    old, new
        A results folder, or a config, which stands for results/NAME. "@N" after either picks that
        run of `simstudy log`. If `new` is a config, its `report` counts as it is now. Without
        `new`, the last run is compared with the one before, or with run N.
    listener
        Hears what could not be compared, and why. Default: it goes to stderr.

    Returns
    -------
    pandas.DataFrame
        The identifying columns of summary.csv, then `old`, `new`, `difference` and its paired
        `mcse`. A value that only one run has is NaN in the other.

    Examples
    --------
    >>> simstudy.diff("submitted", "results/ttest").query("abs(difference) > 2 * mcse")
    """
    import pandas as pd

    listener = listener or Listener()
    with opened(old, new, listener) as sides:
        changes = compare(*sides, listener).estimates
    factors = list({name: None for change in changes for name in change.place if name != "method"})
    names = pd.DataFrame(
        [
            [
                change.entry.name,
                change.place[OUTPUT] if len(change.entry.subjects) > 1 else change.entry.output,
                change.measure,
                *map(change.place.get, [*factors, "method"]),
            ]
            for change in changes
        ],
        columns=[*SUMMARY_LEAD, *factors, "method"],
    )
    values = pd.DataFrame(
        [(change.old, change.new, change.new - change.old, change.mcse) for change in changes],
        columns=["old", "new", "difference", "mcse"],
        dtype=float,
    )
    clashes = {name: f"{name} (factor)" for name in factors if name in values}
    return names.rename(columns=clashes).join(values)


@contextmanager
def opened(
    old: Location, new: Location | None, listener: Listener
) -> Iterator[tuple[Results, Results]]:
    """Open both sides, each at its last finished run unless `@N` names another."""
    path, number = _split(old)
    if new is None:
        new, runs = path, list(revisions(Log.of(folder := folder_of(path))))
        if number is None and len(runs) < 2:
            raise InputError(
                f"the log of {folder} has {counted(len(runs), 'finished run')}, so there is "
                "nothing to compare. Give a second results folder"
            )
        number = runs[-2] if number is None else number
    with TemporaryDirectory(prefix="simstudy-") as scratch:
        before = _side(path, number, Path(scratch, "old"), None)
        yield before, _side(*_split(new), Path(scratch, "new"), listener)


def _split(given: Location) -> tuple[Path, int | None]:
    """Take `@N` from the end of a path, unless the path exists as it is."""
    found = re.fullmatch(r"(.+)@(\d{1,9})", os.fspath(given))
    path, number = Path(given), None
    if found and not path.exists():
        path, number = Path(found[1]), int(found[2])
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return path, number


def _side(path: Path, number: int | None, scratch: Path, listener: Listener | None) -> Results:
    """Open one side. With a `listener`, a config's entries count as they are now."""
    folder = folder_of(path)
    if number is not None and restore(folder, number, scratch) == scratch:
        return results_in(scratch, None, Derived.read(scratch, None))
    is_finished = (folder / RECORD).exists()
    derived = Derived.read(folder, folder / REPLICATES) if is_finished else None
    if listener and is_config(path):
        return results_in(folder, find_code(read_study(path)), derived, listener.notify)
    return results_in(folder, None, derived)


def compare(old: Results, new: Results, listener: Listener) -> Changes:
    """Compare two opened results, and say what limits the comparison."""
    entries = entries_for(new._entries, new._simulation, KINDS)
    if not new._entries:  # every output then has a mean, also one that has since been dropped
        names = {entry.name for entry in entries}
        entries += [
            entry for entry in entries_for([], old._simulation, KINDS) if entry.name not in names
        ]
    changes = changes_between(old._side, new._side, entries)
    for note in changes.notes:
        listener.notify(note)
    return changes
