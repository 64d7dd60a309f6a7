"""Evaluate a task that has a `Memory`, and make only the calls that it leaves necessary.

Say that the stage `imputed` was edited, and that the rows of `OLS`, which takes it, are stale. For
each replicate, `imputed` is made again. If its digest is the one in the stale row, that row is
"spared": it is sent back as it is, and `OLS` is not called. `sparing.py` makes that comparison.
Likewise, a step with `store: true` is not called where its value is stored, or is spared.

The passes are the usual ones, but at its turn a call is made only if it is "due": it is sure to be
needed, or an edit has reached it. A value that proves to be needed later is made then, by `_done`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from simstudy.core.errors import BadReturn
from simstudy.core.rows import concatenate
from simstudy.core.tasks import SPARED, Call, Earlier, Memory, Outcome, Task, block_start, in_order
from simstudy.worker import stacking
from simstudy.worker.attempts import Done
from simstudy.worker.batches import Block
from simstudy.worker.caller import Caller
from simstudy.worker.digests import digest_of
from simstudy.worker.evaluation import Evaluation
from simstudy.worker.passes import Pass, needed_by
from simstudy.worker.sparing import Candidate, Digests
from simstudy.worker.stored_values import WRITES_A_FILE, StoredValues


class Reusing(Evaluation):
    """Computes one task's rows, with digests, stored values, and rows that an edit has spared."""

    def __init__(self, task: Task, caller: Caller, memory: Memory) -> None:
        super().__init__(task, caller)
        self._digests = Digests(memory, caller)
        self._stored = {call: StoredValues(rows) for call, rows in memory.values.items()}
        for call, rows in memory.values.items():
            self._digests.inherit(call, rows)
        self._old_rows = self._candidates(memory.stale_rows)
        self._old_values = self._candidates(memory.stale_values)
        # For each call, the stale rows and values that were made from it.
        self._built_on: dict[Call, list[Candidate]] = defaultdict(list)
        for candidate in (*self._old_rows.values(), *self._old_values.values()):
            for call in candidate.end.chain:
                self._built_on[call].append(candidate)
        self._sure = _surely_needed(task, memory)
        self._held: dict[Call, int] = {}  # the first replicate of each batched call's block
        self._names_loaded: set[str] = set()
        self._gives_rows = not memory.gives_values

    def _candidates(self, stale: Mapping[Call, Earlier]) -> dict[Call, Candidate]:
        return {end: Candidate(end, stale[end], self._digests, self._done) for end in stale}

    def _make(self, current: Pass, group: Sequence[int]) -> Iterator[Outcome]:
        first_call = current.calls[0]
        if first_call.batch:
            lacking = [replicate for replicate in group if self._take_turn(first_call, replicate)]
            if lacking:
                block = self._block_with(first_call, group[0])
                self._add_block(first_call, block, np.isin(group, lacking))
            if perf_counter() > self._report_at:
                yield self._outcome(is_last=False)
            return
        if current.is_sent_ahead:
            due = [replicate for replicate in group if self._is_due(first_call, replicate)]
            self._send_ahead(first_call, due)
        for replicate in group:
            for call, spent in zip(current.calls, current.spent, strict=True):
                if self._take_turn(call, replicate):
                    self._add_row(call, self._ends[call], replicate, self._done(call, replicate))
                if perf_counter() > self._report_at:
                    yield self._outcome(is_last=False)
                for earlier in spent:
                    self._values.get(replicate, {}).pop(earlier, None)
            if not self._holds_groups and perf_counter() > self._deadline:
                return

    def _take_turn(self, call: Call, replicate: int) -> bool:
        """Make a call if it is due, and say whether its value is to become a row."""
        if self._is_due(call, replicate):
            make = self._block_with if call.batch else self._done
            make(call, replicate)
        end, column = self._ends.get(call), replicate - self._task.first
        if end is None or not self._gives_rows or not 0 <= column < self._task.wanted.shape[1]:
            return False
        if not self._task.wanted[end, column]:
            return False
        if old := self._sparing(self._old_rows, call, replicate):
            old.spared.append(replicate)
        return not old

    def _sparing(
        self, candidates: dict[Call, Candidate], call: Call, replicate: int
    ) -> Candidate | None:
        """Return the candidate that holds a call's stale row or value, if that is spared."""
        old = candidates.get(call)
        if not old or replicate not in old.places or old.is_reached(call, replicate):
            return None
        old.inherit_digests(replicate)
        return old

    def _is_stored(self, call: Call, replicate: int) -> bool:
        """Say whether a value can be loaded. A stale one that is spared counts from now on."""
        stored = self._stored.get(call)
        if stored is None:
            return False
        if replicate not in stored and (old := self._sparing(self._old_values, call, replicate)):
            old.spared.append(replicate)
            stored.admit(replicate, old.rows, old.places[replicate])
        return replicate in stored

    def _is_due(self, call: Call, replicate: int) -> bool:
        place = replicate - self._first
        if not self._needed[call][place] or self._is_stored(call, replicate):
            return False
        if self._sure[call][place]:
            return True
        # A file that an earlier step wrote must be read before it is written again.
        return self._caller.effects.wrote(call.chain) or any(
            old.is_reached(call, replicate)
            for old in self._built_on[call]
            if replicate in old.places
        )

    def _done(self, call: Call, replicate: int) -> Done:
        """Look up a call, and load or make it if that has not been done."""
        if call.batch:
            return self._block_with(call, replicate).member(replicate)
        made = self._values.setdefault(replicate, {})
        if call not in made:
            done = self._loaded(call, replicate)
            if done is None:
                if not self._attempts.lost(call, replicate):
                    for source in call.inputs.values():
                        self._done(source, replicate)
                done = self._called(call, replicate, made)
                self._log(call, replicate, done)
            made[call] = self._kept(call, replicate, done)
        return made[call]

    def _loaded(self, call: Call, replicate: int) -> Done | None:
        if not self._is_stored(call, replicate):
            return None
        if done := self._stored[call].loaded(replicate):
            self._names_loaded.add(call.name)
        return done

    def _block_with(self, call: Call, replicate: int) -> Block:
        """Load a batched call's block if all that may be needed is stored, or else make it."""
        first, batches = block_start(replicate, call.batch), self._batches
        if self._held.get(call) == first:
            return batches.block_with(call, replicate)
        start = max(first, self._first)
        needed = self._needed[call][start - self._first : first + call.batch - self._first]
        members = (start + np.flatnonzero(needed)).tolist()
        loaded = {member: done for member in members if (done := self._loaded(call, member))}
        self._held[call] = first
        if len(loaded) == len(members):
            return batches.hold(call, Block(first, np.zeros(0, int), singles=loaded))
        for source in call.inputs.values():
            if source.batch:
                self._block_with(source, first)
        if call.inputs:
            is_end = call in self._ends and self._gives_rows
            block = batches.evaluate(call, first, needed, is_end)
            if is_end:
                return block
        else:
            block = batches.block_with(call, first)
        if call in self._stored and call.kind != "method" and not _can_be_restacked(block):
            self._stored[call].trouble = "its block cannot be stacked again from its replicates"
        for member in members:
            self._log(call, member, block.member(member))
        return block

    def _log(self, call: Call, replicate: int, done: Done) -> None:
        """Digest and store a value that has just been made."""
        self._caller.effects.settle()
        self._digests.take(call, replicate, done)
        if (stored := self._stored.get(call)) is None:
            return
        if self._caller.effects.wrote(call.chain):
            stored.trouble = WRITES_A_FILE
        if not stored.trouble:
            stored.add(replicate, done)

    def _end_group(self, group: Sequence[int]) -> None:
        data = self._task.calls[0]
        if data.batch and data in self._ends:  # batched data have no turn in the passes
            for replicate in group:
                self._done(data, replicate)
        if data.batch and self._held.get(data) == block_start(group[-1], data.batch):
            super()._end_group(group)

    def _outcome(self, **more: Any) -> Outcome:
        """Send the spared rows with the new ones, all with their digests, and values to store."""
        for call, old in self._old_rows.items():
            if len(rows := old.taken()):
                marked = replace(rows, outputs=rows.outputs | {SPARED: np.ones(len(rows))})
                self._collected.add_rows(self._ends[call], marked)
        outcome, calls = super()._outcome(**more), in_order(self._task.ends)
        outcome.loaded |= self._names_loaded
        for end, rows in outcome.rows.items():
            outcome.rows[end] = self._digests.added_to(rows, self._task.ends[end])
        for call, stored in self._stored.items():
            if stored.trouble:
                outcome.unstored[call.name] = stored.trouble
            rows = stored.taken()
            if call in self._old_values:
                spared = self._old_values[call].taken()
                rows = concatenate([spared[~np.isin(spared.replicate, rows.replicate)], rows])
            if len(rows):
                outcome.values[calls.index(call)] = self._digests.added_to(rows, call)
        if not self._gives_rows and outcome.values:  # an audit wants the values as its rows
            rows = outcome.values.popitem()[1]
            wanted = self._task.first + np.flatnonzero(self._task.wanted[0])
            outcome.rows[0] = rows[np.isin(rows.replicate, wanted)]
        return outcome


def _surely_needed(task: Task, memory: Memory) -> dict[Call, Any]:
    """Mark the calls that are needed even if every stale row and value is spared."""
    wanted, replicates = task.wanted.copy(), task.first + np.arange(task.wanted.shape[1])
    for end, earlier in memory.stale_rows.items():
        wanted[task.ends.index(end)] &= ~np.isin(replicates, earlier.rows.replicate)
    given = {call: rows.replicate for call, rows in memory.values.items()}
    for call, earlier in memory.stale_values.items():
        given[call] = np.append(given[call], earlier.rows.replicate)
    return needed_by(replace(task, wanted=wanted), given)[1]


def _can_be_restacked(block: Block) -> bool:
    """Say whether a later batched step would get the very same block from stored replicates."""
    if not len(block.members):
        return True
    try:
        again = stacking.stacked([block.member(member).value for member in block.members.tolist()])
    except BadReturn:
        return False
    return digest_of(again, (), "") == digest_of(block.whole, (), "")
