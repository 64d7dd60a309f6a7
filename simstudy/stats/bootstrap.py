"""The MCSE of a measure that has no formula for it, and of an average of correlated ones."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from simstudy.stats.estimate import Floats

RESAMPLES = 200


class Bootstrapped(NamedTuple):
    value: float
    mcse: float
    replicates: int
    batches: list[float]  # its value on each batch of replicates


def batch_count(replicates: int) -> int:
    """Replicates are dealt into this many batches, by their number, to see how measures covary."""
    return int(np.clip(replicates // 10, 2, 50))


def bootstrapped(
    measure: Callable[[Any], float], replicate: Any, batches: int, seed: int
) -> Bootstrapped:
    """`measure` takes the positions of some rows, whose numbers are in `replicate`."""
    size, rng = len(replicate), np.random.default_rng(seed)
    if not size:
        return Bootstrapped(math.nan, math.nan, 0, [math.nan] * batches)
    value = measure(np.arange(size))
    draws = np.array([measure(rng.integers(size, size=size)) for _ in range(RESAMPLES)])
    draws = draws[np.isfinite(draws)]
    mcse = float(np.std(draws - draws[0], ddof=1)) if size > 1 and draws.size > 1 else math.nan
    members = [np.flatnonzero(replicate % batches == batch) for batch in range(batches)]
    return Bootstrapped(
        value, mcse, size, [measure(own) if own.size > 1 else math.nan for own in members]
    )


def mcse_of_average(errors: Floats, groups: Sequence[int], batches: Floats | None) -> float:
    """Values of different `groups` are independent. `batches` has a row for each value.

    Where the batches cannot show how two values of one group correlate, they are taken to move
    as one.
    """
    correlation = np.equal.outer(groups, groups).astype(float)
    if (
        batches is not None
        and (batches := batches[:, np.isfinite(batches).all(axis=0)]).shape[1] > 4
    ):
        with np.errstate(all="ignore"):
            correlation *= np.nan_to_num(np.corrcoef(batches), nan=1)
    return (
        math.sqrt(max(errors @ correlation @ errors, 0)) / errors.size
        if np.isfinite(errors).all()
        else math.nan
    )
