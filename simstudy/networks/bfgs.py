"""Train a network by BFGS, with a weak Wolfe line search and an unscaled dense inverse Hessian."""

import numpy as np

from simstudy.networks.checks import Floats
from simstudy.networks.compiled import entry_point, helper
from simstudy.networks.kernel import Workspace, loss_and_gradient, workspace
from simstudy.networks.stopping import GAIN, GRADIENT, LIMIT, STUCK

_DECREASE, _CURVATURE = 1e-4, 0.9  # the constants of Wolfe's two conditions
_MAX_TRIALS = 40


@helper
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(left.size):
        total += left[i] * right[i]
    return total


@helper
def _multiply(symmetric: Floats, vector: Floats, product: Floats) -> None:
    for i in range(vector.size):
        product[i] = 0.0
    for j in range(vector.size):
        entry = vector[j]
        for i in range(vector.size):
            product[i] += symmetric[j, i] * entry


@helper
def _line_search(
    weights: Floats,
    loss: float,
    direction: Floats,
    slope: float,
    step: float,
    work: Workspace,
    trial: Floats,
    trial_gradient: Floats,
) -> tuple[float, int]:
    """Leave a Wolfe point in `trial`. Return its loss, or NaN if none, and the evaluations."""
    lower, upper = 0.0, np.inf
    for evaluations in range(1, _MAX_TRIALS + 1):
        for i in range(weights.size):
            trial[i] = weights[i] - step * direction[i]
        trial_loss = loss_and_gradient(trial, work, trial_gradient)
        if not trial_loss <= loss + _DECREASE * step * slope:
            upper = step
            if lower > 0:
                step = (lower + upper) / 2
            else:
                to_minimum = -slope * step / (2 * (trial_loss - loss - slope * step))
                step *= min(to_minimum, 0.5) if to_minimum > 0.1 else 0.1
        elif -_dot(trial_gradient, direction) < _CURVATURE * slope:
            lower = step
            step = (lower + upper) / 2 if upper < np.inf else 4 * step
        else:
            return trial_loss, evaluations
    return np.nan, _MAX_TRIALS


@helper
def _update(inverse: Floats, moved: Floats, change: Floats, scratch: Floats) -> None:
    """Update the inverse Hessian: H ← (I − ρsyᵀ) H (I − ρysᵀ) + ρssᵀ, as H + suᵀ + usᵀ."""
    curvature = _dot(moved, change)
    if not curvature > 0:
        return
    _multiply(inverse, change, scratch)
    along = (1 + _dot(change, scratch) / curvature) / 2
    for i in range(moved.size):
        scratch[i] = (along * moved[i] - scratch[i]) / curvature
    for i in range(moved.size):
        s, u = moved[i], scratch[i]
        for j in range(moved.size):
            inverse[i, j] += s * scratch[j] + u * moved[j]


@entry_point("(f8[::1], i8, f8[::1], f8[::1], f8, f8, i8)")
def minimise(
    weights: Floats,
    m: int,
    t: Floats,
    y: Floats,
    tolerance: float,
    gradient_tolerance: float,
    max_iterations: int,
) -> tuple[float, int, int, int]:
    """Improve `weights` in place. Return loss, iterations, evaluations and why it stopped."""
    work, size = workspace(t, y, m), weights.size
    gradient, trial, trial_gradient = np.empty(size), np.empty(size), np.empty(size)
    direction, moved, change = np.empty(size), np.empty(size), np.empty(size)
    inverse = np.zeros((size, size))
    for i in range(size):
        inverse[i, i] = 1.0
    loss, evaluations = loss_and_gradient(weights, work, gradient), 1
    for iteration in range(max_iterations):
        steepest = 0.0
        for i in range(size):
            steepest = max(steepest, abs(gradient[i]))
        if steepest < gradient_tolerance:
            return loss, iteration, evaluations, GRADIENT
        _multiply(inverse, gradient, direction)  # uphill: the search steps against it
        slope = -_dot(gradient, direction)
        if not slope < 0:
            return loss, iteration, evaluations, STUCK
        step = min(1.0, 1 / np.sqrt(-slope)) if iteration == 0 else 1.0
        new_loss, trials = _line_search(
            weights, loss, direction, slope, step, work, trial, trial_gradient
        )
        evaluations += trials
        if np.isnan(new_loss):
            return loss, iteration, evaluations, STUCK
        for i in range(size):
            moved[i], change[i] = trial[i] - weights[i], trial_gradient[i] - gradient[i]
            weights[i], gradient[i] = trial[i], trial_gradient[i]
        gain, loss = loss - new_loss, new_loss
        if gain <= tolerance * loss:
            return loss, iteration + 1, evaluations, GAIN
        _update(inverse, moved, change, direction)
    return loss, max_iterations, evaluations, LIMIT
