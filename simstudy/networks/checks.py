"""Argument checks shared by the public functions, made once at the edge."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
_NUMBERS = (int, float, np.integer, np.floating)


def count(name: str, value: float) -> int:
    whole = isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(value)


def positive(name: str, value: float, *, or_zero: bool = False) -> float:
    if not isinstance(value, _NUMBERS) or not 0 <= value < np.inf or (value == 0 and not or_zero):
        bound = "0 or more" if or_zero else "above 0"
        raise ValueError(f"{name} must be a finite number, {bound}, not {value!r}")
    return float(value)


def one_of(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def finite(name: str, values: ArrayLike, *shape: int | None) -> Floats:
    """`values` as contiguous, writable floats of this shape, where None is any length but 0."""
    array = np.asarray(values, np.float64, order="C")
    fits = array.ndim == len(shape) and array.size > 0
    for found, wanted in zip(array.shape, shape, strict=False):
        fits &= wanted in (None, found)
    if not fits:
        wanted_shape = ", ".join("any" if size is None else str(size) for size in shape)
        raise ValueError(f"{name} must have the shape ({wanted_shape}), not {array.shape}")
    if np.count_nonzero(np.isfinite(array)) < array.size:  # quicker than `all` on small arrays
        raise ValueError(f"{name} must be finite, but holds NaN or infinity")
    return array if array.flags.writeable else array.copy()


def series(t: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    times = finite("t", t, None)
    return times, finite("y", y, times.size)
