"""Solve ridge regression to QR's accuracy, on designs too ill-conditioned for plain Cholesky."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import blas, lapack, qr, solve_triangular

from simstudy.networks import checks
from simstudy.networks.checks import Floats

Features = Callable[[Floats], Floats]

_ROWS = 512  # of the design at a time
_PANEL = 48  # columns that LAPACK's QR takes at a time
_LEADING = 40  # directions of each block that stay out of the normal equations
_MOST_ENTRIES = 2**24  # of a design that is held whole, in 128 MiB
_MOST_STEPS = 12  # of refinement


def solve(features: Features, x: Floats, y: ArrayLike, penalty: float) -> Floats:
    """The w that minimises mean((features(x) w − y)²) + penalty ‖w‖²."""
    y, ridge = checks.finite("y", y, len(x)), len(x) * checks.positive("penalty", penalty)
    middle = features(x[len(x) // 2, None])
    n = middle.shape[1]
    # QR is as quick with few columns or a staircase of zeros, and it needs less memory.
    is_large_and_dense = _ROWS <= n <= len(x) / 2 and _leading_zeros(middle) < n / 4
    if is_large_and_dense and n * len(x) <= _MOST_ENTRIES:
        weights = _by_refinement(features, x, y, ridge, n)
        if weights is not None:
            return weights
    return _by_qr(features, x, y, ridge, n)


def _leading_zeros(block: Floats) -> int:
    return 0 if block[0, 0] else int(block.any(axis=0).argmax())


def _by_qr(features: Features, x: Floats, y: Floats, ridge: float, n: int) -> Floats:
    """R starts as the penalty's diagonal, and takes in the design, with y beside it, by blocks.

    A block's leading columns of zeros cost nothing.
    """
    r = np.zeros((n + 1, n + 1), order="F")
    np.fill_diagonal(r, np.sqrt(ridge))
    for start in range(0, len(x), _ROWS):
        rows = slice(start, start + _ROWS)
        block = np.empty((len(y[rows]), n + 1), order="F")
        block[:, :n], block[:, n] = features(x[rows]), y[rows]
        k = _leading_zeros(block)
        panel = min(_PANEL, n + 1 - k)
        updated = lapack.dtpqrt(0, panel, r[k:, k:], block[:, k:], overwrite_a=1, overwrite_b=1)[0]
        if k:
            r[k:, k:] = updated
        else:
            r = updated
    return solve_triangular(r[:n, :n], r[:n, n], check_finite=False)


def _by_refinement(features: Features, x: Floats, y: Floats, ridge: float, n: int) -> Floats | None:
    """Solve in little over half QR's arithmetic, or give None if that falls short of its accuracy.

    Rounding in AᵀA would swamp a small ridge. But smooth features of nearby points lie close to
    a few directions, which random sums of the columns find. Those go through QR, and only the
    small remainder is squared. That gives R to a few digits, and the residuals correct w.
    """
    groups = _neighbours(x, np.arange(len(x)))
    # Each block is in Fortran's order, so BLAS overwrites it with its remainder.
    blocks = np.zeros((len(groups), n + 1, max(map(len, groups)))).transpose(0, 2, 1)
    sums = np.random.default_rng(0).uniform(-1, 1, (n, _LEADING))  # any seed gives the same fit
    gram, leading = np.zeros((n + 1, n + 1), order="F"), []
    np.fill_diagonal(gram, ridge)
    gram[n, n] += blas.ddot(y, y)  # keeps y's pivot positive, and w does not depend on it
    for block, rows in zip(blocks, groups, strict=True):
        block[: len(rows), :n], block[: len(rows), n] = features(x[rows]), y[rows]
        basis = qr(block[:, :n] @ sums, mode="economic", check_finite=False)[0]
        leading.append(blas.dgemm(1, basis, block, trans_a=1))
        blas.dgemm(-1, basis, leading[-1], 1, block, overwrite_c=1)
        blas.dsyrk(1, block, 1, gram, trans=1, overwrite_c=1)
    r, failed = lapack.dpotrf(gram, overwrite_a=1)
    if failed:
        return None
    r = lapack.dtpqrt(0, _PANEL, r, np.vstack(leading), overwrite_a=1, overwrite_b=1)[0]
    r, projected = np.asfortranarray(r[:n, :n]), r[:n, n]
    weights, rounding = blas.dtrsv(r, projected), np.finfo(float).eps * blas.dnrm2(r.ravel("K"))
    for _ in range(_MOST_STEPS):
        descent = sum(part @ np.append(-weights, 1) @ part[:, :n] for part in [*leading, *blocks])
        step = blas.dtrsv(r, descent - ridge * weights, trans=1)  # as long as the change in the fit
        weights += blas.dtrsv(r, step)
        if blas.dnrm2(step) <= rounding * blas.dnrm2(weights) < np.inf:  # QR's own error
            return weights
    return None


def _neighbours(x: Floats, rows: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """Split `rows` into equal groups of nearby points, each cut across the widest coordinate."""
    count = (len(rows) + _ROWS - 1) // _ROWS  # rounded up
    if count == 1:
        return [rows]
    rows = rows[np.argsort(x[rows, x[rows].std(axis=0).argmax()], kind="stable")]
    cut = len(rows) * (count // 2) // count
    return _neighbours(x, rows[:cut]) + _neighbours(x, rows[cut:])
