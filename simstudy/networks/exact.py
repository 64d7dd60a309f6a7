"""Compute the constructive network's exact error, E ρ² = B² + V/n, for targets f = Π φ(x_j).

f_n is a mean of n independent terms whose expectation is f_Ω. So its mean squared distance from f,
over the inner cube K, is a squared bias and a variance. `docs/papers/rbf.md` has the notation.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import erf, erfc, erfcx

from simstudy.networks import checks, rbf
from simstudy.networks.checks import Floats

_NODES, _WEIGHTS = leggauss(16)


@dataclass(frozen=True)
class Product:
    """A target f = Π φ(x_j), with φ(x) = exp(−c |x − ½|^power) and a power of 1 or 2."""

    c: float
    power: int

    def __call__(self, x: Floats) -> Floats:
        return self.phi(x).prod(axis=1)

    def phi(self, x: Floats) -> Floats:
        return np.exp(-self.c * np.abs(x - 0.5) ** self.power)

    def blurred(self, x: Floats, theta: Floats, alpha: float) -> Floats:
        """S(x, θ) = ∫ φ(y) √(θ/π) exp(−θ (x − y)²) dy, over the y in [0, 1] within α of x."""
        c, u = self.c, x - 0.5
        low, high = np.maximum(-0.5, u - alpha), np.minimum(0.5, u + alpha)
        if self.power == 1:
            right = _tail(u, np.maximum(low, 0), theta, c) - _tail(u, np.maximum(high, 0), theta, c)
            left = _tail(-u, -np.minimum(high, 0), theta, c) - _tail(
                -u, -np.minimum(low, 0), theta, c
            )
            return left + right
        s, share = np.sqrt(theta + c), theta / (theta + c)
        mass = (erf(s * (high - share * u)) - erf(s * (low - share * u))) / 2
        return np.sqrt(share) * np.exp(-share * c * u * u) * mass


def _tail(u: Floats, v: Floats, theta: Floats, c: float) -> Floats:
    """∫ exp(−cw) √(θ/π) exp(−θ (u − w)²) dw from v up, in whichever form cannot overflow."""
    z = np.sqrt(theta) * (v - u) + c / (2 * np.sqrt(theta))
    beyond = np.exp(-theta * (v - u) ** 2 - c * v) * erfcx(np.abs(z))
    before = np.exp(np.minimum(c * c / (4 * theta) - c * u, 0)) * erfc(z)
    return np.where(z >= 0, beyond, before) / 2


PRODUCTS = {"constant": Product(0, 2), "gauss": Product(8, 2), "cusp": Product(2, 1)}


class Moments(NamedTuple):
    """Holds the bias and variance that give the network's error for any number of nodes."""

    bias: float  # B = ρ(f, f_Ω)
    variance: float  # V
    norm: float  # ‖f‖ on K

    def distance(self, n: int) -> float:
        """The root mean square of ρ(f, f_n)."""
        return float(np.sqrt(self.bias**2 + self.variance / checks.count("n", n)))


def _rule(edges: Any) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on each interval between the edges."""
    low, half = edges[:-1, None], np.diff(edges)[:, None] / 2
    return (low + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()


def _width_rule(omega: float) -> tuple[Floats, Floats]:
    """Return quadrature nodes and weights for the mean over the width θ.

    They are placed in √θ, in which S is smooth but changes on every scale.
    """
    top = np.sqrt(checks.positive("omega", omega))
    inner = 3.0 ** np.arange(1, np.log(top) / np.log(3) - 0.2)
    roots, weights = _rule(np.array([0, *inner, top]))
    return roots[:, None] ** 2, 2 * roots * weights / omega


def _truncated(theta: Floats, alpha: float | None, truncation: str) -> tuple[float, Any]:
    """Return the truncated kernel's reach, and the mass that it is divided by."""
    checks.one_of("truncation", truncation, ("literal", "renormalised"))
    if alpha is None:
        return np.inf, 1.0
    mass = erf(checks.positive("alpha", alpha) * np.sqrt(theta))
    return alpha, mass if truncation == "renormalised" else 1.0


def smoothed(
    target: Product,
    x: ArrayLike,
    omega: float,
    *,
    widths: str = "node",
    alpha: float | None = None,
    truncation: str = "literal",
) -> Floats:
    """Evaluate f_Ω, the constructive network's expectation, at each row of x."""
    checks.one_of("widths", widths, ("node", "coordinate"))
    theta, weights = _width_rule(omega)
    reach, mass = _truncated(theta, alpha, truncation)
    product: Any = 1.0
    for coordinate in checks.finite("x", x, None, None).T:
        blurred = target.blurred(coordinate, theta, reach) / mass
        product = product * (blurred if widths == "node" else weights @ blurred)
    return weights @ product if widths == "node" else product


@lru_cache(maxsize=256)
def moments(
    target: Product,
    d: int,
    omega: float,
    *,
    margin: float = rbf.MARGIN,
    widths: str = "node",
    alpha: float | None = None,
    truncation: str = "literal",
) -> Moments:
    """Compute the constructive network's bias B and variance V by quadrature.

    Given θ, each integral over K is the d-th power of one over a side.
    """
    rbf.volume(d, margin)
    checks.one_of("widths", widths, ("node", "coordinate"))
    theta, by_width = _width_rule(omega)
    reach, mass = _truncated(theta, alpha, truncation)
    # φ is symmetric, so half a side serves. Intervals shrink towards the kink and the boundary.
    graded = (0.5 - margin) / 2.0 ** np.arange(1, 9)
    edges = [margin, 0.5, *(0.5 - graded), *(margin + graded), reach, 0.5 - reach, 1 - reach]
    x, by_place = _rule(np.unique(np.clip(edges, margin, 0.5)))
    phi, by_place = target.phi(x), 2 * by_place
    # These are the first and second moments of a node's term along one side, given its width.
    first = target.blurred(x, theta, reach) / mass
    squared = replace(target, c=2 * target.c).blurred(x, 2 * theta, reach)
    second = np.sqrt(theta / (2 * np.pi)) * squared / mass**2
    if widths == "coordinate":
        first, second, by_width = (by_width @ first)[None], (by_width @ second)[None], np.ones(1)
    # B² is ‖f − f_Ω‖², expanded into the inner products of f and f_Ω.
    f_f = (phi**2 @ by_place) ** d
    f_smoothed = by_width @ (first @ (phi * by_place)) ** d
    smoothed_smoothed = by_width @ ((first * by_place) @ first.T) ** d @ by_width
    variance = by_width @ (second @ by_place) ** d - smoothed_smoothed
    bias = np.sqrt(max(f_f - 2 * f_smoothed + smoothed_smoothed, 0))
    return Moments(float(bias), float(variance), float(np.sqrt(f_f)))


@lru_cache(maxsize=256)
def best_cutoff(target: Product, d: int, omega: float, n: int, **options: Any) -> float:
    """Find the cut-off α, from 1e-6 to 1, that minimises E ρ² for n nodes.

    `options` are those of `moments`.
    """

    def distance(log_alpha: float) -> float:
        return moments(target, d, omega, alpha=np.exp(log_alpha), **options).distance(n)

    # The distance is flat once α passes the kernel's reach, so a grid finds the valley first.
    grid = np.linspace(np.log(1e-6), 0, 29)
    best = int(np.argmin([distance(point) for point in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return float(np.exp(minimize_scalar(distance, bounds=bounds, method="bounded").x))
