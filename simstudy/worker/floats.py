"""Split a set-up value into its floats and the rest, so that two can be compared to rounding."""

from pathlib import Path
from typing import Any

import numpy as np

from simstudy.languages.foreign import Packed
from simstudy.languages.python.objects import Digester
from simstudy.store.files import replacing


class _Splitter(Digester):
    """Digests a value without its floats, and collects those in `arrays`."""

    def __init__(self) -> None:
        super().__init__()
        self.arrays: list[Any] = []

    def _stand_in(self, value: Any) -> Any:
        if isinstance(value, Packed):
            rest, arrays = value.without_floats()
            self.arrays += arrays
            return rest
        is_array = type(value) is np.ndarray and value.dtype.kind == "f"
        if is_array or isinstance(value, float | np.floating):
            self.arrays.append(np.ravel(value))
            return bytearray(repr(np.shape(value)).encode())
        return super()._stand_in(value)


def write_floats(value: Any, path: Path) -> None:
    """Save a value's floats, and a digest of the rest, for comparison with another job's.

    Each float's scale is the median absolute value in its array. That sets the tolerance for floats
    that are nearly 0.
    """
    splitter = _Splitter()
    rest = splitter.digest(value)
    arrays = [np.zeros(0), *(array.astype(np.float64) for array in splitter.arrays)]
    sizes = [np.abs(array[np.isfinite(array)]) for array in arrays]
    medians = [np.median(absolute) if absolute.size else 0 for absolute in sizes]
    scales = np.repeat(medians, list(map(len, arrays)))
    with replacing(path) as file:
        np.savez(file, rest=rest, floats=np.concatenate(arrays), scales=scales.astype(np.float32))
