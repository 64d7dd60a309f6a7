"""Each kind of entry has a file here, with its keys and its estimates.

`report/kinds` adds the wording and the figures.
"""

from collections.abc import Mapping, Sequence
from typing import cast

from simstudy.analysis.estimates import EntryT
from simstudy.analysis.estimator import Estimator
from simstudy.analysis.kinds import boxplot, mean, paired, performance, rate, solution
from simstudy.config.entries import Entry
from simstudy.store.simulation import Simulation

ESTIMATORS: dict[str, type[Estimator]] = {
    "mean": mean.Mean,
    "paired": paired.Paired,
    "boxplot": boxplot.Boxplot,
    "rate": rate.Rate,
    "performance": performance.Performance,
    "solution": solution.Solution,
}


def entries_for(
    given: Sequence[Entry],
    simulation: Simulation,
    kinds: Mapping[str, type[EntryT]],
    is_single: bool = False,
) -> list[EntryT]:
    """Return the entries to report, giving each unnamed one a name that no other has.

    With none given, every output gets a mean. `is_single` says that the study has one data set
    by design, which its rows cannot show.
    """
    entries = cast(list[EntryT], list(given))  # the config was read with those kinds
    if not entries:
        means = ({"kind": "mean", "of": name} for name in simulation.subjects)
        entries = list(map(kinds["mean"].model_validate, means))
    taken, named = {entry.name for entry in entries}, []
    for entry in entries:
        name, number = entry.name or entry.default_name, 1
        while not entry.name and name in taken:
            number += 1
            name = f"{entry.default_name}-{number}"
        named.append(entry.model_copy(update={"name": name}))
        taken.add(name)
    return [entry.for_single_data_set() for entry in named] if is_single else named
