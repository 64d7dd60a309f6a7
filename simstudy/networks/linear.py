"""Solve for the output weights by least squares, given the hidden ones."""

import numpy as np

from simstudy.networks.checks import Floats
from simstudy.networks.compiled import allocating_helper, entry_point, helper
from simstudy.networks.kernel import (
    Workspace,
    activate,
    aligned_zeros,
    mean_square_residual,
    row_dot,
    workspace,
)

# A column with less than this share of its length left after projection is rounding noise.
_DEPENDENT = 1e-14
_ORTHOGONAL, _MOST_SWEEPS = 1e-16, 30  # the squared cosine between two rows


@allocating_helper
def factor_arrays(n_weights: int, m: int, padded: int) -> tuple[Floats, Floats]:
    """Allocate Qᵀ of the design with one more row for y, and R with one more column."""
    columns = m + 1 if n_weights > 2 * m else m
    q = aligned_zeros((columns + 1) * padded).reshape((columns + 1, padded))
    return q, np.zeros((columns, columns + 1))


@helper
def remove_component(rows: Floats, i: int, basis: Floats, j: int) -> float:
    """Make rows[i] orthogonal to the unit vector basis[j], and return what was taken out."""
    component = row_dot(rows, i, basis, j)
    for k in range(rows.shape[1]):
        rows[i, k] -= component * basis[j, k]
    return component


@helper
def solve_output(weights: Floats, work: Workspace, q: Floats, r: Floats) -> None:
    """Set the output weights and the intercept by least squares on the activations in `work`.

    Modified Gram-Schmidt on the design with y appended is as stable as Householder's QR, and
    at these sizes much quicker than a call to LAPACK. A dependent column gets the weight 0.
    """
    m, columns = work.hidden.shape[0], r.shape[0]
    for j in range(columns + 1):
        if j < m:
            for k in range(q.shape[1]):
                q[j, k] = work.hidden[j, k] * work.inside[k]
        else:
            for k in range(q.shape[1]):
                q[j, k] = work.y[k] if j == columns else work.inside[k]
        length = np.sqrt(row_dot(q, j, q, j))
        for i in range(j):
            r[i, j] = remove_component(q, j, q, i)
        if j < columns:
            left = np.sqrt(row_dot(q, j, q, j))
            r[j, j] = left if left > _DEPENDENT * length + 1e-100 else 0.0
            scale = 1 / left if r[j, j] else 0.0
            for k in range(q.shape[1]):
                q[j, k] *= scale
    for j in range(columns - 1, -1, -1):
        value = r[j, columns] / r[j, j] if r[j, j] else 0.0
        weights[m + j if j < m else -1] = value
        for i in range(j):
            r[i, columns] -= r[i, j] * value


@helper
def _has_full_rank(r: Floats, tolerance: float) -> bool:
    """Whether R's least singular value exceeds `tolerance` times its greatest. R is overwritten.

    Jacobi's rotations make the rows orthogonal, and their lengths are then the singular values.
    LAPACK's would depend on the processor in their last bits, and with them a close call.
    """
    size, least, greatest = len(r), np.inf, 0.0
    for i in range(size):
        least, greatest = min(least, r[i, i]), max(greatest, r[i, i])
    if not least > tolerance * greatest:  # the diagonal lies between the extreme singular values
        return False
    for _ in range(_MOST_SWEEPS):
        least, greatest, rotated = np.inf, 0.0, False
        for i in range(size):
            for j in range(i + 1):
                first = second = cross = 0.0
                for k in range(size):
                    first, second = first + r[i, k] * r[i, k], second + r[j, k] * r[j, k]
                    cross += r[i, k] * r[j, k]
                if i == j:
                    least, greatest = min(least, first), max(greatest, first)
                elif cross * cross > _ORTHOGONAL * first * second:
                    gap, rotated = (second - first) / (2 * cross), True
                    tangent = (1.0 if gap >= 0 else -1.0) / (abs(gap) + np.sqrt(1 + gap * gap))
                    cosine = 1 / np.sqrt(1 + tangent * tangent)
                    for k in range(size):
                        of_i, of_j = cosine * r[i, k], cosine * r[j, k]
                        r[i, k], r[j, k] = of_i - tangent * of_j, of_j + tangent * of_i
        if not rotated:
            break
    return least > tolerance * tolerance * greatest


@entry_point("(f8[:, ::1], i8, f8[::1], f8[::1], f8)")
def fit_outputs(
    candidates: Floats, m: int, t: Floats, y: Floats, rank_tolerance: float
) -> tuple[Floats, Floats]:
    """Solve each row's output weights in place. Return the losses, and 1 for a full rank."""
    work = workspace(t, y, m)
    q, r = factor_arrays(candidates.shape[1], m, work.t.size)
    losses, full_rank = np.empty(len(candidates)), np.empty(len(candidates))
    for row in range(len(candidates)):
        activate(candidates[row], work)
        solve_output(candidates[row], work, q, r)
        losses[row] = mean_square_residual(candidates[row], work)
        for i in range(len(r)):
            for j in range(i):
                r[i, j] = 0.0
        full_rank[row] = _has_full_rank(r, rank_tolerance)
    return losses, full_rank
