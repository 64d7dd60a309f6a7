"""`average_over`: the plain mean of cells' values over the levels of some factors."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simstudy.analysis.estimator import Estimator, Measured
from simstudy.analysis.layout import Key
from simstudy.analysis.own_measures import Batches
from simstudy.analysis.view import View
from simstudy.design import Design, describe, level_text, without
from simstudy.errors import listing
from simstudy.stats.bootstrap import batch_count, mcse_of_average
from simstudy.stats.estimate import estimate
from simstudy.store.lazy import LazyCells
from simstudy.store.rows import Rows
from simstudy.store.simulation import Simulation


class AveragedLevels(NamedTuple):
    levels: dict[str, list[str]]  # by factor
    is_uneven: bool  # some averages are over other levels than others

    def words(self, label: Callable[[str], str]) -> str:
        parts = (
            f"{label(name)} = {listing([*map(label, own)], most=12)}"
            for name, own in self.levels.items()
        )
        return "; ".join(parts) + ", as far as a row has them for every method" * self.is_uneven


def batches_of(view: View) -> int:
    return batch_count(min((view.cells.counts(key).rows for key in view.cells), default=0))


def averaged(
    entry: Estimator, view: View, methods: list[str], values: list[Measured], batches: Batches
) -> tuple[Design, list[Measured], AveragedLevels]:
    """The remaining conditions, the averages, and the levels that they are over."""
    over = [name for name in entry.average_over if name in view.factors]
    design = view.without(*over)
    numbers = {describe(levels): number for number, levels in enumerate(design.conditions)}
    groups: dict[tuple[str, str], dict[str, dict[str, Measured]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for one in values:
        if one.measure != "p_value":
            level = describe({name: one.levels.get(name) for name in over})
            groups[one.measure, describe(without(one.levels, *over))][one.method][level] = one

    members = []
    for by_method in groups.values():
        shared = set.intersection(*map(set, by_method.values()))
        members += [
            [one for level, one in own.items() if level in shared]
            for own in by_method.values()
            if shared
        ]
    data_of = view.data_of or [0] * len(view.conditions)
    if any(len({data_of[one.condition] for one in own}) < len(own) for own in members):
        batches = batches | _built_in_batches(entry, view, methods)

    averages = []
    for own in members:
        first, found = own[0], [one.estimate for one in own]
        rows = [batches.get((one.measure, one.condition, one.method)) for one in own]
        mcse = mcse_of_average(
            np.array([one.mcse for one in found]),
            [data_of[one.condition] for one in own],
            np.array(rows) if all(rows) and len(rows) > 1 else None,
        )
        mean = estimate(
            np.mean([one.value for one in found]).item(), mcse, min(one.replicates for one in found)
        )
        number = numbers[describe(without(view.conditions[first.condition], *over))]
        marked, applies = any(one.marked for one in own), all(one.applies for one in own)
        averages.append(
            Measured(
                first.measure,
                number,
                without(first.levels, *over),
                first.method,
                mean,
                marked,
                applies,
                averaged=len(own),
                of_shares=all(one.is_share for one in own),
            )
        )
    return design, averages, _levels_used(over, members)


class _Batch(LazyCells):
    """Every `count`th replicate of the cells `keys`, read when it is asked for."""

    def __init__(self, view: View, keys: list[Key], batch: int, count: int) -> None:
        self._cells, self._present = view.cells, dict.fromkeys(keys)
        self._batch, self._count = batch, count

    def __getitem__(self, key: Key) -> Rows:
        rows = self._cells[key]
        return rows[rows.replicate % self._count == self._batch]

    def _keys(self) -> Collection[Key]:
        return self._present


def _built_in_batches(entry: Estimator, view: View, methods: list[str]) -> Batches:
    count = batches_of(view)
    found: Batches = defaultdict(lambda: [math.nan] * count)
    whole = Simulation(view.factors, view.conditions, view.methods, view.outputs, {}, {})
    sizes = {
        key: np.bincount(rows.replicate % count, minlength=count)
        for key, rows in view.cells.items()
    }
    for batch in range(count):
        part = _Batch(view, [key for key, own in sizes.items() if own[batch]], batch, count)
        for one in entry.measure(replace(whole, cells=part), methods):
            found[one.measure, one.condition, one.method][batch] = one.estimate.value
    return dict(found)


def _levels_used(over: list[str], members: list[list[Measured]]) -> AveragedLevels:
    used = {
        name: list(
            {
                level_text(one.levels[name]): None
                for own in members
                for one in own
                if name in one.levels
            }
        )
        for name in over
    }
    sets = {
        frozenset(describe({name: one.levels.get(name) for name in over}) for one in own)
        for own in members
    }
    return AveragedLevels(used, len(sets) > 1)
