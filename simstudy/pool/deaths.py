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
    then `lost`, and the worker makes rows of it. Blocks that need it are lost first, and go on one
    replicate at a time, or each death would cost the whole block again.
    """
    assert death.spot
    call, replicate, is_block = spot = death.spot
    size = task.block if call.inputs else call.batch
    start = block_start(replicate, size)
    # These are the blocks of batched steps that need the call, and that are still to be tried.
    users = (user for user in task.calls if user.batch and user.inputs and call in user.chain)
    blocks = [Spot(user, start, is_block=True) for user in users if is_block or user is not call]
    blocks = [block for block in blocks if block not in task.lost and task.needing(block).any()]
    if is_block or (blocks and call.inputs):
        spot = Spot(call, start, is_block=True)
    suspects = []
    if not (death.timed_out or task.is_alone_at(spot)):
        needing = task.needing(spot)
        suspects = [replace(task, wanted=needing, suspect=spot)]
        task = replace(task, wanted=task.wanted & ~needing, suspect=None)
    elif call.kind == "data":
        return Stop(f"{call.name} {death.failure(call).message}", replicate)
    else:
        is_to_blame = not is_block and (death.timed_out or not blocks)
        lost = dict.fromkeys([*blocks, death.spot] if is_to_blame else blocks, death.failure(call))
        task = replace(task, lost={**task.lost, **lost}, suspect=None)
    # The replicates up to this death become a task of their own, so that a later death does not
    # cost their work once more.
    next_replicate = start + size if spot.is_block else replicate + 1
    return [*reversed(task.cut_at(next_replicate)), *suspects]


def cause_of(exit_code: int) -> str:
    if exit_code >= 0xC0000000:  # as Windows numbers its faults
        return f"crashed with the Windows error 0x{exit_code:X}"
    if exit_code >= 0:
        return f"ended the process with status {exit_code}"
    name = {number.value: number.name for number in signal.Signals}.get(-exit_code, "a signal")
    hint = ", perhaps for lack of memory" if name == "SIGKILL" else ""
    return f"crashed with {name} ({signal.strsignal(-exit_code)}{hint})"
