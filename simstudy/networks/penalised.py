"""Train a network with biases and a linear term under normal priors, by Levenberg-Marquardt.

The weights are a, c and b, then the intercept and the linear term's slope.
"""

import numpy as np

from simstudy.networks.checks import Floats
from simstudy.networks.compiled import entry_point, helper
from simstudy.networks.kernel import Workspace, activate, aligned_zeros, row_dot, workspace
from simstudy.networks.marquardt import damped_step

LEAST_VARIANCE = 1e-12  # keeps the logarithm of a perfect fit's loss finite
_TOLERANCE, _MOST_EVALUATIONS = 2e-3, 150


@helper
def _whiten(rows: Floats, j: int, points: int, autocorrelation: float) -> None:
    """Turn a row of AR(1) noise into independent shocks."""
    if autocorrelation:
        previous = rows[j, 0]
        for k in range(1, points):
            rows[j, k], previous = rows[j, k] - autocorrelation * previous, rows[j, k]
        rows[j, 0] *= np.sqrt(1 - autocorrelation * autocorrelation)


@helper
def _loss(
    weights: Floats, work: Workspace, sqrt_weights: Floats, autocorrelation: float, rows: Floats
) -> float:
    """The weighted sum of squares. The weighted residual is left in the last of `rows`."""
    activate(weights, work)
    m, last = work.hidden.shape[0], weights.size
    intercept, slope = weights[last - 2], weights[last - 1]
    for k in range(sqrt_weights.size):
        rows[last, k] = intercept + slope * work.t[k] - work.y[k]
    for j in range(m):
        c = weights[m + j]
        for k in range(sqrt_weights.size):
            rows[last, k] += c * work.hidden[j, k]
    for k in range(sqrt_weights.size):
        rows[last, k] *= sqrt_weights[k]
    _whiten(rows, last, sqrt_weights.size, autocorrelation)
    return row_dot(rows, last, rows, last) + LEAST_VARIANCE * sqrt_weights.size


@helper
def _cost(weights: Floats, precision: Floats, loss: float, points: float) -> float:
    total = points * np.log(loss)
    for j in range(weights.size):
        total += precision[j] * weights[j] * weights[j]
    return total / 2


@helper
def _linearise(
    weights: Floats, work: Workspace, sqrt_weights: Floats, autocorrelation: float, rows: Floats
) -> None:
    m, hidden = work.hidden.shape[0], work.hidden
    for j in range(m):
        c = weights[m + j]
        for k in range(sqrt_weights.size):
            rows[m + j, k] = hidden[j, k] * sqrt_weights[k]
        for k in range(sqrt_weights.size):
            rows[2 * m + j, k] = c * (1 - hidden[j, k]) * rows[m + j, k]
        for k in range(sqrt_weights.size):
            rows[j, k] = rows[2 * m + j, k] * work.t[k]
    for k in range(sqrt_weights.size):
        rows[3 * m, k], rows[3 * m + 1, k] = sqrt_weights[k], sqrt_weights[k] * work.t[k]
    for j in range(weights.size):
        _whiten(rows, j, sqrt_weights.size, autocorrelation)


@entry_point("(f8[::1], f8[::1], f8[::1], f8[::1], f8[::1], f8, f8, f8[:, ::1])")
def minimise(
    weights: Floats,
    precision: Floats,
    t: Floats,
    y: Floats,
    sqrt_weights: Floats,
    points: float,
    autocorrelation: float,
    normal: Floats,
) -> float:
    """Move `weights` to the posterior's mode, and return minus the log posterior there.

    The residuals times `sqrt_weights` are AR(1) noise of unknown variance, and `points` is their
    effective number. `normal` gets the lower triangle of the Gauss-Newton Hessian, with the
    gradient as one more row.
    """
    size = weights.size
    work = workspace(t, y, (size - 2) // 3)
    rows = aligned_zeros((size + 1) * work.t.size).reshape((size + 1, work.t.size))
    lower, scale = np.empty((size + 1, size)), np.empty(size)
    step, trial = np.empty(size), np.empty(size)
    loss = _loss(weights, work, sqrt_weights, autocorrelation, rows)
    cost, damping, moved, gain = _cost(weights, precision, loss, points), 1e-3, True, np.inf
    for evaluation in range(_MOST_EVALUATIONS + 1):
        if moved:
            _linearise(weights, work, sqrt_weights, autocorrelation, rows)
            for j in range(size):
                for i in range(j, size + 1):
                    normal[i, j] = row_dot(rows, i, rows, j) * (points / loss)
                normal[j, j] += precision[j]
                normal[size, j] += precision[j] * weights[j]
                scale[j] = normal[j, j]
        if gain < _TOLERANCE or damping > 1e8 or evaluation == _MOST_EVALUATIONS:
            break
        moved = False
        if damped_step(normal, damping, scale, lower, step):
            for j in range(size):
                trial[j] = weights[j] - step[j]
            trial_loss = _loss(trial, work, sqrt_weights, autocorrelation, rows)
            trial_cost = _cost(trial, precision, trial_loss, points)
            if trial_cost < cost:
                for j in range(size):
                    weights[j] = trial[j]
                gain, cost, loss, moved = cost - trial_cost, trial_cost, trial_loss, True
        damping = max(damping / 5, 1e-14) if moved else damping * 4
    return cost
