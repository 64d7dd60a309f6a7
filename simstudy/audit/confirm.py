"""Find out what a difference means, by recomputing until luck is ruled out or time runs out.

Two new processes go through the same rows in the same order, each several times. Unseeded draws
differ within a process and between the two. Draws made on import differ only between them. State
that one call leaves for the next differs only within them, and alike in both. If all agree, it is
the stored rows that are odd.
"""

import math
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from simstudy.audit.compare import Compared, differ, summary, table
from simstudy.audit.sample import LAST_BITS, rows_of, tasks_for
from simstudy.core.rows import SKETCH, Status
from simstudy.core.tasks import Errand, Outcome, Task
from simstudy.worker import probes

# Runs tasks in order in a new process, and gives each one's outcome.
Recompute = Callable[[Sequence[Task | Errand]], list[Outcome]]

_CERTAIN = math.log(1e5)  # the log odds against luck that are needed to name a cause
# For each round: the rows to recompute, and the passes to make over those that differed.
_ROUNDS = ((2, 2), (8, 2), (32, 4), (128, 16), (512, 64), (512, 512))
_MOST_SUSPECTS = 16
_TICK = 1.1  # seconds, in which even a coarse clock moves on


class Cause(Enum):
    """A cause says why a recomputed value differs from the stored one."""

    unseeded = "differs from call to call"
    drawn_on_import = "differs from process to process"
    order = "depends on the calls before it"
    stored_differ = "repeats, but is not what was stored"
    shifted = "cannot be compared row by row, and has changed on the whole"
    unknown = "differed too seldom to tell why"


# The causes that make the stored rows unfit for use.
GUILTY = (Cause.drawn_on_import, Cause.order, Cause.stored_differ, Cause.shifted)


def causes(
    lead: Compared,
    names: list[str],
    before: Sequence[Compared],
    recompute: Recompute,
    budget: float,
) -> dict[str, Cause]:
    """Find why each of `names` differed in the task `lead`, which ran after the tasks `before`.

    The first try takes the fewest calls that can show an output not to repeat. Each further round
    is made only if it fits in what is left of the `budget`, in seconds of calls. Starting the
    processes does not count, or a slow import would leave every difference unexplained.
    """
    spent, trial = 0.0, _Trial(lead, names, [*before, lead], recompute)
    suspects = lead.replicates_differing_in(names)[:_MOST_SUSPECTS]
    trial.once_more(suspects[:1])
    for width, repeats in _ROUNDS:
        replicates = list(dict.fromkeys([*suspects[:width], *lead.shuffled.replicates(0, width)]))
        plan = [replicates] * 2 + [suspects] * (repeats - 2)
        spent += trial.seconds_for(plan)
        if trial.is_settled(names) or spent > budget:
            break
        trial.in_two_processes(plan)
        suspects = list(dict.fromkeys([*suspects, *trial.odd_replicates]))[:_MOST_SUSPECTS]
    if budget and trial.accuses(is_final=True):  # unless it is a clock that quick repeats hide
        trial.around_a_pause(suspects[:1])
    return trial.causes(is_final=True)


class _Trial:
    """A trial recomputes rows, and keeps each output's log odds against luck for each cause.

    Values are indexed by pass, replicate and name. The sample's own tasks are always the first
    pass.
    """

    def __init__(
        self, lead: Compared, names: list[str], sample: Sequence[Compared], recompute: Recompute
    ) -> None:
        self._lead, self._sample, self._recompute = lead, sample, recompute
        # The data are always looked at too, since the rows that differed may have no sketch.
        self._names = list(dict.fromkeys([*names, SKETCH]))
        self._typical = summary(lead.shuffled.rows, self._names)[1]
        self._odds = {
            cause: np.zeros(len(self._names)) for cause in (Cause.drawn_on_import, Cause.order)
        }
        # For each name, whether it has differed within a process, and between two.
        self._within, self._between = np.zeros((2, len(self._names)), bool)
        # By replicate: for each name, how often it was recomputed, and whether it differed then.
        self._repeats: dict[int, np.ndarray] = {}
        self._against: dict[int, np.ndarray] = {}
        self.odd_replicates: list[int] = []

    def seconds_for(self, plan: list[list[int]]) -> float:
        """Estimate the seconds that two processes would take for these passes."""
        lead, block = self._lead, self._lead.shuffled.cell.block or 1

        def calls(replicates: list[int]) -> int:
            return len({(replicate - 1) // block for replicate in replicates})

        of_lead = lead.outcome.seconds
        sample = sum(compared.outcome.seconds for compared in self._sample)
        a_call = of_lead / calls(lead.replicates)
        if not (rows_of(lead.outcome).status == Status.crash).any():  # it may include lazy imports
            a_call = min(a_call, 0.001 + 10 * lead.shuffled.seconds_a_call)
        return 2 * (sample + a_call * sum(map(calls, plan)))

    def once_more(self, replicates: list[int]) -> None:
        """Recompute in one new process, and compare it with the process that took the sample."""
        sampled = [(compared.task, compared.outcome) for compared in self._sample]
        first = self._passes([sampled, []], replicates)
        self._weigh(replicates, self._run([replicates]), first)

    def in_two_processes(self, plan: list[list[int]]) -> None:
        """Make the same passes in two new processes, and weigh the differences."""
        self._weigh(plan[0], self._run(plan), self._run(plan))

    def around_a_pause(self, replicates: list[int]) -> None:
        """Recompute before and after a pause, to catch outputs that come from a coarse clock."""
        cell = self._lead.shuffled.cell
        tasks = tasks_for(cell, replicates)
        pause = Errand(cell.end, partial(probes.pause, seconds=_TICK))
        passes = self._done([tasks, [pause, *tasks]], replicates)
        ticks = _moves(passes).any(axis=0) & ~self._within
        self._within |= ticks
        self._between |= ticks

    def is_settled(self, suspected: list[str]) -> bool:
        """Say whether every suspected output has a cause, or any has a `GUILTY` one."""
        found = self.causes(is_final=False)
        return Cause.unknown not in map(found.get, suspected) or self.accuses(is_final=False)

    def accuses(self, is_final: bool) -> bool:
        return any(cause in GUILTY for cause in self.causes(is_final).values())

    def causes(self, is_final: bool) -> dict[str, Cause]:
        return {name: self._cause(column, is_final) for column, name in enumerate(self._names)}

    def _run(self, plan: list[list[int]]) -> np.ma.MaskedArray:
        passes = [tasks_for(self._lead.shuffled.cell, replicates) for replicates in plan]
        return self._done([[compared.task for compared in self._sample], *passes], plan[0])

    def _done(
        self, passes: Sequence[Sequence[Task | Errand]], replicates: list[int]
    ) -> np.ma.MaskedArray:
        outcomes = iter(self._recompute([task for tasks in passes for task in tasks]))
        done = [[(task, next(outcomes)) for task in tasks] for tasks in passes]
        return self._passes(done, replicates)

    def _passes(
        self, done: Sequence[Sequence[tuple[Task | Errand, Outcome]]], replicates: list[int]
    ) -> np.ma.MaskedArray:
        end, tables = self._lead.shuffled.cell.end, []
        for tasks in done:
            of_cell = [outcome for task, outcome in tasks if task.calls[-1] is end]
            values, known = table(rows_of(*of_cell), replicates, self._names)
            tables.append(np.ma.masked_array(values, ~known))
        return np.ma.stack(tables)

    def _weigh(
        self, replicates: list[int], first: np.ma.MaskedArray, second: np.ma.MaskedArray
    ) -> None:
        """Add the evidence from two processes' passes over the same replicates."""
        both = ~np.ma.getmaskarray(first) & ~np.ma.getmaskarray(second)
        within = self._varies(first) | self._varies(second)
        between = (differ(first.data, second.data, self._typical, LAST_BITS) & both).any(axis=0)
        # Times that are large, as since 1970, move by less than any allowance for rounding.
        jitters = _moves(np.ma.stack([first, second])).any(axis=(0, 1)) & _moves(first).any(axis=0)
        self._within |= within.any(axis=0) | jitters
        self._between |= between.any(axis=0) | jitters
        # If the values were exchangeable, each pattern would have at most one chance in that many.
        odds = np.log(np.maximum(both.sum(axis=0), 1))
        self._odds[Cause.order] += (odds * (within & ~between)).sum(axis=0)
        self._odds[Cause.drawn_on_import] += (odds * (between & ~within)).sum(axis=0)

        stored, known = table(self._lead.shuffled.rows, replicates, self._names)
        apart = differ(first.data, stored, self._typical, self._lead.tolerance)
        against = (apart & ~np.ma.getmaskarray(first)).any(axis=0) & known
        repeats = (first.count(axis=0) + second.count(axis=0)) * known
        for row, replicate in enumerate(replicates):
            self._repeats[replicate] = self._repeats.get(replicate, 0) + repeats[row]
            self._against[replicate] = against[row]
        odd = (against | within | between).any(axis=1)
        self.odd_replicates = np.compress(odd, replicates).tolist()

    def _cause(self, column: int, is_final: bool) -> Cause:
        if self._within[column] and self._between[column]:
            return Cause.unseeded
        if self._within[column] or self._between[column]:
            cause = Cause.order if self._within[column] else Cause.drawn_on_import
            return cause if self._odds[cause][column] >= _CERTAIN else Cause.unknown
        repeats = np.array([counts[column] for counts in self._repeats.values()])
        against = np.array([flags[column] for flags in self._against.values()])
        # A few slow rows may never reach the odds, but then every one of them differs.
        all_differ = against.any() and against[repeats > 0].all()
        if np.log1p(repeats[against]).sum() >= _CERTAIN or (is_final and all_differ):
            return Cause.stored_differ
        return Cause.unknown

    def _varies(self, passes: np.ma.MaskedArray) -> Any:
        present = ~np.ma.getmaskarray(passes)
        reference = np.take_along_axis(passes.data, present.argmax(axis=0)[None], axis=0)
        return (differ(passes.data, reference, self._typical, LAST_BITS) & present).any(axis=0)


def _moves(passes: np.ma.MaskedArray) -> np.ndarray:
    """Mark the values that vary at all along the first axis."""
    return np.ma.filled(passes.max(axis=0) > passes.min(axis=0), False)
