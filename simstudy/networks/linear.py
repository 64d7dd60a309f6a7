"""The output weights by least squares, given the hidden ones."""

import numpy as np

from simstudy.networks.checks import Floats
from simstudy.networks.compiled import allocating_helper, entry_point, helper
from simstudy.networks.kernel import (
    Workspace,
    activate,
    mean_square_residual,
    row_dot,
    workspace,
)

# A column with less than this share of its length left after projection is rounding noise.
_DEPENDENT = 1e-14


@allocating_helper
def factor_arrays(n_weights: int, m: int, n_points: int) -> tuple[Floats, Floats]:
    """Room for Qᵀ and R of the design, each with one more column for y."""
    columns = m + 1 if n_weights > 2 * m else m
    return np.empty((columns + 1, n_points)), np.zeros((columns, columns + 1))


@helper
def remove_component(rows: Floats, i: int, basis: Floats, j: int) -> float:
    """Make rows[i] orthogonal to the unit vector basis[j], and return what was taken out."""
    component = row_dot(rows, i, basis, j)
    for k in range(rows.shape[1]):
        rows[i, k] -= component * basis[j, k]
    return component


@helper
def solve_output(weights: Floats, work: Workspace, q: Floats, r: Floats) -> None:
    """Overwrite c, and the intercept, from the activations already in `work`.

    Modified Gram-Schmidt on the design with y appended is as stable as Householder's QR, and
    at these sizes much quicker than a call to LAPACK. A dependent column gets the weight 0.
    """
    m, columns = work.hidden.shape[0], r.shape[0]
    for j in range(columns + 1):
        if j < m:
            for k in range(q.shape[1]):
                q[j, k] = work.hidden[j, k]
        else:
            for k in range(q.shape[1]):
                q[j, k] = work.y[k] if j == columns else 1.0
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


@entry_point("(f8[:, ::1], i8, f8[::1], f8[::1], f8[:, :, ::1])")
def fit_outputs(candidates: Floats, m: int, t: Floats, y: Floats, triangles: Floats) -> Floats:
    """Solve each row's output weights in place, and return the losses.

    `triangles` receives each R, which has the singular values of that row's design.
    """
    work = workspace(t, y, m)
    q, r = factor_arrays(candidates.shape[1], m, t.size)
    losses = np.empty(len(candidates))
    for row in range(len(candidates)):
        activate(candidates[row], work)
        solve_output(candidates[row], work, q, r)
        losses[row] = mean_square_residual(candidates[row], work)
        for i in range(len(r)):
            for j in range(len(r)):
                triangles[row, i, j] = r[i, j]
    return losses
