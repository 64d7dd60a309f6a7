"""Zhang and Hu's random RBF network on [0, 1]^d. Points are the rows of an array."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.special import erf

from simstudy.networks import checks, ridge
from simstudy.networks.checks import Floats
from simstudy.networks.elementary import exp_above

Function = Callable[[Floats], Floats]

MARGIN = 0.1
_BLOCK = 2**16  # entries of the design at a time, which fit the processor's cache
# A Gaussian counts as 0 below exp(−50): products of tiny ones turn subnormal, which is slow.
_FAINT = -50.0


@dataclass(frozen=True)
class Layer:
    """n Gaussians of peak 1. `widths` holds θ: one column, or one for each coordinate.

    With `alpha`, each is 0 wherever a coordinate is further than that from its centre's.
    """

    centres: Floats
    widths: Floats
    alpha: float | None = None

    def __post_init__(self) -> None:
        centres = checks.finite("centres", self.centres, None, None)
        columns = 1 if np.shape(self.widths)[1:] == (1,) else centres.shape[1]
        widths = checks.finite("widths", self.widths, len(centres), columns)
        checks.positive("the least width", widths.min())
        if self.alpha is not None:
            checks.positive("alpha", self.alpha)
        object.__setattr__(self, "centres", centres)
        object.__setattr__(self, "widths", np.broadcast_to(widths, centres.shape))

    def part(self, nodes: slice | NDArray[np.intp]) -> "Layer":
        return Layer(self.centres[nodes], self.widths[nodes], self.alpha)

    def design(self, x: ArrayLike) -> Floats:
        """The activations, with a row for each point and a column for each node."""
        x = checks.finite("x", x, None, self.centres.shape[1])
        # −Σ θ (x − y)², expanded into one matrix product. Centring lessens the cancellation.
        u, v, theta = x - 0.5, self.centres - 0.5, self.widths
        of_points = np.hstack([u * u, u, np.ones((len(u), 1))])
        of_nodes = np.hstack([-theta, 2 * theta * v, -(theta * v * v).sum(axis=1, keepdims=True)])
        by_node = of_nodes @ of_points.T  # its transpose has the order that LAPACK wants
        exp_above(by_node.reshape(-1), _FAINT)
        for j in range(x.shape[1] if self.alpha else 0):
            by_node *= np.abs(self.centres[:, j, None] - x[:, j]) <= self.alpha
        return by_node.T


@dataclass(frozen=True)
class RbfNetwork:
    """A weighted sum of a layer's Gaussians. Call it with points to evaluate it."""

    layer: Layer
    weights: Floats

    def __call__(self, x: ArrayLike) -> Floats:
        layer, x = self.layer, checks.finite("x", x, None, self.layer.centres.shape[1])
        total, nodes = np.zeros(len(x)), min(len(self.weights), 256)
        for first in range(0, len(self.weights), nodes):
            columns = slice(first, first + nodes)
            part = layer.part(columns)
            for start in range(0, len(x), _BLOCK // nodes):
                rows = slice(start, start + _BLOCK // nodes)
                total[rows] += part.design(x[rows]) @ self.weights[columns]
        return total


def _sobol(rng: Generator, n: int, d: int) -> Floats:
    from scipy.stats import qmc  # slow to import

    return qmc.Sobol(d, rng=rng).random_base2((n - 1).bit_length())[:n]


def random_layer(
    rng: Generator, n: int, d: int, omega: float, *, widths: str = "node", draws: str = "uniform"
) -> Layer:
    """Draw centres on [0, 1]^d, and widths on (0, Ω] for each `node` or each `coordinate`."""
    n, d, omega = checks.count("n", n), checks.count("d", d), checks.positive("omega", omega)
    checks.one_of("widths", widths, ("node", "coordinate"))
    checks.one_of("draws", draws, ("uniform", "sobol"))
    shape = n, d + (1 if widths == "node" else d)
    unit = rng.random(shape) if draws == "uniform" else _sobol(rng, *shape)
    return Layer(unit[:, :d], omega * (1 - unit[:, d:]))


def values_of(target: Function, x: Floats) -> Floats:
    return checks.finite("the target's values", target(x.copy()), len(x))


def constructive(
    layer: Layer, target: Function, *, alpha: float | None = None, truncation: str = "literal"
) -> RbfNetwork:
    """Build Zhang and Hu's network f_n = (1/n) Σ f(y_i) h(x; y_i, θ_i), where h has mass 1.

    Truncating at `alpha` loses mass, which the `renormalised` reading puts back.
    """
    checks.one_of("truncation", truncation, ("literal", "renormalised"))
    layer = layer if alpha is None else replace(layer, alpha=alpha)
    heights = np.sqrt(layer.widths / np.pi)
    if layer.alpha and truncation == "renormalised":
        heights /= erf(layer.alpha * np.sqrt(layer.widths))
    weights = values_of(target, layer.centres) * heights.prod(axis=1) / len(heights)
    return RbfNetwork(layer, weights)


def least_squares(
    layer: Layer, x: ArrayLike, y: ArrayLike, *, penalty: float = 1e-18
) -> RbfNetwork:
    """Minimise the mean squared residual plus `penalty` ‖w‖². Noisy data needs a far larger one."""
    x = checks.finite("x", x, None, layer.centres.shape[1])
    y = checks.finite("y", y, len(x))
    # Sorted by where they end on one axis, narrow nodes give the design a staircase of zeros.
    nodes = np.argsort(layer.centres[:, 0] + np.sqrt(_FAINT / -layer.widths[:, 0]))
    rows, weights = np.argsort(x[:, 0]), np.empty(len(nodes))
    weights[nodes] = ridge.solve(layer.part(nodes).design, x[rows], y[rows], penalty)
    return RbfNetwork(layer, weights)


def volume(d: int, margin: float = MARGIN) -> float:
    """Return the volume of K = [margin, 1 − margin]^d, on which errors are measured."""
    if not 0 < margin < 0.5:
        raise ValueError(
            f"margin must be above 0 and below 0.5, not {margin!r}: K has to lie inside the cube, "
            "since the network does not converge on the boundary"
        )
    return (1 - 2 * margin) ** checks.count("d", d)


def points_in_k(rng: Generator, count: int, d: int, margin: float = MARGIN) -> Floats:
    """Return test points in K: a midpoint grid in one dimension, and scrambled Sobol in more."""
    volume(d, margin)
    count = checks.count("count", count)
    unit = (np.arange(count)[:, None] + 0.5) / count if d == 1 else _sobol(rng, count, d)
    return margin + (1 - 2 * margin) * unit


def distance(first: ArrayLike, second: ArrayLike, d: int, margin: float = MARGIN) -> float:
    """ρ = √∫_K (f − g)², from the two functions' values at `points_in_k`."""
    first = checks.finite("first", first, None)
    gaps = first - checks.finite("second", second, first.size)
    return float(np.sqrt(volume(d, margin) * np.mean(gaps**2)))
