"""This module computes everything that a report entry asks for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from simstudy.analysis.averaging import AveragedLevels, averaged
from simstudy.analysis.best import with_best_marked
from simstudy.analysis.estimands import Mismatch
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.analysis.own_measures import StoredMeasures, own_values
from simstudy.analysis.ratios import ratios
from simstudy.analysis.view import View, view_of
from simstudy.core.design import Design, level_text, without
from simstudy.core.errors import InputError
from simstudy.stats.measures import MEASURES, RATIO
from simstudy.store.simulation import Simulation

EntryT = TypeVar("EntryT", bound=Estimator, covariant=True)
_Given = TypeVar("_Given", bound=Estimator)


@dataclass(frozen=True)
class Estimates(Generic[EntryT]):
    """This holds all the estimates of one entry, with the rows and the design behind them."""

    entry: EntryT
    view: View  # the rows behind them
    design: Design  # their conditions, which are the view's unless a factor is averaged over
    methods: list[str]
    values: dict[str, list[Measured]]  # by measure
    averaged_levels: AveragedLevels | None = None
    wild: tuple[Measured, ...] = ()  # the cells in which a few wild rows dominate a measure

    def __iter__(self) -> Iterator[Measured]:
        return (measured for values in self.values.values() for measured in values)


def entry_view(entry: Estimator, simulation: Simulation) -> View:
    """Make the entry's view of the rows, and report a mismatch as the user's mistake."""
    try:
        return view_of(entry, simulation)
    except Mismatch as mismatch:
        raise InputError(f'the entry "{entry.name}": {mismatch}') from None


def estimates_of(
    entry: _Given, simulation: Simulation, stored: StoredMeasures
) -> Estimates[_Given]:
    """Compute an entry's measures, and then apply `average_over`, `relative_to` and `best`."""
    view = entry_view(entry, simulation)
    design: Design = view
    shown, reference = entry.methods_in(view.shown), entry.relative_to
    averaged_levels = None
    reference_method = [level_text(reference["method"])] if "method" in reference else []
    methods = entry.methods_in([*view.shown, *reference_method])
    with np.errstate(all="ignore"), view.cells.reading():
        found = [*entry.measure(view, methods), *own_values(entry, view, methods, stored)]
        # The view has more than `where` asks for if it has the null condition or the reference.
        found = [
            _marked(cell, entry, view)
            for cell in found
            if entry.keeps(without(cell.levels, *reference))
        ]
        wild = tuple(
            cell
            for cell in found
            if cell.wild and cell.method in shown and entry.keeps(cell.levels)
        )
        if entry.average_over:
            design, found, averaged_levels = averaged(entry, view, found)
        values: dict[str, list[Measured]] = {measure: [] for measure in entry.computed}
        for measured in found:
            values[measured.measure].append(measured)
        values |= {
            name: list(ratios(values[name.removesuffix(RATIO)], reference))
            for name in entry.ratios
            if name in entry.reported
        }
        values = {
            name: [
                cell for cell in values[name] if cell.method in shown and entry.keeps(cell.levels)
            ]
            for name in entry.reported
        }
        values |= {
            name: with_best_marked(entry, view, values[name], aim)
            for name in entry.best
            if name in values and (aim := entry.aim_of(name)) is not None
        }
    return Estimates(entry, view, design, shown, values, averaged_levels, wild)


def _marked(measured: Measured, entry: Estimator, view: View) -> Measured:
    """Set `marked` and `applies` on an estimate, from what became of the rows behind it."""
    needs = MEASURES[measured.measure].needs if measured.measure in entry.built_in else ()
    labels = [measured.method]
    if "baseline" in needs:
        labels.append(str(entry.compared_with))
    numbers = [measured.condition]
    if len(measured.levels) < len(view.factors):
        numbers = view.spanned(measured.levels)
    keys = [(n, label) for n in numbers for label in labels if (n, label) in view.cells]
    counts = [view.cells.counts(key) for key in keys]
    used, behind = min(cell.used for cell in counts), measured.estimate.replicates
    if behind:
        applies = True
    elif "nonzero truth" in needs and used:  # the truth is 0
        applies = False
    else:
        applies = any(entry.has_needs(measured.measure, view.cells.given(key)) for key in keys)
    marked = any(cell.has_trouble for cell in counts) or (applies and behind < used)
    return measured if applies and not marked else replace(measured, marked=marked, applies=applies)
