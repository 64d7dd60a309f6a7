"""Work through a task, turning whatever a method does into a row."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from time import perf_counter, sleep
from typing import Any

import numpy as np

from simstudy.core import streams
from simstudy.core.errors import BadReturn
from simstudy.core.messages import Outcome, Phase, Stop, Task
from simstudy.core.rows import SKETCH, Outputs, Row, Rows, Status, Vector, concatenate, from_tuples
from simstudy.languages.foreign import native, plain
from simstudy.worker import values
from simstudy.worker.caller import Caller
from simstudy.worker.copies import copied
from simstudy.worker.members import rearranged
from simstudy.worker.outputs import TooMany, batch_outputs, outputs
from simstudy.worker.processor import processor
from simstudy.worker.setup import value_in
from simstudy.worker.sketch import sketch

_HAND_BACK_AFTER = 1.0  # seconds, so that a kill loses little however slow the replicates are
_GROUP_SECONDS, _LARGEST_GROUP = 0.1, 50  # of replicates whose calls go to R together
_MOST_WEIGHT = 1_000_000  # a task returns once its rows hold this many numbers
_FIRST_SKETCHED, _SKETCH_EVERY = 32, 128  # replicates; the audit needs only some
_DATA, _METHOD, _OK = Phase.data, Phase.method, Status.ok  # an enum's members are slow to look up


Drawn = Callable[[int], tuple[Any, str | None]]  # a block's data and warning, by position


class _Stopped(Exception):
    """Carries the `Stop` for a failure that must end the run instead of becoming a row."""

    pass


def timeout_row(replicate: int, limit: float) -> Row:
    """Make the row for a call that timed out.

    Its `seconds` is the limit, which tells a later run whether the limit has risen.
    """
    return replicate, Status.timeout, f"took more than the timeout of {limit:g} s", limit, {}


class TaskRunner:
    """Computes one task's rows: it draws the data, then calls the methods and the score."""

    def __init__(self, task: Task, call: Caller, timeout: float | None) -> None:
        self._task, self._call = task, call
        self._limit = timeout or np.inf
        self._left = task.wanted.copy()
        self._rows: dict[int, list[Row]] = defaultdict(list)
        self._blocks: dict[int, list[Rows]] = defaultdict(list)
        self._sketches: dict[int, float] = {}
        self._data_key = repr((task.data, task.setup))  # as text, in which 1 and 1.0 differ
        self._met_os_error = False
        self._seen, self._weight = set[object](), 0

    def outcome(self) -> Outcome:
        """Compute rows for about a second, and return them with any work that is left."""
        task, outcome = self._task, Outcome(processor=processor())
        self._call.setup = lambda: value_in(task.setup)
        if task.audited:  # which is to call the function again
            self._call.last_block = None, None
        if task.probe:
            with suppress(BaseException):  # then it is not the same every time
                outcome.data_drawn = True
                outcome.data_drawn = self._call.draws(task.data)
            return outcome
        if task.pause:
            sleep(task.pause)
        started = perf_counter()
        self._call.seconds_by_phase.clear()
        try:
            self._way_to_work()(started + _HAND_BACK_AFTER)
        except _Stopped as stopped:
            outcome.stop = stopped.args[0]
        for method, rows in self._rows.items():
            self._blocks[method].append(from_tuples(rows))
        outcome.rows = {
            method: self._sketched(concatenate(parts))
            for method, parts in self._blocks.items()
            if any(map(len, parts))
        }
        if self._left.any():
            outcome.unfinished = [replace(task, wanted=self._left, pause=0)]
        outcome.met_os_error = self._met_os_error
        outcome.seconds = perf_counter() - started
        outcome.seconds_by_phase = dict(self._call.seconds_by_phase)
        return outcome

    def _sketched(self, rows: Rows) -> Rows:
        """Add the sketches of the data to the rows, as a column for the audit."""
        if not self._sketches:
            return rows
        column = np.full(len(rows), np.nan)
        known = np.isin(rows.replicate, list(self._sketches), kind="table")
        column[known] = [self._sketches[replicate] for replicate in rows.replicate[known].tolist()]
        return replace(rows, outputs=rows.outputs | {SKETCH: column})

    def _way_to_work(self) -> Callable[[float], None]:
        task, is_foreign = self._task, self._call.is_foreign
        if task.block:
            return self._by_blocks
        # A score in R would have to wait behind the calls that were sent ahead.
        may_send_ahead = not (task.audited or is_foreign(task.score))
        return (
            self._in_groups
            if may_send_ahead and any(map(is_foreign, (task.data, *task.methods)))
            else self._one_by_one
        )

    def _in_groups(self, deadline: float) -> None:
        """Take each step for a group of replicates, whose calls go to R in one message.

        Each reply is still awaited under its own replicate, so a timeout or a crash marks its own
        row.
        """
        task, call, size = self._task, self._call, 1
        waiting = (task.first + np.flatnonzero(task.wanted.any(axis=0))).tolist()
        while waiting:
            group, waiting, started = waiting[:size], waiting[size:], perf_counter()
            call.send_ahead(task.data, {} if task.data.batch else {number: {} for number in group})
            drawn = {number: self._data(number) for number in group}
            patience = deadline + 10 * (perf_counter() - started)
            for method, step in enumerate(task.methods):
                own = [number for number in group if task.wanted[method, number - task.first]]
                call.send_ahead(step, {number: {"data": drawn[number][0]} for number in own})
                for number in own:
                    self._rows[method].append(self._row(method, number, *drawn[number]))
                    self._left[method, number - task.first] = False
                if (now := perf_counter()) > patience and own:
                    return
            if now > deadline or self._weight > _MOST_WEIGHT:
                return
            size = int(np.clip(_GROUP_SECONDS * len(group) / (now - started), 1, _LARGEST_GROUP))

    def _one_by_one(self, deadline: float) -> None:
        task, call, rows, done = self._task, self._call, self._rows, 0
        try:
            for offset, wanted in enumerate(task.wanted.T.tolist()):
                if True not in wanted:
                    continue
                data, warning = self._data(replicate := task.first + offset)
                # Stopping between methods means drawing the data again, so only if that is cheap.
                patience = deadline + 10 * call.seconds
                for method, is_wanted in enumerate(wanted):
                    if is_wanted:
                        rows[method].append(self._row(method, replicate, data, warning))
                        done = offset * len(wanted) + method + 1
                        if (now := perf_counter()) > patience:
                            return
                if now > deadline or self._weight > _MOST_WEIGHT:
                    return
        finally:
            self._left.T.flat[:done] = False

    def _data(self, replicate: int) -> tuple[Any, str | None]:
        """One replicate's data, and any warning that drawing them gave."""
        if size := self._task.data.batch:
            index = (replicate - 1) % size
            block, warning = self._whole_data(replicate - index)
            data, warning = values.unstacked(block, index), None if index else warning
        else:
            data, warning = self._drawn(replicate)
        if self._task.audited or replicate <= _FIRST_SKETCHED or not replicate % _SKETCH_EVERY:
            self._sketches[replicate] = sketch(data)
        return data, warning

    def _drawn(self, replicate: int, /, **given: Any) -> tuple[Any, str | None]:
        self._call.warning = None
        try:
            # The copy shows that copying works, and detaches a buffer that the function reuses.
            return copied(
                self._call(self._task.data, _DATA, replicate, **given)
            ), self._call.warning
        except BaseException as error:
            self._see(error, Phase.data, max(replicate, self._task.first), 0)
            message = f"the data function failed:\n{values.error_report(error)}"
            raise _Stopped(Stop(message, replicate)) from None

    def _whole_data(self, first: int) -> tuple[Any, str | None]:
        """The block of a batched data function.

        It is kept, since many tasks may each want a part.
        """
        task = self._task
        if self._call.last_block[0] != (key := (self._data_key, first)):
            self._call.last_block = None, None
            block, warning = self._drawn(first, replicate=np.arange(first, first + task.data.batch))
            try:
                values.require_block(block := native(block), task.data.batch)
            except BadReturn as problem:
                raise _Stopped(Stop(f"the data function has a batch, but {problem}")) from None
            self._call.last_block = key, (block, warning)
        return self._call.last_block[1]

    def _see(self, error: BaseException, phase: Phase, replicate: int, method: int) -> None:
        """Keep a failure of the process or the machine from becoming a row."""
        if isinstance(error, TooMany):
            raise _Stopped(Stop(f"{self._task.methods[method].name} {error}")) from None
        self._met_os_error |= any(isinstance(one, OSError) for one in values.causes_of(error))
        if values.is_the_machines(error):
            message = f"the machine failed, and not the study: {values.error_line(error)}"
            raise _Stopped(Stop(message, replicate)) from None
        if not self._task.alone and values.may_be_the_processes(error):
            self._call.leave(phase, replicate, method)

    def _row(self, method: int, replicate: int, data: Any, warning: str | None) -> Row:
        """One method on one replicate. A batched method gets a batch of one."""
        call, self._call.warning = self._call, warning
        try:
            if self._task.block:
                block = self._batch(method, replicate, self._stacked([data], method), 1)
                if not self._task.score:
                    batch_outputs(block, 1)  # for its complaints
                result = values.unstacked(block, 0)
            else:
                step = self._task.methods[method]
                result = call(step, _METHOD, replicate, method, data=data)
        except _Stopped:
            raise
        except BaseException as error:
            return self._failure(method, replicate, error, call.seconds)
        return self._scored(method, replicate, data, result, call.seconds)

    def _scored(self, method: int, replicate: int, data: Any, result: Any, seconds: float) -> Row:
        call, score = self._call, self._task.score
        try:
            if score and seconds <= self._limit:
                result = call(score, Phase.score, replicate, method, data=data, result=result)
            if seconds > self._limit or call.seconds > self._limit:
                return timeout_row(replicate, self._limit)
            return replicate, _OK, call.warning, seconds, self._counted(outputs(result))
        except BaseException as error:
            return self._failure(method, replicate, error, seconds, "in score: " if score else "")

    def _counted(self, found: Outputs) -> Outputs:
        """Add a row's outputs to the task's running size, and return them unchanged.

        Every row takes room for every name, so names that vary fill a task quickly.
        """
        for name in found:
            if type(value := found[name]) is Vector:
                if (name, value.names) not in self._seen:
                    self._seen.add((name, value.names))
                    self._seen.update((name, estimand) for estimand in value.names)
            elif name not in self._seen:
                self._seen.add(name)
        self._weight += len(self._seen)
        return found

    def _failure(
        self, method: int, replicate: int, error: BaseException, seconds: float, at: str = ""
    ) -> Row:
        self._see(error, Phase.method, replicate, method)
        if seconds > self._limit:
            return timeout_row(replicate, self._limit)
        return replicate, Status.error, at + values.error_line(error), seconds, {}

    def _by_blocks(self, deadline: float) -> None:
        """Compute the task's rows a block of replicates at a time, for batched methods.

        A block is always computed whole, so that no row depends on what else was wanted.
        """
        task, size = self._task, self._task.block
        for offset in range(0, task.wanted.shape[1], size):
            first, wanted = task.first + offset, task.wanted[:, offset : offset + size]
            if not wanted.any():
                continue
            drawn = self._block_of_data(first, size, wanted.any(axis=0))
            for method in np.flatnonzero(wanted.any(axis=1)).tolist():
                kept = np.flatnonzero(wanted[method])
                is_done = size > 1 and self._whole_block(method, first, drawn, kept)
                if not is_done and task.members is None:
                    self._rows[method] += [
                        self._row(method, first + index, *drawn(index)) for index in kept.tolist()
                    ]
                self._left[method, offset : offset + size] = False
            if perf_counter() > deadline or self._weight > _MOST_WEIGHT:
                return

    def _block_of_data(self, first: int, size: int, wanted: Any) -> Drawn:
        if not self._task.data.batch or size == 1:
            return [self._data(replicate) for replicate in range(first, first + size)].__getitem__
        block, warning = self._whole_data(first)
        sketched = np.flatnonzero(wanted)[
            : _FIRST_SKETCHED if first == 1 or self._task.audited else 1
        ]
        for index in sketched.tolist():
            self._sketches[first + index] = sketch(self._data(first + index)[0])
        return lambda index: (values.unstacked(block, index), None if index else warning)

    def _whole_block(self, method: int, first: int, drawn: Drawn, kept: Any) -> bool:
        """Call a batched method on a whole block and keep the wanted rows, or return False."""
        call, size = self._call, self._task.block
        if self._task.data.batch:
            data, warnings = self._whole_data(first)[0], [drawn(0)[1]]
        else:
            singles, warnings = map(list, zip(*map(drawn, range(size)), strict=True))
            data = self._stacked(singles, method)
        if self._task.members is not None:
            data = rearranged(data, self._task.members)
        call.warning = None
        try:
            result = self._batch(method, first, data, size)
            if self._task.score:
                results = [values.unstacked(result, index) for index in range(size)]
            else:
                columns, vectors = batch_outputs(result, size)
        except BaseException:  # the caller narrows it to the replicates at fault
            return False
        seconds, messages = call.seconds / size, np.empty(size, object)
        messages[: len(warnings)] = warnings
        messages[0] = messages[0] or call.warning
        if self._task.score:
            for index in kept.tolist():
                call.warning = messages[index]
                row = self._scored(method, first + index, drawn(index)[0], results[index], seconds)
                self._rows[method].append(row)
        else:
            status, times = np.zeros(size, np.int8), np.full(size, seconds)
            rows = Rows(first + np.arange(size), status, messages, times, columns, vectors)
            self._blocks[method].append(rows if kept.size == size else rows[kept])
            self._weight += rows.weight
        return True

    def _stacked(self, data: list[Any], method: int) -> Any:
        try:
            return values.stacked(list(map(native, data)))
        except BadReturn as problem:
            message = f"{self._task.methods[method].name} has batch: true, but {problem}"
            raise _Stopped(Stop(message)) from None

    def _batch(self, method: int, first: int, data: Any, size: int) -> Any:
        step, phase = self._task.methods[method], Phase.block if size > 1 else Phase.method
        replicates = range(first, first + size) if "rng" in step.supplied else ()
        rng = [streams.generator(streams.entropy(step.stream, number)) for number in replicates]
        given = {"data": data, "rng": rng, "replicate": np.arange(first, first + size)}
        return plain(self._call(step, phase, first, method, **given), batch=True)
