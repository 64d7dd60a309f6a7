"""The network ŷ(t) = Σ_j c_j ψ(a_j t), with ψ logistic, and its extension with biases."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from simstudy.networks import checks, kernel
from simstudy.networks.checks import Floats


@dataclass(frozen=True)
class Network:
    """ŷ(t) = intercept + Σ_j c_j ψ(a_j t + b_j), over m neurons.

    `weights` holds a, then c and, only in a network with biases, b and the intercept.
    """

    weights: Floats
    m: int

    def __post_init__(self) -> None:
        weights, m = checks.finite("weights", self.weights, None), checks.count("m", self.m)
        if weights.size not in (2 * m, 3 * m + 1):
            raise ValueError(
                f"{m} neurons take {2 * m} weights, or {3 * m + 1} with biases, not {weights.size}"
            )
        object.__setattr__(self, "weights", weights)
        object.__setattr__(self, "m", m)

    @property
    def has_biases(self) -> bool:
        return self.weights.size > 2 * self.m

    @property
    def a(self) -> Floats:
        return self.weights[: self.m]

    @property
    def c(self) -> Floats:
        return self.weights[self.m : 2 * self.m]

    def hidden(self, t: ArrayLike) -> Floats:
        """The activations: a row for each time and a column for each neuron."""
        inputs = np.multiply.outer(np.asarray(t, np.float64), self.a)
        return expit(inputs + self.weights[2 * self.m : -1] if self.has_biases else inputs)

    def __call__(self, t: ArrayLike) -> Floats:
        return self.hidden(t) @ self.c + (self.weights[-1] if self.has_biases else 0.0)

    def jacobian(self, t: Floats) -> Floats:
        """∂ŷ(t_k)/∂weights, with a row for each time."""
        hidden = self.hidden(t)
        by_bias = self.c * hidden * (1 - hidden)
        columns = [by_bias * t[:, None], hidden]
        return np.hstack([*columns, by_bias, np.ones((t.size, 1))] if self.has_biases else columns)

    def loss_and_gradient(self, t: ArrayLike, y: ArrayLike) -> tuple[float, Floats]:
        """The mean squared residual and its gradient, from the compiled kernel."""
        losses, gradients = kernel.evaluate(self.weights[None], self.m, *checks.series(t, y))
        return float(losses[0]), gradients[0]
