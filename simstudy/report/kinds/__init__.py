"""Each kind of report entry has a file here. None imports matplotlib until it draws."""

from collections.abc import Sequence

from simstudy.config.entries import Entry
from simstudy.report.kinds import boxplot, mean, paired, performance, rate, solution
from simstudy.report.kinds.base import Kind
from simstudy.store.simulation import Simulation

KINDS: dict[str, type[Kind]] = {
    "mean": mean.Mean,
    "paired": paired.Paired,
    "boxplot": boxplot.Boxplot,
    "rate": rate.Rate,
    "performance": performance.Performance,
    "solution": solution.Solution,
}


def entries_for(given: Sequence[Entry], simulation: Simulation) -> list[Kind]:
    """Return the entries to report, giving each unnamed one a name that no other has.

    With none given, every output gets a mean.
    """
    entries = [entry for entry in given if isinstance(entry, Kind)]
    entries = entries or [mean.Mean(kind="mean", of=name) for name in simulation.subjects]
    taken, named = {entry.name for entry in entries}, []
    for entry in entries:
        name, number = entry.name or entry.default_name, 1
        while not entry.name and name in taken:
            number += 1
            name = f"{entry.default_name}-{number}"
        named.append(entry.model_copy(update={"name": name}))
        taken.add(name)
    return named
