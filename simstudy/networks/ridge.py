"""Solve ridge regression by QR, for designs too ill-conditioned for the normal equations."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack, solve_triangular

from simstudy.networks import checks
from simstudy.networks.checks import Floats

_ROWS = 512  # of the design at a time, so that memory does not grow with the points
_PANEL = 48


def solve(features: Callable[[Floats], Floats], x: Floats, y: ArrayLike, penalty: float) -> Floats:
    """The w that minimises mean((features(x) w − y)²) + penalty ‖w‖².

    R starts as the penalty's diagonal, and takes in the design, with y beside it, block by block.
    A block's leading columns of zeros cost nothing.
    """
    y, n = checks.finite("y", y, len(x)), features(x[:1]).shape[1]
    r = np.zeros((n + 1, n + 1), order="F")
    np.fill_diagonal(r, np.sqrt(len(x) * checks.positive("penalty", penalty)))
    for start in range(0, len(x), _ROWS):
        rows = slice(start, start + _ROWS)
        block = np.empty((len(y[rows]), n + 1), order="F")
        block[:, :n], block[:, n] = features(x[rows]), y[rows]
        k = 0 if block[0, 0] else int(block.any(axis=0).argmax())
        panel = min(_PANEL, n + 1 - k)
        updated = lapack.dtpqrt(0, panel, r[k:, k:], block[:, k:], overwrite_a=1, overwrite_b=1)[0]
        if k:
            r[k:, k:] = updated
        else:
            r = updated
    return solve_triangular(r[:n, :n], r[:n, n], check_finite=False)
