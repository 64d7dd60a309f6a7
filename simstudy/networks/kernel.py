"""The sigmoid network's activations, loss and gradient, compiled and vectorised.

Weights are one vector: m slopes a, m output weights c and, in a network with biases, m biases b
and the intercept. Each neuron's activations are one contiguous row, and the functions that an
optimiser calls in its loop allocate nothing.
"""

from typing import NamedTuple

import numpy as np

from simstudy.networks.checks import Floats
from simstudy.networks.compiled import allocating_helper, entry_point, helper
from simstudy.networks.elementary import EXPONENT_LIMIT, exp
from simstudy.networks.lanes import WIDTH, load, repeated, store, total

_BLOCK = 2 * WIDTH  # points at a time, in two halves that are called `early` and `late`


class Workspace(NamedTuple):
    """One series padded to whole blocks, and the scratch arrays for m neurons on it."""

    points: int
    t: Floats
    y: Floats
    inside: Floats  # 1 at the points, and 0 in the padding
    spacing: float  # of an even grid, else 0
    grid: Floats  # the steps within a block, and then the time at which each block starts
    hidden: Floats  # m rows
    residual: Floats
    exponentials: Floats


@allocating_helper
def aligned_zeros(size: int) -> Floats:
    """Allocate zeros that start on a cache line, so that no load of eight straddles two."""
    room = np.zeros(size + WIDTH)
    start = -(np.int64(room.ctypes.data) // 8) % WIDTH
    return room[start : start + size]


@allocating_helper
def workspace(t: Floats, y: Floats, m: int) -> Workspace:
    """Pad a series and allocate the scratch arrays for m neurons."""
    blocks = (t.size + _BLOCK - 1) // _BLOCK  # rounded up
    padded = blocks * _BLOCK
    times, values, inside = aligned_zeros(padded), aligned_zeros(padded), aligned_zeros(padded)
    spacing = (t[-1] - t[0]) / max(t.size - 1, 1)
    rounding = 4e-16 * max(abs(t[0]), abs(t[-1]))
    for k in range(t.size):
        times[k], values[k], inside[k] = t[k], y[k], 1.0
        if abs(t[0] + k * spacing - t[k]) > rounding:
            spacing = 0.0
    hidden = aligned_zeros(m * padded).reshape((m, padded))
    grid = aligned_zeros(_BLOCK + (blocks + WIDTH - 1) // WIDTH * WIDTH)
    for k in range(_BLOCK + blocks):
        grid[k] = spacing * k if k < _BLOCK else t[(k - _BLOCK) * _BLOCK]
    residual, exponentials = aligned_zeros(padded), aligned_zeros(m * grid.size)
    return Workspace(t.size, times, values, inside, spacing, grid, hidden, residual, exponentials)


@helper
def activate(weights: Floats, work: Workspace) -> None:
    """Fill `work.hidden` with ψ(a_j t_k + b_j).

    A block is 16 points. On an even grid, exp(−a (start + step) − b) is exp(−a start − b) times
    exp(−a step), so a neuron needs one exp for each block and 16 more, and not one for each point.
    A neuron so steep that a step's exp would near the limit is computed point by point.
    """
    t, hidden, exponentials = work.t, work.hidden, work.exponentials
    m, padded = hidden.shape
    blocks, ones = padded // _BLOCK, repeated(1.0)
    if work.spacing:
        for j in range(m):
            slope = repeated(-weights[j])
            bias = repeated(weights[2 * m + j] if weights.size > 2 * m else 0.0)
            for k in range(0, work.grid.size, WIDTH):
                exponent = slope * load(work.grid, k)
                store(
                    exponentials,
                    j * work.grid.size + k,
                    exponent if k < _BLOCK else exponent - bias,
                )
        for k in range(exponentials.size):
            exponentials[k] = exp(exponentials[k])
    for j in range(m):
        a, first = weights[j], j * work.grid.size
        if work.spacing and abs(a * work.spacing) * _BLOCK < EXPONENT_LIMIT - 50:
            early, late = load(exponentials, first), load(exponentials, first + WIDTH)
            for block in range(blocks):
                at_start = repeated(exponentials[np.uint64(first + _BLOCK + block)])
                start = j * padded + block * _BLOCK
                store(hidden, start, ones / (ones + at_start * early))
                store(hidden, start + WIDTH, ones / (ones + at_start * late))
        else:
            b = weights[2 * m + j] if weights.size > 2 * m else 0.0
            for k in range(padded):
                hidden[j, k] = 1 / (1 + exp(-a * t[k] - b))


@helper
def mean_square_residual(weights: Floats, work: Workspace) -> float:
    """Fill `work.residual` with ŷ − y, from the activations already in `work`."""
    m, padded = work.hidden.shape
    intercept, squares = repeated(weights[-1] if weights.size > 2 * m else 0.0), repeated(0.0)
    for k in range(0, padded, _BLOCK):
        early, late = intercept - load(work.y, k), intercept - load(work.y, k + WIDTH)
        for j in range(m):
            c = repeated(weights[np.uint64(m + j)])
            early += c * load(work.hidden, j * padded + k)
            late += c * load(work.hidden, j * padded + k + WIDTH)
        early, late = early * load(work.inside, k), late * load(work.inside, k + WIDTH)
        store(work.residual, k, early)
        store(work.residual, k + WIDTH, late)
        squares += early * early + late * late
    return total(squares) / work.points


@helper
def loss_and_gradient(weights: Floats, work: Workspace, gradient: Floats) -> float:
    """Return the mean squared residual, and fill `gradient` with its derivatives."""
    activate(weights, work)
    loss = mean_square_residual(weights, work)
    (m, padded), scale, ones = work.hidden.shape, 2 / work.points, repeated(1.0)
    for j in range(m):
        by_slope = by_output = by_bias = repeated(0.0)
        for k in range(0, padded, WIDTH):
            active = load(work.hidden, j * padded + k)
            weighted = load(work.residual, k) * active
            through_neuron = weighted * (ones - active)
            by_output += weighted
            by_bias += through_neuron
            by_slope += through_neuron * load(work.t, k)
        gradient[j] = scale * weights[m + j] * total(by_slope)
        gradient[m + j] = scale * total(by_output)
        if weights.size > 2 * m:
            gradient[2 * m + j] = scale * weights[m + j] * total(by_bias)
    if weights.size > 2 * m:
        by_intercept = repeated(0.0)
        for k in range(0, padded, WIDTH):
            by_intercept += load(work.residual, k)
        gradient[-1] = scale * total(by_intercept)
    return loss


@helper
def row_dot(left: Floats, i: int, right: Floats, j: int) -> float:
    """left[i] · right[j], for rows that are padded as a workspace's are."""
    padded, early, late = left.shape[1], repeated(0.0), repeated(0.0)
    for k in range(0, padded, _BLOCK):
        early += load(left, i * padded + k) * load(right, j * padded + k)
        late += load(left, i * padded + k + WIDTH) * load(right, j * padded + k + WIDTH)
    return total(early + late)


@entry_point("(f8[:, ::1], i8, f8[::1], f8[::1])")
def evaluate(candidates: Floats, m: int, t: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The loss and the gradient at each row of weights."""
    work = workspace(t, y, m)
    losses, gradients = np.empty(len(candidates)), np.empty(candidates.shape)
    for row in range(len(candidates)):
        losses[row] = loss_and_gradient(candidates[row], work, gradients[row])
    return losses, gradients
