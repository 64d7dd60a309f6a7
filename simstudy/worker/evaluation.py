"""Evaluate a task's graph of calls, so that within a replicate no call is made twice.

Replicates go in groups, and a group goes through the passes of `passes.py`. A value is kept until
the last call that needs it has been made. A call that fails gives a `Failure`, which every call
after it passes on, and which ends as a row.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.rows import Status
from simstudy.core.tasks import RESULT_INPUT, Call, Failure, Outcome, Task, block_start
from simstudy.worker.attempts import Attempts, Done, Stopped, first_warning
from simstudy.worker.batches import Batches, Block
from simstudy.worker.caller import Caller
from simstudy.worker.collected import Collected
from simstudy.worker.copies import copied, own_copy
from simstudy.worker.passes import Pass, needed_by, passes_of

_REPORT_SECONDS = 1.0  # between outcomes, so that a kill loses little however slow the calls are
_GROUP_SECONDS, _LARGEST_GROUP = 0.1, 50  # of replicates whose calls go to R together
_LARGEST_PLAIN_GROUP = 1000
_FIRST_SKETCHED, _SKETCH_EVERY = 32, 128  # replicates; the audit needs only some
_OK = Status.ok  # an enum's members are slow to look up
_UNCOPYABLE = object()  # stands for a method's result that cannot be kept for a later score


class Evaluation:
    """Computes one task's rows."""

    def __init__(self, task: Task, caller: Caller, attempts: Attempts | None = None) -> None:
        self._task, self._caller = task, caller
        self._attempts, self._collected = attempts or Attempts(task, caller), Collected(task)
        self._first, self._needed = needed_by(task)
        calls = [call for call in task.calls if self._needed[call].any()]
        self._block = max((call.block for call in calls), default=0)
        # An audit finds out whether sending calls ahead has changed a row.
        ahead = set() if task.is_audited else set(filter(caller.is_foreign, calls))
        self._passes, self._kept_results = passes_of(calls, ahead)
        # Whether a later pass needs a replicate's values. If not, they are dropped at once.
        self._holds_groups = bool(ahead or self._block or task.calls[0].batch)
        self._ends = {end: position for position, end in enumerate(task.ends)}
        self._values: dict[int, dict[Call, Done]] = {}  # by replicate, of the unbatched calls
        self._batches = Batches(task, self._attempts, self._done)
        self._reported = now = perf_counter()
        self._report_at, self._deadline = now + _REPORT_SECONDS, now + task.seconds

    def outcomes(self) -> Iterator[Outcome]:
        """Yield the rows about every second, until all are done or the task's time is up."""
        stop = None
        try:
            for group in self._groups():
                self._values.clear()
                self._batches.start_group()
                for current in self._passes:
                    yield from self._make(current, group)
                self._end_group(group)
                if perf_counter() > self._deadline or self._collected.is_full:
                    break
        except Stopped as stopped:
            stop = stopped.stop
        yield self._outcome(stop=stop)

    def _groups(self) -> Iterator[Sequence[int]]:
        """Yield whole blocks, or else as many wanted replicates as take a tenth of a second."""
        wanted = self._task.first + np.flatnonzero(self._task.wanted.any(axis=0))
        if self._block:
            for first in np.unique(wanted - (wanted - 1) % self._block).tolist():
                yield range(first, first + self._block)
            return
        start, size, waiting = 0, 1, wanted.tolist()
        while group := waiting[start : start + size]:
            began = perf_counter()
            yield group
            start += size
            largest = _LARGEST_GROUP if self._holds_groups else _LARGEST_PLAIN_GROUP
            size = int(min(_GROUP_SECONDS * size / (perf_counter() - began) + 1, largest))

    def _make(self, current: Pass, group: Sequence[int]) -> Iterator[Outcome]:
        """Make one pass's calls for a group of replicates."""
        first_call = current.calls[0]
        if first_call.batch:
            self._make_batch(first_call, group[0])
            if perf_counter() > self._report_at:
                yield self._outcome(is_last=False)
            return
        columns = np.array(group) - self._first
        needed = np.array([self._needed[call][columns] for call in current.calls]).T.tolist()
        if current.is_sent_ahead:
            self._send_ahead(first_call, list(compress(group, self._needed[first_call][columns])))
        steps = [
            (call, self._ends.get(call), spent)
            for call, spent in zip(current.calls, current.spent, strict=True)
        ]
        is_only_pass = not self._holds_groups
        for replicate, is_needed in zip(group, needed, strict=True):
            values = {} if is_only_pass else self._values.setdefault(replicate, {})
            now = 0.0
            for place, (call, end, spent) in enumerate(steps):
                if is_needed[place]:
                    done = self._called(call, replicate, values)
                    if end is None:
                        values[call] = self._kept(call, replicate, done)
                    else:
                        self._add_row(call, end, replicate, done)
                        if (now := perf_counter()) > self._report_at:
                            yield self._outcome(is_last=False)
                for earlier in spent:
                    values.pop(earlier, None)
            if is_only_pass and (now > self._deadline or self._collected.is_full):
                return

    def _make_batch(self, call: Call, first: int) -> None:
        needed = self._needed[call][first - self._first :][: call.batch]
        if not needed.any():
            return
        block = self._batches.evaluate(call, first, needed, is_end=call in self._ends)
        if call in self._ends:
            self._add_block(call, block, needed)

    def _add_block(self, call: Call, block: Block, wanted: NDArray[np.bool_]) -> None:
        if (rows := block.rows(wanted)) is not None:
            self._collected.add_rows(self._ends[call], rows)
        for replicate, done in block.singles.items():
            if wanted[replicate - block.first]:
                self._add_row(call, self._ends[call], replicate, done)

    def _done(self, call: Call, replicate: int) -> Done:
        """Look up a call that has been made."""
        if call.batch:
            return self._batches.member(call, replicate)
        return self._values[replicate][call]

    def _called(self, call: Call, replicate: int, values: dict[Call, Done]) -> Done:
        """Make an unbatched call, unless one of its inputs has failed."""
        if self._task.lost and (failure := self._attempts.lost(call, replicate)):
            return Done(failure)
        given, warning, seconds = {}, None, 0.0
        for name, source in call.inputs.items():
            done = values[source] if not source.batch else self._batches.member(source, replicate)
            value, said, seconds = done
            if type(value) is Failure:
                return done
            if name == RESULT_INPUT and source in self._kept_results:
                if value is _UNCOPYABLE:
                    value = self._called(source, replicate, values).value
                else:
                    value = own_copy(value)
            given[name] = value
            if said:
                warning = first_warning(warning, said)
        return self._attempts.single(call, replicate, given, warning, seconds)

    def _send_ahead(self, call: Call, replicates: list[int]) -> None:
        inputs = {}
        for replicate in replicates:
            if not self._attempts.lost(call, replicate):
                made = {name: self._done(source, replicate) for name, source in call.inputs.items()}
                if not any(done.has_failed or done.value is _UNCOPYABLE for done in made.values()):
                    inputs[replicate] = {name: done.value for name, done in made.items()}
        self._caller.send_ahead(call, inputs)

    def _kept(self, call: Call, replicate: int, done: Done) -> Done:
        """Detach a value from any buffer that its function will reuse, and sketch the data."""
        if call.kind == "method":
            if call not in self._kept_results or done.has_failed:
                return done
            with suppress(Exception):
                return done._replace(value=copied(done.value))
            return done._replace(value=_UNCOPYABLE)
        if call.kind == "data" and (
            self._task.is_audited or replicate <= _FIRST_SKETCHED or not replicate % _SKETCH_EVERY
        ):
            self._collected.sketch(replicate, done.value)
        return done

    def _end_group(self, group: Sequence[int]) -> None:
        """Sketch batched data, which have no turn in the passes."""
        data, task = self._task.calls[0], self._task
        if data.batch and data in self._batches:
            start = max(group[0], task.first) - task.first
            wanted = task.wanted[:, start : group[-1] + 1 - task.first].any(axis=0)
            replicates = task.first + start + np.flatnonzero(wanted)
            # Only the block that is still held can be looked at without drawing it again.
            replicates = replicates[replicates >= block_start(group[-1], data.batch)]
            count = _LARGEST_GROUP if task.is_audited or group[0] <= _FIRST_SKETCHED else 1
            for replicate in replicates[:count].tolist():
                self._collected.sketch(replicate, self._batches.member(data, replicate).value)

    def _add_row(self, call: Call, end: int, replicate: int, done: Done) -> None:
        value, warning, seconds = done
        if type(value) is not Failure:
            value = self._attempts.as_outputs(call, replicate, value, seconds)
        if type(value) is Failure:
            self._collected.add(end, (replicate, value.status, value.message, value.seconds, {}))
        else:
            self._collected.add(end, (replicate, _OK, warning, seconds, value))

    def _outcome(self, **more: Any) -> Outcome:
        seconds, self._reported = perf_counter() - self._reported, perf_counter()
        self._report_at = self._reported + _REPORT_SECONDS
        return self._attempts.outcome(rows=self._collected.taken(), seconds=seconds, **more)
