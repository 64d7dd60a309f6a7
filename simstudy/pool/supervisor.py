"""Supervise one worker process, and record its crashes and timeouts as rows."""

import contextlib
import math
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from simstudy.core.errors import RunError
from simstudy.core.messages import (
    LONGEST_POLL,
    SLOT_SIZE,
    STARTED,
    SUSPENDED,
    SUSPENDED_CALL,
    CallInProgress,
    Claim,
    FileRead,
    FileWritten,
    Job,
    Loaded,
    Printed,
    ScratchUse,
)
from simstudy.core.tasks import RESULT_INPUT, Errand, Outcome, Spot, Stop, Task
from simstudy.pool.deaths import Death, cause_of, work_after
from simstudy.pool.process import Launcher, Process
from simstudy.pool.turns import Turn, Turns
from simstudy.worker.serving import shared_slot

_ATTEMPTS = 5  # at some work whose workers die outside the study's functions
_ATTEMPTS_TO_LOAD = 2
_SHORTEST_POLL = 0.005  # seconds
_FLOAT_BYTES = 8
Work = TypeVar("Work", Task, Errand)


class Supervisor:
    """A supervisor runs tasks in one worker, and replaces the worker when it dies.

    One thread uses it at a time. `abandoned` is polled while the worker runs, and ends the work if
    it returns true. `written` gathers the names of the files that the worker writes.
    """

    def __init__(self, job: Job, launcher: Launcher) -> None:
        self.job, self.launcher = job, launcher
        self.written: set[str] = set()
        self.turns, self._turn = Turns(), Turn()
        self.abandoned: Callable[[], bool] = lambda: False
        self._slot: Any = [0.0] * SLOT_SIZE
        self._process: Process | None = None
        self._loaded: Loaded | None = None
        self._reads: list[FileRead] = []
        self._work: Task | Errand | None = None  # that is under way
        self._closed = False
        self._while_waiting: Callable[[], None] = lambda: None

    def another(self, job: Job | None = None) -> "Supervisor":
        """Make a supervisor for another worker, with this one's launcher, `written` and turns."""
        other = Supervisor(job or self.job, self.launcher)
        other.written, other.turns = self.written, self.turns
        return other

    def start_loading(self) -> str:
        """Start a worker on its imports, without waiting for them. Return why it failed, or ""."""
        self._loaded = self._work = None
        try:
            self._start()
        except (EOFError, OSError) as error:
            self._end()
            return f"could not begin ({error})"
        self._send(self.job)
        return ""

    def load(self) -> Loaded:
        """Start the worker if none is running, and say how its imports went."""
        for _ in range(_ATTEMPTS_TO_LOAD):
            if self._closed:
                raise RunError("the run was stopped")
            if self._process and self._loaded:
                return self._loaded
            if not self._process and (cause := self.start_loading()):
                continue
            reply = self._reply()
            if not isinstance(reply, Death):
                self._loaded = reply
                return reply
            cause = reply.cause
        if not self.job.files_of:
            raise RunError(f"a worker {cause}")
        return Loaded(problems={next(iter(self.job.files_of)): f"importing the study {cause}"})

    def run(self, task: Task, early: Callable[[Outcome], None] | None = None) -> Outcome:
        """Run a task to its end, or for its `seconds`, going on in a new worker if one dies.

        The rows of a long task go to `early` as they come. Without that, the outcome has them all.
        """
        whole, waiting, started = Outcome(), [task], perf_counter()

        def take(outcome: Outcome) -> None:
            if early and not outcome.is_last:
                outcome.reads, self._reads = self._reads, []
                early(outcome)
            else:
                whole.add(outcome)

        while waiting and not whole.stop:
            began = perf_counter()
            left, death = self._attempt(waiting.pop(), take)
            if death:  # which also costs the start of a process
                whole.seconds += perf_counter() - began
                if isinstance(after := work_after(death, left), Stop):
                    whole.stop = after
                    break
                waiting += after
                if after and after[-1].suspect:
                    continue  # it needs the new process that is about to start here
            elif left.wanted.any():
                waiting.append(left)
                if task.seconds < math.inf:  # the worker is out of time, or of room
                    break
            if perf_counter() - started > task.seconds:
                break
        whole.unfinished = waiting
        whole.reads, self._reads = self._reads, []
        return whole

    def once(self, errand: Errand) -> Outcome:
        """Run an errand, where a crash or a timeout gives a `Stop`, not a row."""
        outcome = Outcome()
        _, death = self._attempt(errand, outcome.add)
        if death:
            outcome.stop = Stop(f"{errand.call.name} {death.failure(errand.call).message}")
        outcome.reads, self._reads = self._reads, []
        return outcome

    def run_in_order(
        self, work: Sequence[Task | Errand], budget: float, advance: Callable[[int], None]
    ) -> list[Outcome]:
        """Return the outcome of each in turn, until `budget` seconds are spent or one has a `Stop`.

        `advance` is called with each number of rows done.
        """
        done: list[Outcome] = []
        self._while_waiting = lambda: advance(0)
        for task in work:
            if isinstance(task, Errand):
                outcome = self.once(task)
            else:  # the first pays for lazy imports, and so is not timed
                outcome = self.run(replace(task, seconds=budget if done else math.inf))
            budget -= outcome.seconds if done else 0
            done.append(outcome)
            advance(outcome.n_rows)
            if outcome.stop or budget < 0:
                break
        return done

    def call_in_progress(self) -> list[CallInProgress]:
        """List the call that the worker is making, if any. This is safe from any thread."""
        if not (self._process and (spot := self._spot())):
            return []
        call, seconds = spot.call, perf_counter() - self._slot[STARTED]
        name = call.name
        if call.kind == "score":
            name = f"the score of {call.inputs[RESULT_INPUT].name}"
        return [CallInProgress(name, call.name, call.where, spot.replicate, seconds)]

    def interrupt(self) -> None:
        """Kill the worker and refuse further work. This is safe from any thread."""
        self._closed = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        self._closed = True
        self._end()

    def _spot(self) -> Spot | None:
        """Read from the slot which call the worker is making, if any."""
        work = self._work
        position, replicate, is_block = self._slot[:STARTED]
        if not (work and 0 < position <= len(work.calls)):
            return None
        return Spot(work.calls[int(position) - 1], int(replicate), bool(is_block))

    def _start(self) -> None:
        self._process = process = self.launcher.start()
        with tempfile.NamedTemporaryFile(prefix="simstudy-", delete=False) as file:
            file.write(bytes(SLOT_SIZE * _FLOAT_BYTES))
        try:
            self._slot = shared_slot(file.name)
            process.connection.send(file.name)
            process.connection.recv()
        finally:
            with contextlib.suppress(PermissionError):  # a virus scanner may have it open
                Path(file.name).unlink()

    def _end(self) -> int:
        process, self._process = self._process, None
        if not process:
            return 0
        process.kill()
        process.release()
        process.connection.close()
        return process.exit_code() or 0

    def _attempt(self, work: Work, take: Callable[[Outcome], None]) -> tuple[Work, Death | None]:
        """Pass on a worker's outcomes, and return the work that is left and any death in a call.

        The work goes on in a new worker if one dies between calls, when no function is to blame,
        and alone if another process has overwritten its scratch file.
        """
        self._turn, n_deaths = Turn(), 0
        while True:
            with self.turns.taken(self._turn):
                if problems := self.load().problems:
                    raise RunError(f"a worker could not start: {next(iter(problems.values()))}")
                self._work, n_uses = work, 0
                self._send(work)
                while isinstance(reply := self._reply(), Outcome) and not self._turn.spoiled():
                    reply.scratch, n_uses = self._turn.uses[n_uses:], len(self._turn.uses)
                    take(reply)
                    work = work.without(reply.rows)
                    if reply.is_last:
                        return work, None
            if self._turn.spoiled():
                self._end()  # since the worker may have kept what it read
                self._turn = Turn(is_alone=True)
            elif reply.spot:
                return work, reply
            else:
                n_deaths += 1
                if n_deaths == _ATTEMPTS:
                    raise RunError(
                        f"a worker {reply.cause} {_ATTEMPTS} times, outside the study's functions"
                    )

    def _send(self, request: object) -> None:
        assert self._process
        with contextlib.suppress(OSError):  # the worker is dead, as `_reply` will find
            self._process.connection.send(request)

    def _is_noted(self, message: object) -> bool:
        """Note a worker's news of a file, or return False if the message is its reply."""
        if isinstance(message, FileRead):
            self._reads.append(message)
        elif isinstance(message, FileWritten):
            self.written.add(message.name)
        elif isinstance(message, ScratchUse):
            self._turn.uses.append(message)
        elif isinstance(message, Claim):
            self.turns.claim(self._turn, message.name)
            if message.waits:
                self._send(None)
        elif isinstance(message, Printed):
            print(message.text, end="", flush=True)
            if message.reads_a_line:
                self._send(sys.stdin.readline())
        else:
            return False
        return True

    def _reply(self) -> Any:
        """Wait for the reply to a request, or return a `Death` if the worker dies or times out.

        Between waits it reads the slot, which says what call is under way and when that started.
        """
        process, work, slot = self._process, self._work, self._slot
        assert process
        shortest = min(call.timeout for call in work.calls) if work else math.inf
        pause = min(LONGEST_POLL, max(shortest / 10, _SHORTEST_POLL))  # ten looks in a timeout
        last_look = perf_counter()
        with contextlib.suppress(EOFError, OSError):  # either means that the worker is dead
            while not (self._closed or self.abandoned()):
                if process.connection.poll(pause):
                    message = process.connection.recv()
                    if not self._is_noted(message):
                        return message
                elif process.exit_code() is not None:  # a child of its own holds the connection
                    break
                self._while_waiting()
                spot, started, now = self._spot(), slot[STARTED], perf_counter()
                self._note_suspension(started, last_look, now, pause)
                last_look = now
                if work and spot and now - started - slot[SUSPENDED] > work.timeout_at(spot):
                    return self._death(overdue_start=started)
        return self._death()

    def _note_suspension(self, started: float, last_look: float, now: float, pause: float) -> None:
        """Take a long gap between two looks for a suspension, and excuse the call under way."""
        slot = self._slot
        if slot[SUSPENDED_CALL] != started:  # a new call has begun
            slot[SUSPENDED], slot[SUSPENDED_CALL] = 0, started
        began_before_gap = started < last_look + 2 * pause
        if now - last_look > 2 * LONGEST_POLL and began_before_gap:
            slot[SUSPENDED] += now - max(last_look, started)

    def _death(self, overdue_start: float | None = None) -> Death:
        """End the worker, and say how it ended. `overdue_start` is of a call that timed out."""
        cause = cause_of(self._end())
        if self._closed or self.abandoned():
            raise RunError("the run was stopped")
        started, timed_out = self._slot[STARTED], overdue_start is not None
        # If the overdue call returned just before the kill, the one after it is innocent.
        spot = None if timed_out and started != overdue_start else self._spot()
        return Death(spot, perf_counter() - started, timed_out, cause)
