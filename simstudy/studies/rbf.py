"""Sweeps of Zhang and Hu's random RBF network, and the rivals that their paper names.

A `Setting` is a number, or a mapping that gives one for each dimension or each target.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.cluster.vq import kmeans2
from scipy.special import expit
from scipy.stats import qmc  # noqa: F401 - loaded here, so that no replicate's time includes it

from simstudy.networks import checks, exact, rbf, ridge
from simstudy.networks.checks import Floats
from simstudy.studies.targets import find_target

Setting = float | Mapping[str, float]
_REFERENCE_N = 1024


class Problem(NamedTuple):
    """Holds one target's test and training points."""

    name: str
    d: int
    margin: float
    test_x: Floats
    test_y: Floats
    train_x: Floats
    train_y: Floats

    def setting(self, name: str, value: Setting) -> float:
        if not isinstance(value, Mapping):
            return value
        key = self.name if self.name in value else str(self.d)
        if key not in value:
            raise ValueError(f'{name} has no value for d = {self.d} or the target "{self.name}"')
        return value[key]

    def distance(self, first: Floats, second: Floats) -> float:
        return rbf.distance(first, second, self.d, self.margin)


def problem(
    rng: Generator,
    target: str,
    d: int,
    *,
    margin: float = rbf.MARGIN,
    test_points: int = 1024,
    train_points: int = 0,
) -> Problem:
    """A target function, with test points in K and any noise-free, uniform training points."""
    d = checks.count("d", d)
    function, test_x = find_target(target, d), rbf.points_in_k(rng, test_points, d, margin)
    train_x = rng.random((train_points, d))
    train_y = rbf.values_of(function, train_x) if train_points else np.empty(0)
    return Problem(target, d, margin, test_x, rbf.values_of(function, test_x), train_x, train_y)


def constructive(
    data: Problem,
    rng: Generator,
    n: int,
    omega: Setting,
    *,
    growth: Setting = 0,
    widths: str = "node",
    draws: str = "uniform",
    alpha: float | Literal["best"] | None = None,
    truncation: str = "literal",
    to_smoothed: bool = False,
) -> dict[str, float]:
    """The paper's weights, f(y)/n, with widths up to Ω = omega (n/1024)^growth.

    `error` is the distance to f. A product target adds its `exact` root mean square and, with
    `to_smoothed`, the same two for the distance to f_Ω, the `floor` B and the `constant` √V/‖f‖.
    For such a target `alpha` may be "best": the `cutoff` with the least exact error at this n.
    """
    target, n = find_target(data.name, data.d), checks.count("n", n)
    omega = data.setting("omega", omega) * (n / _REFERENCE_N) ** data.setting("growth", growth)
    kernel: dict[str, Any] = {"widths": widths, "truncation": truncation}
    chosen = {}
    if alpha == "best":
        if not isinstance(target, exact.Product):
            raise ValueError(f'alpha "best" needs one of the targets {", ".join(exact.PRODUCTS)}')
        alpha = exact.best_cutoff(target, data.d, omega, n, margin=data.margin, **kernel)
        chosen["cutoff"] = alpha
    layer = rbf.random_layer(rng, n, data.d, omega, widths=widths, draws=draws)
    values = rbf.constructive(layer, target, alpha=alpha, truncation=truncation)(data.test_x)
    error, norm = data.distance(values, data.test_y), data.distance(0 * values, data.test_y)
    outputs = {"error": error, "relative_error": error / norm if norm else np.nan} | chosen
    if not isinstance(target, exact.Product):
        return outputs
    kernel["alpha"] = alpha
    moments = exact.moments(target, data.d, omega, margin=data.margin, **kernel)
    if to_smoothed:
        limit = exact.smoothed(target, data.test_x, omega, **kernel)
        outputs["error_smoothed"] = data.distance(values, limit)
        outputs["floor"] = moments.bias
        outputs["constant"] = np.sqrt(moments.variance) / moments.norm
    if draws == "uniform":  # the formulas are for independent nodes
        outputs["exact"] = moments.distance(n)
        outputs["exact_smoothed"] = np.sqrt(moments.variance / n)
    return outputs


def least_squares(
    data: Problem, rng: Generator, n: int, omega: Setting, *, penalty: float = 1e-18
) -> dict[str, float]:
    """Least-squares weights. `error` is the RMSE in K over the target's SD."""
    layer = rbf.random_layer(rng, n, data.d, data.setting("omega", omega))
    checks.count("train_points", len(data.train_x))
    network = rbf.least_squares(layer, data.train_x, data.train_y, penalty=penalty)
    return _error(data, network(data.test_x))


def rival(
    data: Problem,
    rng: Generator,
    n: int,
    kind: str,
    scale: Setting,
    *,
    growth: float | None = None,
    penalty: float = 1e-18,
) -> dict[str, float]:
    """Least squares on n features of one kind, whose sharpness is scale (n/256)^growth.

    The default growth, 1/d, keeps step with the spacing of n nodes.
    """
    checks.one_of("kind", kind, ("uniform", "sobol", "k-means", "schmidt", "rvfl", "fourier"))
    n, d = checks.count("n", n), data.d
    scale = checks.positive("scale", data.setting("scale", scale))
    scale *= (n / 256) ** (1 / d if growth is None else growth)
    if kind in ("uniform", "sobol"):
        return _fit(data, rbf.random_layer(rng, n, d, scale**2, draws=kind).design, penalty)
    if kind == "k-means":  # widths are drawn as for "uniform"
        centres = kmeans2(data.train_x, n, iter=20, minit="points", rng=rng)[0]
        layer = rbf.Layer(centres, rbf.random_layer(rng, n, d, scale**2).widths)
        return _fit(data, layer.design, penalty)
    if kind == "fourier":
        frequencies, phases = rng.normal(0, scale, (d, n)), rng.uniform(0, 2 * np.pi, n)
        return _fit(data, lambda x: np.cos(x @ frequencies + phases), penalty)
    slopes = rng.uniform(-scale, scale, (d, n))
    if kind == "schmidt":
        biases = rng.uniform(-scale, scale, n)
    else:  # Igelnik and Pao's neurons each turn at a point of the cube
        biases = -(slopes * rng.random((d, n))).sum(axis=0)
    return _fit(data, lambda x: expit(x @ slopes + biases), penalty)


def _fit(data: Problem, features: Callable[[Floats], Floats], penalty: float) -> dict[str, float]:
    checks.count("train_points", len(data.train_x))
    weights = ridge.solve(features, data.train_x, data.train_y, penalty)
    return _error(data, features(data.test_x) @ weights)


def _error(data: Problem, predicted: Floats) -> dict[str, float]:
    return {"error": float(np.sqrt(np.mean((predicted - data.test_y) ** 2)) / data.test_y.std())}
