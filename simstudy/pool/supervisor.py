"""Supervise one worker process, and record its crashes and timeouts as rows."""

import contextlib
import signal
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any

from simstudy.core.errors import RunError
from simstudy.core.messages import (
    LONGEST_POLL,
    METHOD,
    PHASE,
    REPLICATE,
    SLOT_SIZE,
    STARTED,
    SUSPENDED,
    SUSPENDED_CALL,
    CallInProgress,
    Claim,
    FileRead,
    FileWritten,
    FrameTask,
    Job,
    Loaded,
    Outcome,
    Phase,
    ScratchUse,
    SetupTask,
    Stop,
    Task,
)
from simstudy.core.rows import Status, from_tuples
from simstudy.pool.launcher import Launcher, Process
from simstudy.pool.turns import Turn, Turns
from simstudy.worker.processor import processor
from simstudy.worker.replicates import timeout_row
from simstudy.worker.serving import shared_slot

_ATTEMPTS = 5


@dataclass(frozen=True)
class _Death:
    """This records which call a worker was making when it crashed or was killed."""

    phase: Phase
    replicate: int
    method: int
    seconds: float
    timed_out: bool
    cause: str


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
        self._task: Task | None = None
        self._closed = False
        self._while_waiting: Callable[[], None] = lambda: None

    def another(self, job: Job | None = None) -> "Supervisor":
        """Make a supervisor for another worker, with this one's launcher, `written` and turns."""
        other = Supervisor(job or self.job, self.launcher)
        other.written, other.turns = self.written, self.turns
        return other

    def start_loading(self) -> str:
        """Start a worker on its imports, without waiting for them. Return why it failed, or ""."""
        self._loaded = None
        try:
            self._start()
        except (EOFError, OSError) as error:
            self._end()
            return f"could not begin ({error})"
        self._send(self.job)
        return ""

    def load(self) -> Loaded:
        """Start the worker if none is running, and say how its imports went."""
        for _ in range(2):
            if self._closed:
                raise RunError("the run was stopped")
            if self._process and self._loaded:
                return self._loaded
            if not self._process and (cause := self.start_loading()):
                continue
            reply = self._reply()
            if not isinstance(reply, _Death):
                self._loaded = reply
                return reply
            cause = reply.cause
        if not self.job.files_of:
            raise RunError(f"a worker {cause}")
        return Loaded(problems={next(iter(self.job.files_of)): f"importing the study {cause}"})

    def run(self, task: Task) -> Outcome:
        """Run a task. If the worker dies, examine the call at fault and hand back the rest."""
        outcome = self._in_turn(lambda: self._run(task))
        outcome.reads, self._reads = self._reads, []
        return outcome

    def once(self, task: SetupTask | FrameTask) -> Outcome:
        """Run a set-up, `derive` or a user's measure, where a crash gives a `Stop`, not a row."""

        def work() -> Outcome:
            if isinstance(reply := self._attempt(task), _Death):
                return Outcome(stop=Stop(f"{task.call.name} {reply.cause}"))
            return reply

        return self._in_turn(work)

    def run_in_order(
        self, tasks: Sequence[Task], budget: float, advance: Callable[[int], None]
    ) -> list[list[Outcome]]:
        """Run tasks in order, and return each one's outcomes, until `budget` seconds are spent.

        A `Stop` also ends the work. `advance` is called with each number of rows done.
        """
        done: list[list[Outcome]] = []
        self._while_waiting = lambda: advance(0)
        for task in tasks:
            done.append([])
            waiting = [task]
            while waiting:
                done[-1].append(outcome := self.run(waiting.pop(0)))
                advance(sum(map(len, outcome.rows.values())))
                waiting += outcome.unfinished
                if len(done) > 1:  # the first task pays for lazy imports
                    budget -= outcome.seconds
                if outcome.stop or budget < 0:
                    return done
        return done

    def call_in_progress(self) -> list[CallInProgress]:
        """List the call that the worker is making, if any. This is safe from any thread."""
        task, (phase, replicate, method, started) = self._task, self._slot[:SUSPENDED]
        if not (task and self._process and phase):
            return []
        name = task.data.name
        if phase != Phase.data:
            name = task.methods[min(int(method), len(task.methods) - 1)].name
            name = f"the score of {name}" if phase == Phase.score else name
        return [CallInProgress(name, task.condition, int(replicate), perf_counter() - started)]

    def interrupt(self) -> None:
        """Kill the worker and refuse further work. This is safe from any thread."""
        self._closed = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        self._closed = True
        self._end()

    def _in_turn(self, work: Callable[[], Outcome]) -> Outcome:
        """Do the work, and do it again alone if another process overwrote its scratch file."""
        self._turn = Turn()
        while True:
            with self.turns.taken(self._turn):
                outcome = work()
            if not self._turn.spoiled():
                return replace(outcome, scratch=self._turn.uses)
            self._end()  # since the worker may have kept what it read
            self._turn = Turn(is_alone=True)

    def _run(self, task: Task) -> Outcome:
        started = perf_counter()
        reply = self._attempt(task)
        if isinstance(reply, _Death):
            # A block of data may start before the task does.
            method, replicate = reply.method, max(reply.replicate, task.first)
            if task.block and reply.phase != Phase.block:
                replicate -= (replicate - task.first) % task.block
            if reply.phase == Phase.data:
                ahead = task.wanted[:, replicate - task.first :]
                replicate += 0 if task.block else int(ahead.any(axis=0).argmax())
                column = task.wanted[:, replicate - task.first :][:, : task.block or 1]
                method = int(column.any(axis=1).argmax())
            reply = self._examine(replace(task.only(method, replicate), alone=True), reply)
            reply.unfinished += task.around(method, replicate)
            reply.seconds = perf_counter() - started
        return reply

    def _start(self) -> None:
        self._process = process = self.launcher.start()
        with tempfile.NamedTemporaryFile(prefix="simstudy-", delete=False) as file:
            file.write(bytes(SLOT_SIZE * 8))
        try:
            self._slot = shared_slot(file.name)
            process.connection.send(file.name)
            process.connection.recv()
        finally:
            with contextlib.suppress(PermissionError):  # Windows keeps a file that is mapped
                Path(file.name).unlink()

    def _end(self) -> int:
        process, self._process = self._process, None
        if not process:
            return 0
        process.kill()
        process.release()
        process.connection.close()
        return process.exit_code() or 0

    def _examine(self, alone: Task, death: _Death) -> Outcome:
        """Turn a worker's death into an outcome, which is usually the row of a crash or a timeout.

        A crash counts only if it recurs alone, in a new process and on the same stream.
        """
        if not death.timed_out:
            reply = self._attempt(alone)
            if not isinstance(reply, _Death):
                return reply
            death = reply
        if death.phase == Phase.data:
            return Outcome(stop=Stop(f"the data function {death.cause}", death.replicate))
        if alone.block > 1:
            return Outcome(unfinished=[replace(alone, block=1)])
        if death.timed_out and self.job.timeout:
            row = timeout_row(death.replicate, self.job.timeout)
        else:
            message = ("in score: " if death.phase == Phase.score else "") + death.cause
            row = death.replicate, Status.crash, message, death.seconds, {}
        return Outcome(rows={death.method: from_tuples([row])}, processor=processor())

    def _attempt(self, task: Task | SetupTask | FrameTask) -> Outcome | _Death:
        """Send a task, and retry if the worker dies between calls, when no function is to blame."""
        for _ in range(_ATTEMPTS):
            if problems := self.load().problems:
                raise RunError(f"a worker could not start: {next(iter(problems.values()))}")
            self._task = task if isinstance(task, Task) else None
            self._send(task)
            reply = self._reply()
            if not isinstance(reply, _Death) or reply.phase != Phase.idle:
                return reply
        raise RunError(f"a worker {reply.cause} {_ATTEMPTS} times, outside the study's functions")

    def _send(self, request: Job | Task | SetupTask | FrameTask | None) -> None:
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
        else:
            return False
        return True

    def _reply(self) -> Any:
        """Wait for the reply to a request, or return a `_Death` if the worker dies or times out."""
        process, slot, limit, overdue = self._process, self._slot, self.job.timeout, None
        assert process
        pause = min(LONGEST_POLL, max(limit / 10, 0.005)) if limit else LONGEST_POLL
        looked = perf_counter()
        with contextlib.suppress(EOFError, OSError):
            while not (self._closed or self.abandoned()):
                if process.connection.poll(pause):
                    if not self._is_noted(reply := process.connection.recv()):
                        return reply
                elif process.exit_code() is not None:  # a child of its own holds the connection
                    break
                self._while_waiting()
                phase, started, now = slot[PHASE], slot[STARTED], perf_counter()
                if slot[SUSPENDED_CALL] != started:
                    slot[SUSPENDED], slot[SUSPENDED_CALL] = 0, started
                # Such a gap between two looks means that the job was suspended.
                if now - looked > 2 * LONGEST_POLL and started < looked + 2 * pause:
                    slot[SUSPENDED] += now - max(looked, started)
                looked = now
                if limit and phase > Phase.data and now - started - slot[SUSPENDED] > limit:
                    overdue = started
                    break
        exit_code = self._end()
        if self._closed or self.abandoned():
            raise RunError("the run was stopped")
        # If the overdue call returned just before the kill, the one after it is innocent.
        phase = Phase(int(slot[PHASE])) if overdue in (None, slot[STARTED]) else Phase.idle
        seconds, cause = perf_counter() - slot[STARTED], _cause(exit_code)
        replicate, method = int(slot[REPLICATE]), int(slot[METHOD])
        return _Death(phase, replicate, method, seconds, overdue is not None, cause)


def _cause(exit_code: int) -> str:
    if exit_code >= 0:
        return f"ended the process with status {exit_code}"
    name = {number.value: number.name for number in signal.Signals}.get(-exit_code, "a signal")
    hint = ", perhaps for lack of memory" if name == "SIGKILL" else ""
    return f"crashed with {name} ({signal.strsignal(-exit_code)}{hint})"
