"""Call a batched step on a block of replicates, or one at a time if the block fails.

With blocks of 100, wanting replicate 117 calls the step on the stacked inputs of 101 to 200. Those
whose inputs failed are left out. If the call fails, each wanted replicate goes as a batch of one.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import BadReturn
from simstudy.core.rows import Rows
from simstudy.core.tasks import Call, Failure, Spot, Task, block_start
from simstudy.languages.foreign import native, plain
from simstudy.worker import stacking
from simstudy.worker.attempts import Attempts, Done, Stopped, first_warning
from simstudy.worker.copies import copied
from simstudy.worker.outputs import batch_outputs


@dataclass
class Block:
    """Holds a batched call's value: `whole` for the `members`, and `singles` for the others."""

    first: int
    members: NDArray[np.int64]
    whole: Any = None
    warnings: dict[int, str] = field(default_factory=dict)  # by replicate
    seconds: float = 0.0  # of each member
    singles: dict[int, Done] = field(default_factory=dict)

    def member(self, replicate: int) -> Done:
        if replicate in self.singles:
            return self.singles[replicate]
        place = (
            int(self.members.searchsorted(replicate)) if self.singles else replicate - self.first
        )
        value = stacking.unstacked(self.whole, place)
        return Done(value, self.warnings.get(replicate), self.seconds)

    def rows(self, wanted: NDArray[np.bool_]) -> Rows | None:
        """Return the wanted members' rows, if `whole` holds a method's outputs."""
        if not (size := len(self.members)):
            return None
        messages = np.empty(size, object)
        messages[self.members.searchsorted(list(self.warnings))] = list(self.warnings.values())
        status, seconds = np.zeros(size, np.int8), np.full(size, self.seconds)
        columns, vectors = self.whole
        rows = Rows(self.members, status, messages, seconds, columns, vectors)
        is_kept = wanted[self.members - self.first]
        return rows if is_kept.all() else rows[is_kept]


class Batches:
    """Makes a task's batched calls, and holds their blocks. `done` looks up any other call."""

    def __init__(self, task: Task, attempts: Attempts, done: Callable[[Call, int], Done]) -> None:
        self._task, self._attempts, self._done = task, attempts, done
        self._blocks: dict[Call, Block] = {}

    def __contains__(self, call: Call) -> bool:
        return call in self._blocks

    def start_group(self) -> None:
        self._blocks = {call: block for call, block in self._blocks.items() if not call.inputs}

    def member(self, call: Call, replicate: int) -> Done:
        return self.block_with(call, replicate).member(replicate)

    def evaluate(self, call: Call, first: int, needed: NDArray[np.bool_], is_end: bool) -> Block:
        """Call a batched stage or method. One replicate's failure fails no other."""
        block, lost = None, self._attempts.lost(call, first, is_block=True)
        if call.batch > 1 and not lost:
            block = self._whole(call, first, needed, is_end)
        if block is None:
            block = Block(first, np.zeros(0, int))
            for replicate in (first + np.flatnonzero(needed)).tolist():
                block.singles[replicate] = self._single(call, replicate, is_end)
        return self.hold(call, block)

    def hold(self, call: Call, block: Block) -> Block:
        self._blocks[call] = block
        return block

    def block_with(self, call: Call, replicate: int) -> Block:
        block = self._blocks.get(call)
        if not (block and block.first <= replicate < block.first + call.batch):
            self._blocks.pop(call, None)
            block = self._blocks[call] = self._drawn(call, block_start(replicate, call.batch))
        return block

    def _drawn(self, call: Call, first: int) -> Block:
        """Draw a block of data. It outlives the task, since many tasks may each want a part."""
        attempts, caller = self._attempts, self._attempts.caller
        key = repr((call.target, call.arguments, call.stream, call.setups, first))
        if key not in caller.last_block or self._task.is_audited:
            caller.last_block.clear()
            members = np.arange(first, first + call.batch)
            given = {"replicate": members}
            try:
                whole = native(copied(attempts.call(call, first, given, is_block=True)))
            except BaseException as error:
                attempts.failed(Spot(call, first, is_block=True), error, 0)
                raise
            try:
                stacking.require_block(whole, call.batch)
            except BadReturn as problem:
                raise Stopped(f"{call.name} has a batch, but {problem}") from None
            warnings = {first: caller.warning} if caller.warning else {}
            caller.last_block[key] = Block(first, members, whole, warnings)
        return caller.last_block[key]

    def _whole(self, call: Call, first: int, needed: Any, is_end: bool) -> Block | None:
        """Make one call for the replicates whose inputs are good, or return None if it fails."""
        block, given = self._inputs(call, first)
        if not (size := len(block.members)):
            return block
        if call in (self._task.replaced or ()):
            given = self._with_others_replaced(given, block.members)
        caller, lead = self._attempts.caller, int(block.members[0])
        try:
            given["replicate"] = block.members
            returned = self._attempts.call(call, lead, given, is_block=True)
            block.whole = self._checked(call, returned, size, is_end)
        except Stopped:
            raise
        except BaseException:
            return None
        block.seconds = caller.seconds / size if call.kind == "method" else 0.0
        if warning := first_warning(block.warnings.get(lead), caller.warning):
            block.warnings[lead] = warning
        return block

    def _inputs(self, call: Call, first: int) -> tuple[Block, dict[str, Any]]:
        """Stack a block's inputs, leaving out the replicates in which one has failed."""
        block = Block(first, np.arange(first, first + call.batch))
        given, separate = {}, {}  # inputs that are whole blocks, and those that go by replicate
        for name, source in call.inputs.items():
            if source.batch and not (earlier := self.block_with(source, first)).singles:
                given[name], warnings = earlier.whole, earlier.warnings
            else:
                made = {member: self._done(source, member) for member in block.members.tolist()}
                separate[name] = made
                warnings = {member: done.warning for member, done in made.items() if done.warning}
                failed = {member: done for member, done in made.items() if done.has_failed}
                block.singles = failed | block.singles
            for replicate, said in warnings.items():
                block.warnings[replicate] = (
                    first_warning(block.warnings.get(replicate), said) or said
                )
        if block.singles:
            block.members = np.setdiff1d(block.members, list(block.singles))
            for replicate in block.singles:
                block.warnings.pop(replicate, None)
            places = block.members - first
            given = {name: stacking.rearranged(whole, places) for name, whole in given.items()}
        for name, made in separate.items():
            if name in call.supplied and len(block.members):
                inputs = [made[member].value for member in block.members.tolist()]
                given[name] = _stacked(call, name, inputs)
        return block, given

    def _with_others_replaced(self, given: dict[str, Any], members: Any) -> dict[str, Any]:
        """For `audit/mixing.py`, give every unwanted member the inputs of the last of them."""
        wanted = self._task.first + np.flatnonzero(self._task.wanted.any(axis=0))
        is_kept, places = np.isin(members, wanted), np.arange(len(members))
        places = np.where(is_kept, places, places[~is_kept].max(initial=0))
        return {name: stacking.rearranged(value, places) for name, value in given.items()}

    def _single(self, call: Call, replicate: int, is_end: bool) -> Done:
        """Call a batched step on a batch of one."""
        if failure := self._attempts.lost(call, replicate):
            return Done(failure)
        if self._task.replaced is not None:  # a batch of one may rightly give other values
            return Done(Failure.by_timeout(call))
        given, warning = {"replicate": np.array([replicate])}, None
        for name, source in call.inputs.items():
            done = self._done(source, replicate)
            if done.has_failed:
                return done
            warning = first_warning(warning, done.warning)
            if name in call.supplied:
                given[name] = _stacked(call, name, [done.value])
        value, warning, seconds = self._attempts.single(call, replicate, given, warning, 0.0)
        if type(value) is not Failure:
            try:
                whole = self._checked(call, value, 1, is_end)
                value = stacking.unstacked(plain(value, batch=True) if is_end else whole, 0)
            except BaseException as error:
                value = self._attempts.failed(Spot(call, replicate, is_block=False), error, seconds)
        return Done(value, warning, seconds)

    @staticmethod
    def _checked(call: Call, returned: Any, size: int, is_end: bool) -> Any:
        """Convert what a call returned, and raise unless it has a part for each replicate."""
        if call.kind == "stage":
            whole = native(copied(returned))
            stacking.require_block(whole, size, "its value")
            return whole
        whole = plain(returned, batch=True)
        if is_end:
            return batch_outputs(whole, size)
        stacking.unstacked(whole, size - 1)  # which raises if a part is too short
        with suppress(Exception):  # another method may fill the same buffer before the scores
            whole = copied(whole)
        return whole


def _stacked(call: Call, name: str, inputs: list[Any]) -> Any:
    try:
        return stacking.stacked(list(map(native, inputs)), name)
    except BadReturn as problem:
        raise Stopped(f"{call.name} has batch: true, but {problem}") from None
