"""One network trained under a prior, with its evidence and its uncertainty."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from simstudy.networks import penalised
from simstudy.networks.checks import Floats

ABSENT = 1e-9  # the prior SD of a weight that is held at 0
INTERCEPT, SLOPE = 3.0, 1.0  # the prior SDs of the line
# In log evidence. Each neuron must earn its place, or noise would make steps. Busy ones after the
# first get a credit, as their network has many more modes than the search finds. In correlated
# noise they would chase whichever turns the starts met first, so they pay by its square.
_NEURON_COST, _BUSY_CREDIT, _CORRELATION_COST = 1.0, 2.5, 10.0


class Points(NamedTuple):
    """`roots` multiply the residuals, which are `counted` as so many and correlate by `lag`."""

    t: Floats
    y: Floats
    roots: Floats
    counted: float
    lag: float = 0.0


@dataclass(frozen=True)
class Candidate:
    """`weights` are the neurons' a, c and b, an intercept and a slope. `prior` has their SDs."""

    weights: Floats
    prior: Floats
    hessian: Floats  # its lower triangle
    evidence: float  # its logarithm

    @property
    def m(self) -> int:
        return self.weights.size // 3

    def __call__(self, t: Floats) -> Floats:
        a, c, b = self.weights[:-2].reshape(3, -1)
        return expit(t[:, None] * a + b) @ c + self.weights[-2] + self.weights[-1] * t

    def jacobian(self, t: Floats) -> Floats:
        a, c, b = self.weights[:-2].reshape(3, -1)
        hidden = expit(t[:, None] * a + b)
        by_bias = c * hidden * (1 - hidden)
        return np.column_stack([by_bias * t[:, None], hidden, by_bias, np.ones(t.size), t])

    def variance(self, t: Floats) -> Floats:
        """Of the curve at `t`, by Laplace's approximation."""
        curvatures, axes = _principal(self.hessian, self.prior)
        return ((self.jacobian(t) * self.prior) @ axes) ** 2 @ (1 / curvatures)

    @property
    def freedom(self) -> float:
        """How many weights the data, rather than the prior, determine."""
        return float(np.sum(1 - 1 / _principal(self.hessian, self.prior)[0]))


def _principal(hessian: Floats, prior: Floats) -> tuple[Floats, Floats]:
    curvatures, axes = np.linalg.eigh(hessian * prior * prior[:, None])
    return np.maximum(curvatures, 1), axes  # the prior alone gives 1


def trained(start: Floats, prior: Floats, points: Points) -> Candidate:
    weights, normal = np.where(prior > ABSENT, start, 0), np.zeros((start.size + 1, start.size))
    cost = penalised.minimise(weights, prior**-2, *points, normal)
    curvatures = np.maximum(np.linalg.eigvalsh(normal[:-1] * prior * prior[:, None]), 1)
    m, busy = start.size // 3, max(1, (np.sum(1 - 1 / curvatures) - 2) / 3)
    cost += _NEURON_COST * m + _CORRELATION_COST * points.lag**2 * max(0, m - 1)
    # Each order of the neurons is a mode of its own, but for idle ones, which the prior places.
    modes = math.lgamma(1 + busy) + _BUSY_CREDIT * (busy - 1)
    evidence = modes - cost - np.log(curvatures).sum() / 2
    return Candidate(weights, prior, normal[:-1], float(evidence))


def shares(candidates: list[Candidate]) -> Floats:
    return softmax([one.evidence for one in candidates])
