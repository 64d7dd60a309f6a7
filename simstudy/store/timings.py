"""Find each method's median and total time without holding the time of every row."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Seconds = NDArray[np.float64]
_BATCH = 2**16  # values that are counted at a time
_LEADING_BITS = -(2**42)  # a mask that leaves a float 1,024 values between powers of two


class _Counts:
    """How often each value has occurred."""

    def __init__(self) -> None:
        self._values: Seconds = np.empty(0)
        self._counts: NDArray[Any] = np.empty(0)
        self._waiting: list[Seconds] = []
        self._size = 0

    def add(self, values: Seconds) -> None:
        self._waiting.append(values)
        self._size += values.size
        if self._size >= max(_BATCH, self._values.size):
            self._count()

    def at(self, rank: int) -> tuple[float, int]:
        """The value that has `rank` others before it, and how many are smaller."""
        self._count()
        index = int(np.searchsorted(self._counts.cumsum(), rank, side="right"))
        return float(self._values[index]), int(self._counts[:index].sum())

    def _count(self) -> None:
        self._values, which = np.unique(
            np.concatenate([self._values, *self._waiting]), return_inverse=True
        )
        self._counts = np.bincount(which, np.concatenate([self._counts, np.ones(self._size)]))
        self._waiting, self._size = [], 0


def _rounded(seconds: Seconds) -> Seconds:
    return (seconds.view(np.int64) & _LEADING_BITS).view(np.float64)


def median_and_total(
    parts: Callable[[], Iterable[tuple[str, Seconds]]],
) -> dict[str, tuple[float, float]]:
    """Find each method's exact median and total seconds, reading `parts` twice.

    The first pass counts the times rounded to about three digits, which finds the median's bin.
    The second counts the exact times in that bin alone.
    """

    def batches() -> Iterable[tuple[str, Seconds]]:
        for method, seconds in parts():
            for start in range(0, seconds.size, _BATCH):
                yield method, seconds[start : start + _BATCH]

    rough, near = (
        defaultdict[str, _Counts](_Counts),
        defaultdict[str, _Counts](_Counts),
    )
    sizes, totals = defaultdict[str, int](int), defaultdict[str, float](float)
    for method, seconds in batches():
        rough[method].add(_rounded(seconds))
        sizes[method] += seconds.size
        totals[method] += float(seconds.sum())
    # The median is the mean of the two middle times, which are one time if their number is odd.
    ranks = {method: ((size - 1) // 2, size // 2) for method, size in sizes.items()}
    bounds = {method: [rough[method].at(rank) for rank in ranks[method]] for method in ranks}
    for method, seconds in batches():
        (low, _), (high, _) = bounds[method]
        rounded = _rounded(seconds)
        near[method].add(seconds[~((rounded < low) | (rounded > high))])
    found = {}
    for method, ((_, n_below), _) in bounds.items():
        (lower, _), (upper, _) = (near[method].at(rank - n_below) for rank in ranks[method])
        found[method] = (lower + upper) / 2, totals[method]
    return found
