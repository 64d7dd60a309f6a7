"""Compute one row, and hold on to the value of each step and to any exception."""

import faulthandler
import io
import math
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pdb import Pdb, post_mortem
from typing import Any

import numpy as np

from simstudy.core.errors import BadReturn, option
from simstudy.core.messages import Channel, Printed
from simstudy.core.tasks import Call, Failure, Outcome, Spot, Task
from simstudy.languages.foreign import native, plain
from simstudy.worker import exceptions, slips, stacking
from simstudy.worker.attempts import Attempts, Stopped
from simstudy.worker.caller import Caller
from simstudy.worker.copies import copied
from simstudy.worker.evaluation import Evaluation

ERROR = "an error"  # among the values that come back, where no stage can have this name


@dataclass(frozen=True)
class Replay(Task):
    """A replay is a task for one row. At a terminal it prints, and otherwise it returns values."""

    at_terminal: bool = False
    debugs: bool = False
    save_to: str = ""  # a .pkl or .rds file for the data

    def timeout_at(self, spot: Spot) -> float:
        """The row's own calls may take any time. The rest of its block must end as in a run."""
        is_own = spot.replicate == self.first and not spot.is_block
        is_debugged = self.debugs and spot.call.kind == "method"
        return math.inf if is_own or is_debugged else spot.call.timeout

    def is_alone_at(self, spot: Spot) -> bool:
        return True


def replayed(task: Replay, caller: Caller, connection: Channel) -> Outcome:
    """Compute the row. A value that cannot be pickled comes back as a line that says why."""
    from tblib import pickling_support

    from simstudy.languages.python.objects import for_the_caller

    if task.at_terminal:
        faulthandler.enable()  # so that a segfault shows its place too
        sys.stdin = sys.stdout = _Terminal(connection)
    attempts, outcome = _Watched(task, caller), Outcome()
    with slips.allowing_breakpoints() if task.at_terminal else nullcontext():
        for part in Evaluation(task, caller, attempts).outcomes():
            outcome.add(part)
    outcome.value = {}
    for name, value in {} if task.at_terminal else attempts.seen.items():
        try:
            if isinstance(value, BaseException):
                pickling_support.install(value)  # so that it takes its traceback along
            outcome.value[name] = for_the_caller(native(value), caller.importer.classes)
        except Exception as error:
            outcome.value[name] = exceptions.error_line(error)
    return outcome


class _Watched(Attempts):
    """Keeps in `seen` each value of the replicate, under the name by which later steps take it."""

    def __init__(self, task: Replay, caller: Caller) -> None:
        super().__init__(task, caller)
        self._replay, self.call, self._debugger = task, self._call, _Debugger()
        self._names = {source: name for call in task.calls for name, source in call.inputs.items()}
        self.seen: dict[str, Any] = {"data": None, "result": None}

    def _call(
        self, call: Call, replicate: int, given: dict[str, Any], is_block: bool = False
    ) -> Any:
        members = np.atleast_1d(given.get("replicate", replicate)).tolist()
        if self._replay.first not in members or call.kind == "score":
            return self.caller(call, replicate, given, is_block)
        through = None
        if self._replay.debugs and call.kind == "method":
            if self.caller.is_foreign(call):
                cure = f"Write its data to a file with {option('save')}, and debug it there"
                raise Stopped(f"Python's debugger cannot enter {call.target}. {cure}")
            through = self._debugger.enter
        value = part = self.caller(call, replicate, given, is_block, through)
        with suppress(Exception):  # the evaluation says what is wrong with it
            if call.batch:
                whole = plain(value, batch=True) if call.kind == "method" else native(value)
                part = stacking.unstacked(whole, members.index(self._replay.first))
            self.seen[self._names.get(call, "result")] = (
                part if call.kind == "method" else copied(part)
            )
        if call.kind == "data" and self._replay.save_to:
            _save(part, Path(self._replay.save_to))
        return value

    def failed(self, spot: Spot, error: BaseException, seconds: float) -> Failure:
        is_ours = spot.replicate == self._replay.first or spot.call.kind == "data"
        if is_ours and not isinstance(error, BadReturn | Stopped | slips.Breakpoint):
            self.seen[ERROR] = error.with_traceback(exceptions.from_users_code(error))
            if self._replay.at_terminal:
                print(exceptions.error_report(error), file=sys.stderr, flush=True)
            if self._replay.debugs:
                post_mortem(error.__traceback__)
        return super().failed(spot, error, seconds)


def _save(data: Any, path: Path) -> None:
    from simstudy.languages.python.objects import for_the_caller
    from simstudy.languages.r.converting import RValue
    from simstudy.languages.r.writing import serialised

    try:
        if path.suffix.lower() == ".pkl":
            path.write_bytes(for_the_caller(native(data), []))
        else:
            path.write_bytes(data.serialised if isinstance(data, RValue) else serialised(data))
    except Exception as error:
        raise Stopped(f"cannot save the data to {path}: {error}") from None


class _Debugger(Pdb):
    """Stops at a method's first line. If the user quits, the replay ends with no message."""

    has_quit = False

    def set_quit(self) -> None:
        self.has_quit = True
        super().set_quit()

    def enter(self, function: Callable[..., Any], /, **arguments: Any) -> Any:
        result = self.runcall(partial(function, **arguments))
        if self.has_quit:
            raise Stopped("")
        return result


class _Terminal(io.TextIOBase):
    """Stands for the user's terminal, which only the process that started the worker can reach."""

    def __init__(self, connection: Channel) -> None:
        self._connection, self._thread = connection, threading.get_ident()

    def write(self, text: str) -> int:
        if threading.get_ident() != self._thread:  # two messages at once would be garbled
            return sys.stderr.write(text)
        self._connection.send(Printed(text, reads_a_line=False))
        return len(text)

    def readline(self, size: int | None = -1) -> str:  # type: ignore[override]
        self._connection.send(Printed("", reads_a_line=True))
        return self._connection.recv()
