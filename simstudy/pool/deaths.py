"""Decide what becomes of a task whose worker has crashed or timed out.

Say that a method crashes in replicate 17. An earlier call may have done the damage, so this one is
only the `suspect` of a new task, in which it has a new process to itself. If it crashes there too,
it is `lost`: workers skip it, and store failed rows in its place. A timeout needs no second trial.

A batched step takes a whole block of replicates, so the block is tried and lost first. That makes
no failed row, but has the block's replicates go one at a time, which finds the one at fault.
"""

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
    """List the work that is left, with the most urgent last, or say why the run must stop."""
    assert death.spot
    call, replicate, died_in_block = death.spot
    size = task.block if call.inputs else call.batch
    start = block_start(replicate, size)
    blocks = _blocks_needing(death.spot, start, task)
    on_trial = death.spot
    if died_in_block or (blocks and call.inputs):
        on_trial = Spot(call, start, is_block=True)
    trials = []
    is_confirmed = death.timed_out or task.is_alone_at(on_trial)
    if not is_confirmed:
        affected = task.needing(on_trial)
        trials = [replace(task, wanted=affected, suspect=on_trial)]
        task = replace(task, wanted=task.wanted & ~affected, suspect=None)
    elif call.kind == "data":
        return Stop(f"{call.name} {death.failure(call).message}", replicate)
    else:
        # While a whole block shared the process, a crash convicts no one replicate.
        is_to_blame = not died_in_block and (death.timed_out or not blocks)
        lost = dict.fromkeys([*blocks, death.spot] if is_to_blame else blocks, death.failure(call))
        task = replace(task, lost={**task.lost, **lost}, suspect=None)
    # The replicates up to this death become a task of their own, so that a later death does not
    # cost their work once more.
    next_replicate = start + size if on_trial.is_block else replicate + 1
    return [*reversed(task.cut_at(next_replicate)), *trials]


def _blocks_needing(spot: Spot, start: int, task: Task) -> list[Spot]:
    """List the blocks from `start` that are still to be computed whole, and that need the spot."""
    batched = [call for call in task.calls if call.batch and call.inputs]
    users = [call for call in batched if spot.call in call.chain]
    blocks = [Spot(user, start, True) for user in users if spot.is_block or user is not spot.call]
    return [block for block in blocks if block not in task.lost and task.needing(block).any()]


def cause_of(exit_code: int) -> str:
    if exit_code >= 0xC0000000:  # as Windows numbers its faults
        return f"crashed with the Windows error 0x{exit_code:X}"
    if exit_code >= 0:
        return f"ended the process with status {exit_code}"
    name = {number.value: number.name for number in signal.Signals}.get(-exit_code, "a signal")
    hint = ", perhaps for lack of memory" if name == "SIGKILL" else ""
    return f"crashed with {name} ({signal.strsignal(-exit_code)}{hint})"
