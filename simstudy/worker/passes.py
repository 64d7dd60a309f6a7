"""Put a task's calls in order, and find the replicates for which each is needed."""

import math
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

    Python data, a method in R and a Python score make three passes. Within one, a step may hand a
    value on through a file or a global. Batched data are drawn on demand, and are in no pass.

    Also return the methods whose result must be copied: it has several scores, or one in a later
    pass.
    """
    # Calls that go replicate by replicate have even depths, and those that take a group odd ones.
    depth: dict[Call, int] = {}
    stretches: dict[tuple[int, Call | None], list[Call]] = defaultdict(list)
    for call in calls:
        if call.batch and call.kind == "data":
            continue
        latest = max((depth.get(source, 0) for source in call.inputs.values()), default=0)
        takes_a_group, follows_a_group = bool(call.batch) or call in ahead, latest % 2 == 1
        depth[call] = latest if takes_a_group == follows_a_group else latest + 1
        stretches[depth[call], call if takes_a_group else None].append(call)
    in_order = sorted(stretches.values(), key=lambda stretch: depth[stretch[0]])
    last_user = {
        earlier: call for stretch in in_order for call in stretch for earlier in call.chain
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
        Pass(stretch, [spent[call] for call in stretch], stretch[0] in ahead)
        for stretch in in_order
    ]
    return passes, kept


def needed_by(
    task: Task, given: Mapping[Call, NDArray[np.int64]] = {}
) -> tuple[int, dict[Call, NDArray[np.bool_]]]:
    """Mark for each call the replicates that need it, and return the marks with their start.

    The marks start at the first replicate of the task's first block. A block is always computed
    whole, so that no row depends on what else was wanted. A call is not needed for the replicates
    in which its value is `given`.
    """
    size = task.block or 1
    first = block_start(task.first, size)
    start, end = task.first - first, task.first - first + task.wanted.shape[1]
    needed = {call: np.zeros(math.ceil(end / size) * size, bool) for call in task.calls}
    for call, wanted in zip(task.ends, task.wanted, strict=True):
        needed[call][start:end] |= wanted
    for call in reversed(task.calls):
        if call in given:
            needed[call] &= ~np.isin(first + np.arange(len(needed[call])), given[call])
        lost = [spot for spot in task.lost if spot.call is call and spot.replicate >= first]
        made = needed[call].copy()
        # A call that is known to crash is not made, and so needs no inputs. Its place may lie
        # beyond the task's end, which a slice allows for.
        for spot in lost:
            if not spot.is_block:
                made[spot.replicate - first :][:1] = False
        if call.batch and call.inputs:
            is_whole = np.array(needed[call].reshape(-1, size).any(axis=1))
            for spot in lost:
                if spot.is_block:
                    is_whole[(spot.replicate - first) // size :][:1] = False
            made |= is_whole.repeat(size)
        for source in call.inputs.values():
            needed[source] |= made
    return first, needed
