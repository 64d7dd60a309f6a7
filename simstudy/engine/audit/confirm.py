"""Find out what a difference means, by recomputing until luck is ruled out.

Two new processes go through the same rows in the same order, each several times. Unseeded draws
differ within a process and between the two. Draws made on import differ only between them. State
that one call leaves for the next differs only within them, and alike in both. If all agree, it is
the stored rows that are odd.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum
from time import monotonic

import numpy as np

from simstudy.engine.audit import sample
from simstudy.engine.audit.sample import Known
from simstudy.engine.tasks import Outcome, Task
from simstudy.store.rows import SKETCH

# Runs tasks in order in a new process, within a budget in seconds, and gives each one's outcomes.
Recompute = Callable[[Sequence[Task], float], list[list[Outcome]]]

_CERTAIN = math.log(1e5)  # the odds against luck that an accusation needs
_ROUNDS = ((8, 2), (32, 4), (128, 16), (512, 64), (512, 512))  # rows, and repeats of the odd ones
_MOST_SUSPECTS = 16
_TICK = 1.1  # seconds, in which even a coarse clock moves on


class Cause(Enum):
    unseeded = "differs from call to call"
    drawn_on_import = "differs from process to process"
    order = "depends on the calls before it"
    stored_differ = "repeats, but is not what was stored"
    rounding = "differs as another processor's rounding may"
    unknown = "differed too seldom to tell why"


def causes(
    known: Known,
    names: list[str],
    leads: list[int],
    before: Sequence[Task],
    lenient: bool,
    recompute: Recompute,
    budget: float,
) -> dict[str, Cause]:
    """Why each of `names` differed in the `leads`, which came up in the tasks `before`.

    The data are always looked at too, since the rows that differed may have no sketch.
    """
    suspected, names = names, list(dict.fromkeys([*names, SKETCH]))
    evidence, deadline = _Evidence(known, names, lenient), monotonic() + budget
    suspects = leads[:_MOST_SUSPECTS]
    for width, repeats in _ROUNDS:
        replicates = list(dict.fromkeys([*suspects, *known.pick(width)]))
        plan = [replicates] * 2 + [suspects] * (repeats - 2)
        evidence.add(
            replicates,
            *(_passes(known, before, plan, replicates, names, recompute) for _ in range(2)),
        )
        suspects = list(dict.fromkeys([*suspects, *evidence.odd_replicates()]))[:_MOST_SUSPECTS]
        if evidence.is_settled(suspected) or monotonic() > deadline:
            break
    if evidence.accuses():  # unless it is a clock, which quick repeats would not have shown
        replicates = suspects[:4]
        passes = _passes(known, [], [replicates] * 2, replicates, names, recompute, pause=_TICK)
        evidence.add_after_pause(passes)
    return evidence.causes()


def _passes(
    known: Known,
    before: Sequence[Task],
    plan: list[list[int]],
    replicates: list[int],
    names: list[str],
    recompute: Recompute,
    pause: float = 0,
) -> np.ma.MaskedArray:
    """One process's values by pass, replicate and name. The tasks `before` are the first pass."""
    passes = [list(before), *(sample.tasks_for(known.cell, own) for own in plan)]
    passes[-1][0] = replace(passes[-1][0], pause=pause)
    outcomes = iter(recompute([task for tasks in passes for task in tasks], math.inf))
    tables = []
    for tasks in passes:
        done = [(task, next(outcomes)) for task in tasks]
        own = [one for task, found in done if task.methods[0] is known.cell.method for one in found]
        values, comparable = sample.table(sample.rows_of(own), replicates, names)
        tables.append(np.ma.masked_array(values, ~comparable))
    return np.ma.stack(tables)


def _moves(passes: np.ma.MaskedArray) -> np.ndarray:
    """Whether there is any difference at all along the first axis."""
    return np.ma.filled(passes.max(axis=0) > passes.min(axis=0), False)


class _Evidence:
    """For each name, the log odds against luck for each cause."""

    def __init__(self, known: Known, names: list[str], lenient: bool) -> None:
        self._known, self._names, self._lenient = known, names, lenient
        self._slack = sample.slack(known, names, lenient=False)
        self._room = sample.slack(known, names, lenient)
        self._odds = {cause: np.zeros(len(names)) for cause in (Cause.drawn_on_import, Cause.order)}
        self._within, self._between = np.zeros((2, len(names)), bool)
        # By replicate: for each name, the recomputations that all differed from the stored value.
        self._against: dict[int, np.ndarray] = {}
        self._compared: dict[int, np.ndarray] = {}
        self._odd: list[int] = []

    def add(
        self, replicates: list[int], first: np.ma.MaskedArray, second: np.ma.MaskedArray
    ) -> None:
        count = first.count(axis=0)
        within = self._varies(first) | self._varies(second)
        both = ~np.ma.getmaskarray(first) & ~np.ma.getmaskarray(second)
        between = (sample.differ(first.data, second.data, self._slack) & both).any(axis=0)
        # Times that are large, as since 1970, move by less than any allowance for rounding.
        jitters = _moves(np.ma.stack([first, second])).any(axis=(0, 1)) & _moves(first).any(axis=0)
        self._within |= within.any(axis=0) | jitters
        self._between |= between.any(axis=0) | jitters
        # If the values were exchangeable, each pattern would have at most one chance in `count`.
        odds = np.log(np.maximum(count, 1))
        self._odds[Cause.order] += (odds * (within & ~between)).sum(axis=0)
        self._odds[Cause.drawn_on_import] += (odds * (between & ~within)).sum(axis=0)

        stored, comparable = sample.table(self._known.stored(replicates), replicates, self._names)
        apart = sample.differ(first.data, stored, self._room) & ~np.ma.getmaskarray(first)
        against = apart.any(axis=0) & comparable
        for row, replicate in enumerate(replicates):
            self._compared[replicate] = comparable[row] & (count[row] > 0)
            self._against[replicate] = (
                self._against.get(replicate, 0) + 2 * count[row] * against[row]
            )
        self._odd = [
            replicates[row] for row in np.flatnonzero((against | within | between).any(axis=1))
        ]

    def add_after_pause(self, passes: np.ma.MaskedArray) -> None:
        ticks = _moves(passes).any(axis=0) & ~self._within
        self._within |= ticks
        self._between |= ticks

    def odd_replicates(self) -> list[int]:
        return self._odd

    def is_settled(self, suspected: list[str]) -> bool:
        found = self.causes(final=False)
        return Cause.unknown not in map(found.get, suspected) or self.accuses(final=False)

    def accuses(self, final: bool = True) -> bool:
        guilty = (Cause.drawn_on_import, Cause.order, Cause.stored_differ)
        return any(cause in guilty for cause in self.causes(final).values())

    def causes(self, final: bool = True) -> dict[str, Cause]:
        return {name: self._cause(column, final) for column, name in enumerate(self._names)}

    def _cause(self, column: int, final: bool) -> Cause:
        if self._within[column] and self._between[column]:
            return Cause.unseeded
        if self._within[column] or self._between[column]:
            cause = Cause.order if self._within[column] else Cause.drawn_on_import
            return cause if self._odds[cause][column] >= _CERTAIN else Cause.unknown
        against = np.array([counts[column] for counts in self._against.values()])
        compared = sum(bool(known[column]) for known in self._compared.values())
        differing = int(np.count_nonzero(against))
        if self._lenient and self._names[column] != SKETCH and 2 * differing <= compared:
            return Cause.rounding
        # A few slow rows may never reach the odds, but then every one of them differs.
        if np.log1p(against).sum() >= _CERTAIN or (final and 0 < differing == compared):
            return Cause.stored_differ
        return Cause.unknown

    def _varies(self, passes: np.ma.MaskedArray) -> np.ndarray:
        present = ~np.ma.getmaskarray(passes)
        reference = np.take_along_axis(passes.data, present.argmax(axis=0)[None], axis=0)
        return (sample.differ(passes.data, reference, self._slack) & present).any(axis=0)
