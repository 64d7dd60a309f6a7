"""Notice draws that repeat, as when several batches were run from one seed."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_RUN = 12  # different values, which chance does not bring twice in the same order
_FEWEST_VALUES = 10


def repeated_rows(values: NDArray[np.float64]) -> tuple[int, int] | None:
    """Find a draw and its copy, if one cell's values repeat more than chance allows.

    A discrete estimate repeats too, but in no order, and some of its values more often than others.
    """
    present = np.flatnonzero(~np.isnan(values))
    _, codes, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    if counts.size < _FEWEST_VALUES or counts.max() == 1:
        return None
    if counts.min() == counts.max():
        first, second = present[codes == codes[0]][:2]
        return int(first), int(second)
    if codes.size < 2 * _RUN:
        return None
    starts = np.flatnonzero(sliding_window_view(counts[codes] > 1, _RUN).all(axis=1))
    runs = sliding_window_view(codes, _RUN)[starts]
    is_varied = (np.diff(np.sort(runs), axis=1) > 0).all(axis=1)
    seen: dict[bytes, int] = {}
    for start, run in zip(starts[is_varied].tolist(), runs[is_varied], strict=True):
        if (earlier := seen.setdefault(run.tobytes(), start)) != start:
            return int(present[earlier]), int(present[start])
    return None
