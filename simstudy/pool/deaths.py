"""Decide what becomes of a task whose worker has crashed or timed out."""

import signal
from dataclasses import replace
from typing import NamedTuple

from simstudy.core.rows import Status
from simstudy.core.tasks import Call, Failure, Spot, Stop, Task, block_start


class Death(NamedTuple):
    """This records how a worker ended, and which call it was making, if any."""

    spot: Spot | None
    seconds: float
    timed_out: bool
    cause: str

    def failure(self, call: Call) -> Failure:
        if self.timed_out:
            return Failure.by_timeout(call)
        seconds = self.seconds if call.kind == "method" else 0.0
        return Failure(Status.crash, call.blame + self.cause, seconds)


def work_after(death: Death, task: Task) -> list[Task] | Stop:
    """List the work that is left, with the most urgent last, or say why the run must stop.

    A crash counts only if it recurs alone, in a new process and on the same stream. The call is
    then `lost`: the worker makes rows of it, or goes one replicate at a time if it was a block.
    """
    assert death.spot
    call, replicate, is_block = death.spot
    spot = Spot(call, block_start(replicate, call.batch), True) if is_block else death.spot
    suspects = []
    if not (death.timed_out or task.is_alone_at(spot)):
        needing = task.needing(spot)
        suspects = [replace(task, wanted=needing, suspect=spot)]
        task = replace(task, wanted=task.wanted & ~needing, suspect=None)
    elif call.kind == "data":
        return Stop(f"{call.name} {death.failure(call).message}", replicate)
    else:
        task = replace(task, lost={**task.lost, spot: death.failure(call)}, suspect=None)
    # What came before is computed again, and must not be again after every later death.
    return [*reversed(task.cut_at(spot.replicate + (call.batch if is_block else 1))), *suspects]


def cause_of(exit_code: int) -> str:
    if exit_code >= 0:
        return f"ended the process with status {exit_code}"
    name = {number.value: number.name for number in signal.Signals}.get(-exit_code, "a signal")
    hint = ", perhaps for lack of memory" if name == "SIGKILL" else ""
    return f"crashed with {name} ({signal.strsignal(-exit_code)}{hint})"
