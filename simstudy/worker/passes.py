"""Put a task's calls in order, and find the replicates for which each is needed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.tasks import RESULT_INPUT, Call, Task, block_start


class Pass(NamedTuple):
    """A pass is a stretch of calls that is made for each replicate of a group in turn.

    A call that is batched or sent ahead to R takes the whole group, and so is a pass by itself.
    """

    calls: list[Call]
    spent: list[list[Call]]  # for each, the calls whose values are not needed after it
    is_sent_ahead: bool


def passes_of(calls: Sequence[Call], ahead: Collection[Call]) -> tuple[list[Pass], set[Call]]:
    """Make each call as early as its inputs allow, so that plain Python is all one pass.

    A step may then hand a value on through a file or a global. Batched data are drawn on demand.
    Also return the methods whose result must be kept, as its score is not one that follows at once.
    """
    depth: dict[Call, int] = {}  # even for calls that go replicate by replicate, and odd for others
    for call in calls:
        latest = max((depth.get(source, 0) for source in call.inputs.values()), default=0)
        takes_a_group = bool(call.batch) or call in ahead
        if call.batch and call.kind == "data":
            continue
        depth[call] = latest + (latest % 2 != takes_a_group)
    stretches: dict[tuple[int, Call | None], list[Call]] = defaultdict(list)
    for call in sorted(depth, key=depth.__getitem__):
        stretches[depth[call], call if depth[call] % 2 else None].append(call)
    last_user = {
        earlier: call for own in stretches.values() for call in own for earlier in call.chain
    }
    spent = defaultdict(list)
    for earlier, call in last_user.items():
        spent[call].append(earlier)
    scores = {call: call.inputs[RESULT_INPUT] for call in calls if RESULT_INPUT in call.inputs}
    n_scores = Counter(scores.values())
    kept = {
        method
        for score, method in scores.items()
        if n_scores[method] > 1 or (not method.batch and depth.get(method) != depth[score])
    }
    passes = [
        Pass(own, [spent[call] for call in own], own[0] in ahead) for own in stretches.values()
    ]
    return passes, kept


def needed_by(
    task: Task, given: Mapping[Call, NDArray[np.int64]] = {}
) -> tuple[int, dict[Call, NDArray[np.bool_]]]:
    """Mark for each call the replicates that need it, counted from the replicate that is returned.

    A block is always computed whole, so that no row depends on what else was wanted. A call is not
    needed for the replicates in which its value is `given`.
    """
    size = task.block or 1
    first = block_start(task.first, size)
    start, end = task.first - first, task.first - first + task.wanted.shape[1]
    needed = {call: np.zeros(-(-end // size) * size, bool) for call in task.calls}
    for call, wanted in zip(task.ends, task.wanted, strict=True):
        needed[call][start:end] |= wanted
    for call in reversed(task.calls):
        if call in given:
            needed[call] &= ~np.isin(first + np.arange(len(needed[call])), given[call])
        lost = [spot for spot in task.lost if spot.call is call and spot.replicate >= first]
        made = needed[call].copy()
        for spot in lost:
            made[spot.replicate - first :][:1] &= spot.is_block
        if call.batch and call.inputs:
            is_whole = np.array(needed[call].reshape(-1, size).any(axis=1))
            for spot in lost:
                is_whole[(spot.replicate - first) // size :][:1] &= not spot.is_block
            made |= is_whole.repeat(size)
        for source in call.inputs.values():
            needed[source] |= made
    return first, needed
