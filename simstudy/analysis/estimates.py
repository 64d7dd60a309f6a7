"""What each report entry asks for, computed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from simstudy.analysis.averaging import AveragedLevels, averaged
from simstudy.analysis.estimands import Mismatch
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.analysis.own_measures import StoredMeasures, own_values
from simstudy.analysis.view import View, view_of
from simstudy.config.levels import chosen
from simstudy.design import Design, fits, is_among
from simstudy.errors import InputError
from simstudy.stats.measures import MEASURES
from simstudy.store.simulation import Simulation

EntryT = TypeVar("EntryT", bound=Estimator, covariant=True)
_Given = TypeVar("_Given", bound=Estimator)


@dataclass(frozen=True)
class Estimates(Generic[EntryT]):
    entry: EntryT
    view: View  # the rows behind them
    design: Design  # their conditions, which are the view's unless a factor is averaged over
    methods: list[str]
    values: dict[str, list[Measured]]  # by measure
    averaged_levels: AveragedLevels | None = None

    def __iter__(self) -> Iterator[Measured]:
        return (measured for values in self.values.values() for measured in values)


def entry_view(entry: Estimator, simulation: Simulation) -> View:
    try:
        return view_of(entry, simulation)
    except Mismatch as mismatch:
        raise InputError(f'the entry "{entry.name}": {mismatch}') from None


def estimates_of(
    entry: _Given, simulation: Simulation, stored: StoredMeasures
) -> Estimates[_Given]:
    view = entry_view(entry, simulation)
    methods, design, levels = entry.methods_in(view.shown), view, None
    with np.errstate(all="ignore"), view.cells.reading():
        own, batches = own_values(entry, view, methods, stored)
        found = [_marked(one, entry, view) for one in (*entry.measure(view, methods), *own)]
        if needed := [name for name in entry.conditions_needed if name in entry.where]:
            choice = {name: chosen(entry.where[name], view.levels(name)) for name in needed}
            found = [one for one in found if is_among(view.conditions[one.condition], choice)]
        if entry.average_over:
            design, found, levels = averaged(entry, view, methods, found, batches)  # type: ignore[assignment]
    values: dict[str, list[Measured]] = {measure: [] for measure in entry.reported}
    for measured in found:
        values[measured.measure].append(measured)
    return Estimates(entry, view, design, methods, values, levels)


def _marked(measured: Measured, entry: Estimator, view: View) -> Measured:
    numbers, labels = [measured.condition], [measured.method]
    if len(measured.levels) < len(view.factors):
        numbers = [n for n, levels in enumerate(view.conditions) if fits(levels, measured.levels)]
    if measured.measure in MEASURES and "baseline" in MEASURES[measured.measure].needs:
        labels.append(str(entry.compared_with))
    counts = [
        view.cells.counts((n, label))
        for n in numbers
        for label in labels
        if (n, label) in view.cells
    ]
    used, behind = min(one.used for one in counts), measured.estimate.replicates
    marked = any(one.has_trouble for one in counts) or 0 < behind < used
    applies = bool(behind or not used or (len(labels) > 1 and marked))
    return measured if applies and not marked else replace(measured, marked=marked, applies=applies)
