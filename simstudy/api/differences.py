"""Compare the stored results of two runs."""

from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.analysis.changes import Changes, changes_between
from simstudy.analysis.kinds import entries_for
from simstudy.api.calls import RESULTS, Location, is_config, load
from simstudy.api.results import Results
from simstudy.core.design import OUTPUT, SUMMARY_LEAD
from simstudy.core.errors import InputError
from simstudy.core.listener import Listener
from simstudy.report.kinds import KINDS

if TYPE_CHECKING:
    import pandas as pd


def diff(old: Location, new: Location, *, listener: Listener | None = None) -> "pd.DataFrame":
    """Compare every estimate of two runs, by the newer one's entries. No user code runs.

    The result has the identifying columns of summary.csv, then `old`, `new`, `difference` and its
    paired `mcse`. A value that only one run has is NaN in the other.

    Parameters
    ----------
    old, new
        A results folder, or a config, which stands for results/NAME. If `new` is a config, its
        `report` counts as it is now.
    listener
        Hears what could not be compared, and why. Default: it goes to stderr.

    Examples
    --------
    >>> simstudy.diff("submitted", "results/ttest").query("abs(difference) > 2 * mcse")
    """
    import pandas as pd

    listener = listener or Listener()
    changes = compare(*opened(old, new, listener), listener).estimates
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


def opened(old: Location, new: Location, listener: Listener) -> tuple[Results, Results]:
    """Open both sides. An old config only names its folder, since its entries play no part."""
    if is_config(Path(old)):
        if not Path(old).is_file():
            raise InputError(f"{old} does not exist")
        old = RESULTS / Path(old).stem
    return load(old, listener=listener), load(new, listener=listener)


def compare(old: Results, new: Results, listener: Listener) -> Changes:
    """Compare two opened results, and say what limits the comparison."""
    entries = entries_for(new._entries, new._simulation, KINDS)
    if not new._entries:  # every output then has a mean, also one that has since been dropped
        names = {entry.name for entry in entries}
        entries += [one for one in entries_for([], old._simulation, KINDS) if one.name not in names]
    changes = changes_between(old._side, new._side, entries)
    for note in changes.notes:
        listener.notify(note)
    return changes
