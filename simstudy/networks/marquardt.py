"""Train by Levenberg-Marquardt, on all the weights or, by variable projection, the hidden ones."""

import numpy as np

from simstudy.networks.checks import Floats
from simstudy.networks.compiled import entry_point, helper
from simstudy.networks.kernel import (
    Workspace,
    activate,
    aligned_zeros,
    mean_square_residual,
    row_dot,
    workspace,
)
from simstudy.networks.linear import factor_arrays, remove_component, solve_output
from simstudy.networks.stopping import GAIN, GRADIENT, LIMIT, STUCK

_FIRST_DAMPING = 1e-3
_LEAST_DAMPING = 1e-16  # the rounding error of the scaled normal equations
_MOST_DAMPING = 1e20


@helper
def _loss(weights: Floats, work: Workspace, project: bool, q: Floats, r: Floats) -> float:
    activate(weights, work)
    if project:
        solve_output(weights, work, q, r)
    return mean_square_residual(weights, work)


@helper
def _linearise(weights: Floats, work: Workspace, project: bool, q: Floats, rows: Floats) -> None:
    """Fill `rows` with the residual's derivative by each weight, and last the residual."""
    t, hidden, inside, m = work.t, work.hidden, work.inside, work.hidden.shape[0]
    biases, linear = weights.size > 2 * m, 0.0 if project else 1.0
    for j in range(m):
        c = weights[m + j]
        for k in range(t.size):
            rows[j, k] = c * hidden[j, k] * (1 - hidden[j, k]) * t[k]
        for k in range(t.size):
            rows[m + j, k] = linear * hidden[j, k] * inside[k]
        for k in range(t.size if biases else 0):
            rows[2 * m + j, k] = c * hidden[j, k] * (1 - hidden[j, k]) * inside[k]
    for k in range(t.size if biases else 0):
        rows[3 * m, k] = linear * inside[k]
    for k in range(t.size):
        rows[weights.size, k] = work.residual[k]
    if project:  # Kaufman's Jacobian: only the part that the output weights cannot absorb
        for j in range(m):
            for i in range(len(q) - 1):
                remove_component(rows, j, q, i)
                if biases:
                    remove_component(rows, 2 * m + j, q, i)


@helper
def damped_step(normal: Floats, damping: float, scale: Floats, lower: Floats, step: Floats) -> bool:
    """Solve (JᵀJ + damping diag(scale)) step = Jᵀr by Cholesky. Jᵀr is `normal`'s last row."""
    # `lower` gets the factor with its diagonal inverted, and the forward solution as its last row.
    size = step.size
    for j in range(size):
        for i in range(j, size + 1):
            value = normal[i, j]
            for k in range(j):
                value -= lower[i, k] * lower[j, k]
            if i > j:
                lower[i, j] = value * lower[j, j]
            elif value + damping * scale[j] > 0:
                lower[j, j] = 1 / np.sqrt(value + damping * scale[j])
            else:
                return False
    for j in range(size - 1, -1, -1):
        value = lower[size, j]
        for i in range(j + 1, size):
            value -= lower[i, j] * step[i]
        step[j] = value * lower[j, j]
    return True


@entry_point("(f8[::1], i8, f8[::1], f8[::1], b1, f8, i8)")
def minimise(
    weights: Floats,
    m: int,
    t: Floats,
    y: Floats,
    project: bool,
    tolerance: float,
    max_evaluations: int,
) -> tuple[float, int, int, int]:
    """Improve `weights` in place. Return loss, iterations, evaluations and why it stopped.

    Each weight is scaled by the longest its Jacobian column has been, as in MINPACK, and the
    damping follows Nielsen's rule.
    """
    work, size = workspace(t, y, m), weights.size
    q, r = factor_arrays(size, m, work.t.size)
    rows = aligned_zeros((size + 1) * work.t.size).reshape((size + 1, work.t.size))
    normal, lower = np.empty((size + 1, size)), np.empty((size + 1, size))
    scale, step, trial = np.zeros(size), np.empty(size), np.empty(size)
    loss, evaluations, iterations = _loss(weights, work, project, q, r), 1, 0
    damping, growth, moved = _FIRST_DAMPING, 2.0, True
    while evaluations < max_evaluations:
        if loss == 0 or damping > _MOST_DAMPING:
            return loss, iterations, evaluations, STUCK if loss else GRADIENT
        if moved:
            _linearise(weights, work, project, q, rows)
            for j in range(size):
                for i in range(j, size + 1):
                    normal[i, j] = row_dot(rows, i, rows, j)
                scale[j] = max(scale[j], normal[j, j], 1e-200)
        moved = False
        if damped_step(normal, damping, scale, lower, step):
            promised = 0.0
            for j in range(size):
                trial[j] = weights[j] - step[j]
                promised += step[j] * (normal[size, j] + damping * scale[j] * step[j]) / t.size
            trial_loss = _loss(trial, work, project, q, r)
            evaluations += 1
            gain = loss - trial_loss
            if gain > 0:
                for j in range(size):
                    weights[j] = trial[j]
                loss, iterations, moved = trial_loss, iterations + 1, True
                agreement = 2 * gain / promised - 1
                damping *= max(1 / 3, 1 - agreement * agreement * agreement)
                damping, growth = max(damping, _LEAST_DAMPING), 2.0
            if abs(gain) <= tolerance * loss and promised <= tolerance * loss:
                return loss, iterations, evaluations, GAIN
        if not moved:
            damping, growth = damping * growth, 2 * growth
    return loss, iterations, evaluations, LIMIT
