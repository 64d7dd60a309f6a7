"""One worker process under supervision: its crashes and hangs become rows."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from time import monotonic
from typing import Any

from simstudy.engine import worker
from simstudy.engine.messages import (
    METHOD,
    PHASE,
    REPLICATE,
    STARTED,
    Job,
    Outcome,
    Phase,
    Stop,
    Task,
)
from simstudy.engine.processes import context
from simstudy.engine.replicates import timeout_row
from simstudy.engine.watch import Sighting
from simstudy.errors import RunError
from simstudy.store.rows import Status, from_tuples

_ATTEMPTS = 5


@dataclass(frozen=True)
class _Death:
    phase: Phase
    replicate: int
    method: int
    seconds: float
    timed_out: bool
    cause: str


class Lane:
    """`abandoned` is asked as the worker runs, and ends the work when it says so."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.abandoned: Callable[[], bool] = lambda: False
        self._slot = context.RawArray("d", 4)
        self._process: Any = None
        self._connection: Connection
        self._loaded = worker.Loaded()
        self._inputs: dict[str, str | None] = {}
        self._changed: list[str] = []
        self._closed = False
        self._starting = threading.Lock()

    def load(self) -> worker.Loaded:
        """Start the worker if none is running, and say how its imports went."""
        for _ in range(2):
            with self._starting:
                if self._closed:
                    raise RunError("the run was stopped")
                if self._process:
                    return self._loaded
                self._connection, theirs = context.Pipe()
                self._slot[PHASE] = Phase.idle
                process = context.Process(target=worker.serve, args=(theirs, self._slot))
                try:
                    process.start()
                except (EOFError, OSError) as error:  # a signal to the group kills the server too
                    cause = f"could not begin ({error})"
                    continue
                finally:
                    theirs.close()
                self._process = process
            reply = self._ask(self.job)
            if not isinstance(reply, _Death):
                self._loaded = reply
                return reply
            cause = reply.cause
        return worker.Loaded(problems={("data",): f"importing the study {cause}"})

    def run(self, task: Task) -> Outcome:
        started = monotonic()
        reply = self._attempt(task)
        if isinstance(reply, _Death):
            method, replicate = reply.method, reply.replicate
            if task.block and reply.phase != Phase.block:
                replicate -= (replicate - task.first) % task.block
            if reply.phase == Phase.data:
                column = task.wanted[:, replicate - task.first :][:, : task.block or 1]
                method = int(column.any(axis=1).argmax())
            reply = self._examine(task.only(method, replicate), reply)
            reply.unfinished += task.around(method, replicate)
            reply.seconds = monotonic() - started
        reply.inputs, self._inputs = self._inputs, {}
        reply.changed += self._changed
        return reply

    def close(self) -> None:
        self._closed = True
        self._kill(self._process)

    def _examine(self, alone: Task, death: _Death) -> Outcome:
        """A crash counts only if it recurs alone, in a new process and on the same stream."""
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
        return Outcome(rows={death.method: from_tuples([row])})

    def _attempt(self, task: Task) -> Outcome | _Death:
        """Try again when the worker dies between calls, where no function is to blame."""
        for _ in range(_ATTEMPTS):
            if problems := self.load().problems:
                raise RunError(f"a worker could not start: {next(iter(problems.values()))}")
            reply = self._ask(task)
            if not isinstance(reply, _Death) or reply.phase != Phase.idle:
                return reply
        raise RunError(f"a worker {reply.cause} {_ATTEMPTS} times, outside the study's functions")

    def _ask(self, request: Job | Task) -> Any:
        slot, limit, overdue = self._slot, self.job.timeout, None
        with contextlib.suppress(EOFError, OSError):
            self._connection.send(request)
            while not (self._closed or self.abandoned()):
                pause = min(0.2, max(limit / 10, 0.005)) if limit else 0.2
                ready = wait([self._connection, self._process.sentinel], pause)
                if self._connection in ready:
                    if not isinstance(reply := self._connection.recv(), Sighting):
                        return reply
                    self._note(reply)
                elif ready:
                    break
                phase, started = slot[PHASE], slot[STARTED]
                if limit and phase > Phase.data and monotonic() - started > limit:
                    overdue = started
                    break
        process, self._process = self._process, None
        if overdue is None and not self._closed:
            process.join(0.2)  # for its own exit status, before the kill gives it another
        self._kill(process)
        process.join()
        self._connection.close()
        if self._closed or self.abandoned():
            raise RunError("the run was stopped")
        # If the overdue call returned just before the kill, the one after it is innocent.
        phase = Phase(int(slot[PHASE])) if overdue in (None, slot[STARTED]) else Phase.idle
        seconds, cause = monotonic() - slot[STARTED], _cause(process.exitcode)
        replicate, method = int(slot[REPLICATE]), int(slot[METHOD])
        return _Death(phase, replicate, method, seconds, overdue is not None, cause)

    def _note(self, sighting: Sighting) -> None:
        if sighting.withdrawn:
            self._inputs.pop(sighting.name, None)
        elif self._inputs.setdefault(sighting.name, sighting.digest) != sighting.digest:
            self._changed.append(sighting.name)

    @staticmethod
    def _kill(process: Any) -> None:
        if process is None:
            return
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()


def _cause(exit_code: int) -> str:
    if exit_code >= 0:
        return f"ended the process with status {exit_code}"
    name = {number.value: number.name for number in signal.Signals}.get(-exit_code, "a signal")
    hint = ", perhaps for lack of memory" if name == "SIGKILL" else ""
    return f"crashed with {name} ({signal.strsignal(-exit_code)}{hint})"
