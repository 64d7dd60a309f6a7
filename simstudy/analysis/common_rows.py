"""Compute an estimate again, on only the replicates in which several methods all have a value."""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce

import numpy as np

from simstudy.analysis.averaging import average_of
from simstudy.analysis.estimator import Estimator, Measured
from simstudy.analysis.ratios import ratio_of
from simstudy.analysis.view import View
from simstudy.stats.estimate import undefined
from simstudy.store.simulation import Simulation


def on_common_rows(
    entry: Estimator, view: View, value: Measured, methods: Collection[str]
) -> Measured:
    """Give an estimate on the rows that the methods have in common, or itself if it uses no other.

    A user's own measure has no value there, since a report runs none of the user's code.
    """
    if value.parts:
        parts = [on_common_rows(entry, view, part, methods) for part in value.parts]
        if all(new is old for new, old in zip(parts, value.parts, strict=True)):
            return value
        return ratio_of(*parts) if value.is_ratio else average_of(parts, view)

    numbers = view.spanned(value.levels)
    if value.measure == "adjusted_power":
        numbers += view.spanned(value.levels | entry.conditions_needed)
    numbers = [number for number in numbers if (number, value.method) in view.cells]
    fewer = {}  # by condition, where the method has more replicates than those in common
    for number in numbers:
        keys = [(number, label) for label in {value.method, *methods}]
        keys = [key for key in keys if key in view.cells]
        if not view.cells.are_alike(keys):
            used = {key[1]: entry.replicates_used(value.measure, view, key) for key in keys}
            common = reduce(np.intersect1d, used.values())
            if common.size < used[value.method].size:
                fewer[number] = common
    if not fewer:
        return value
    if value.measure not in entry.built_in:
        return replace(value, estimate=undefined(min(map(len, fewer.values()))))

    cells = {}
    for number in numbers:
        for key in {(number, value.method), (number, entry.compared_with or value.method)}:
            if key in view.cells:
                rows = view.cells[key]
                is_cut = number in fewer
                cells[key] = rows[np.isin(rows.replicate, fewer[number])] if is_cut else rows
    part = Simulation(
        view.factors, view.conditions, view.methods, {}, cells, {}, data_of=view.data_of
    )
    only_this = entry.model_copy(update={"measures": [value.measure]})
    return next(iter(only_this.measure(part, [value.method])))


def share_used(entry: Estimator, view: View, value: Measured) -> float:
    """Give the share of its rows that an estimate rests on, in the cell where that is least."""
    if value.parts:
        return min(share_used(entry, view, part) for part in value.parts)
    keys = [(number, value.method) for number in view.spanned(value.levels)]
    counts = [view.cells.counts(key) for key in keys if key in view.cells]
    if entry.spans:  # the levels that a search tried have unequal numbers of rows
        return sum(cell.used for cell in counts) / sum(cell.rows for cell in counts)
    return value.estimate.replicates / min(cell.rows for cell in counts)
