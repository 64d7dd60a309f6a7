"""The sigmoid network's activations, loss and gradient, compiled and vectorised.

Weights are one vector: m slopes a, m output weights c and, in a network with biases, m biases b
and the intercept. Each neuron's activations are one contiguous row, and the functions that an
optimiser calls in its loop allocate nothing.
"""

from typing import NamedTuple

import numpy as np

from simstudy.networks.checks import Floats
from simstudy.networks.compiled import allocating_helper, entry_point, helper, summing_helper
from simstudy.networks.exponential import EXPONENT_LIMIT, exp

_BLOCK = 32


class Workspace(NamedTuple):
    """One series, and the scratch arrays for m neurons on it."""

    t: Floats
    y: Floats
    spacing: float  # of an even grid, else 0
    hidden: Floats  # m rows, padded to whole blocks
    residual: Floats
    exponentials: Floats


@allocating_helper
def workspace(t: Floats, y: Floats, m: int) -> Workspace:
    spacing = (t[-1] - t[0]) / max(t.size - 1, 1)
    rounding = 4e-16 * max(abs(t[0]), abs(t[-1]))
    for k in range(t.size):
        if abs(t[0] + k * spacing - t[k]) > rounding:
            spacing = 0.0
            break
    blocks = -(-t.size // _BLOCK)
    hidden = np.empty((m, blocks * _BLOCK))
    return Workspace(
        t, y, spacing, hidden, np.empty(t.size), np.zeros(_BLOCK + -(-blocks // 8) * 8)
    )


@helper
def activate(weights: Floats, work: Workspace) -> None:
    """Fill `work.hidden` with ψ(a_j t_k + b_j)."""
    t, hidden, exponentials = work.t, work.hidden, work.exponentials
    m = hidden.shape[0]
    blocks = hidden.shape[1] // _BLOCK
    # Not the constant, which would be unrolled instead of vectorised.
    block_size = np.uint64(hidden.shape[1] // blocks)
    for j in range(m):
        a = weights[j]
        b = weights[2 * m + j] if weights.size > 2 * m else 0.0
        if work.spacing == 0 or not abs(a * work.spacing) * _BLOCK < EXPONENT_LIMIT - 50:
            for k in range(t.size):
                hidden[j, k] = 1 / (1 + exp(-a * t[k] - b))
            continue
        # On an even grid each exp is that of a block's start times that of a step within it.
        for k in range(_BLOCK):
            exponentials[k] = -a * work.spacing * k
        for block in range(blocks):
            exponentials[_BLOCK + block] = -a * t[block * _BLOCK] - b
        for k in range(exponentials.size):
            exponentials[k] = exp(exponentials[k])
        for block in range(blocks):
            at_start, start = exponentials[_BLOCK + block], np.uint64(block * _BLOCK)
            for step in range(block_size):
                hidden[j, start + step] = 1 / (1 + at_start * exponentials[step])


@summing_helper
def mean_square_residual(weights: Floats, work: Workspace) -> float:
    """Fill `work.residual` with ŷ − y, from the activations already in `work`."""
    y, hidden, residual = work.y, work.hidden, work.residual
    m = hidden.shape[0]
    intercept = weights[-1] if weights.size > 2 * m else 0.0
    for k in range(y.size):
        residual[k] = intercept - y[k]
    for j in range(m):
        c = weights[m + j]
        for k in range(y.size):
            residual[k] += c * hidden[j, k]
    total = 0.0
    for k in range(y.size):
        total += residual[k] * residual[k]
    return total / y.size


@summing_helper
def loss_and_gradient(weights: Floats, work: Workspace, gradient: Floats) -> float:
    activate(weights, work)
    loss = mean_square_residual(weights, work)
    t, hidden, residual = work.t, work.hidden, work.residual
    m, scale = hidden.shape[0], 2 / t.size
    for j in range(m):
        by_slope = by_output = by_bias = 0.0
        for k in range(t.size):
            weighted = residual[k] * hidden[j, k]
            through_neuron = weighted * (1 - hidden[j, k])
            by_output += weighted
            by_bias += through_neuron
            by_slope += through_neuron * t[k]
        gradient[j] = scale * weights[m + j] * by_slope
        gradient[m + j] = scale * by_output
        if weights.size > 2 * m:
            gradient[2 * m + j] = scale * weights[m + j] * by_bias
    if weights.size > 2 * m:
        total = 0.0
        for k in range(t.size):
            total += residual[k]
        gradient[-1] = scale * total
    return loss


@summing_helper
def row_dot(left: Floats, i: int, right: Floats, j: int) -> float:
    """left[i] · right[j], without the cost of making views."""
    total = 0.0
    for k in range(left.shape[1]):
        total += left[i, k] * right[j, k]
    return total


@entry_point("(f8[:, ::1], i8, f8[::1], f8[::1])")
def evaluate(candidates: Floats, m: int, t: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The loss and the gradient at each row of weights."""
    work = workspace(t, y, m)
    losses, gradients = np.empty(len(candidates)), np.empty(candidates.shape)
    for row in range(len(candidates)):
        losses[row] = loss_and_gradient(candidates[row], work, gradients[row])
    return losses, gradients
