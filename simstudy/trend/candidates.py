"""Train one candidate network under a prior, and find its evidence and its uncertainty."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from simstudy.networks import penalised
from simstudy.networks.checks import Floats

ABSENT = 1e-9  # the prior SD of a weight that is held at 0
INTERCEPT, SLOPE = 3.0, 1.0  # the prior SDs of the line
# These three adjust the log evidence. Each neuron must earn its place, or noise would make steps.
_NEURON_COST = 1.0
# A busy neuron is one whose weights the data determine. Each after the first gets a credit, as its
# network has many more modes than the search finds.
_BUSY_CREDIT = 2.5
# In correlated noise, neurons would chase whichever turns the starts met first. So each after the
# first also pays this much, times the square of the autocorrelation.
_CORRELATION_COST = 10.0


class Points(NamedTuple):
    """Holds the data that a network is trained on, with the model for their noise.

    The residuals times `sqrt_weights` are AR(1) noise, and `counted` is their effective number.
    """

    t: Floats
    y: Floats
    sqrt_weights: Floats
    counted: float
    autocorrelation: float = 0.0


@dataclass(frozen=True)
class Candidate:
    """A trained network that may be the trend. Call it with times to evaluate it.

    `weights` are the neurons' a, c and b, an intercept and a slope. `prior` has their SDs.
    """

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
        """Return the posterior variance of the curve at `t`, by Laplace's approximation."""
        curvatures, axes = _principal(self.hessian, self.prior)
        return ((self.jacobian(t) * self.prior) @ axes) ** 2 @ (1 / curvatures)

    @property
    def freedom(self) -> float:
        """The effective degrees of freedom: how many weights the data, not the prior, determine."""
        return float(np.sum(1 - 1 / _principal(self.hessian, self.prior)[0]))


def _principal(hessian: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """Return the posterior's curvatures and their axes, with the weights in units of prior SDs."""
    curvatures, axes = np.linalg.eigh(hessian * prior * prior[:, None])
    return np.maximum(curvatures, 1), axes  # the prior alone gives 1


def trained(start: Floats, prior: Floats, points: Points) -> Candidate:
    """Train a network to its posterior mode, and score it by its log evidence.

    The evidence is Laplace's approximation, with our own costs and credits for neurons.
    """
    weights = np.where(prior > ABSENT, start, 0)
    normal = np.zeros((start.size + 1, start.size))  # gets the Hessian, and then the gradient
    cost = penalised.minimise(weights, prior**-2, *points, normal)
    curvatures = np.maximum(np.linalg.eigvalsh(normal[:-1] * prior * prior[:, None]), 1)
    m = start.size // 3
    busy = max(1, (np.sum(1 - 1 / curvatures) - 2) / 3)  # the line takes 2 df, and a neuron 3
    cost += _NEURON_COST * m + _CORRELATION_COST * points.autocorrelation**2 * max(0, m - 1)
    # Each order of the neurons is a mode of its own, but for idle ones, which the prior places.
    modes = math.lgamma(1 + busy) + _BUSY_CREDIT * (busy - 1)
    evidence = modes - cost - np.log(curvatures).sum() / 2
    return Candidate(weights, prior, normal[:-1], float(evidence))


def shares(candidates: list[Candidate]) -> Floats:
    """Return the candidates' weights in the average, in proportion to their evidence."""
    return softmax([candidate.evidence for candidate in candidates])
