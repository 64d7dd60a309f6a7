"""Minimise a network's loss from a start, with a compiled optimiser or one of SciPy's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy.networks import bfgs, checks, kernel, marquardt
from simstudy.networks.checks import Floats
from simstudy.networks.sigmoid import Network
from simstudy.networks.stopping import EARLY, GAIN, GRADIENT, LIMIT, REASONS, STUCK


class _Stopping(NamedTuple):
    """Holds an optimiser's default settings. None leaves one to SciPy, or it does not apply."""

    tolerance: float | None = None
    gradient_tolerance: float | None = None
    limit: int | None = None


OPTIMISERS = {
    "bfgs": _Stopping(tolerance=1e-6, gradient_tolerance=1e-5, limit=2000),
    "lm": _Stopping(tolerance=1e-8, limit=200),
    "varpro": _Stopping(tolerance=1e-8, limit=200),
    "scipy-bfgs": _Stopping(),
    "scipy-lbfgsb": _Stopping(),
    "scipy-lm": _Stopping(limit=200),
}

Outcome = tuple[float, int, int, int]  # the loss, iterations, evaluations and why it stopped


@dataclass(frozen=True)
class Fit:
    """Holds a trained network and how its training went.

    `stopped` says why: gradient, gain, early, stuck or limit.
    """

    network: Network
    loss: float
    iterations: int
    evaluations: int
    stopped: str

    @property
    def converged(self) -> bool:
        return self.stopped in ("gradient", "gain")


def train(
    start: Network,
    t: ArrayLike,
    y: ArrayLike,
    optimiser: str = "bfgs",
    *,
    tolerance: float | None = None,
    gradient_tolerance: float | None = None,
    limit: int | None = None,
) -> Fit:
    """Minimise the mean squared residual.

    It stops when a step gains less than `tolerance` times the loss, when no entry of the
    gradient reaches `gradient_tolerance`, or at `limit`: iterations for the quasi-Newton
    methods, and evaluations for the others. A setting that the optimiser lacks is refused.
    """
    checks.one_of("optimiser", optimiser, OPTIMISERS)
    t, y = checks.series(t, y)
    if tolerance is not None and optimiser == "scipy-bfgs":
        raise ValueError("scipy-bfgs has no tolerance on the loss: use gradient_tolerance")
    if gradient_tolerance is not None and "bfgs" not in optimiser:
        raise ValueError(f"{optimiser} has no gradient_tolerance: use tolerance")
    on_loss, on_gradient, most = OPTIMISERS[optimiser]
    if tolerance is not None:
        on_loss = checks.positive("tolerance", tolerance, or_zero=True)
    if gradient_tolerance is not None:
        on_gradient = checks.positive("gradient_tolerance", gradient_tolerance, or_zero=True)
    if limit is not None:
        most = checks.count("limit", limit)

    weights, m = start.weights.copy(), start.m
    if optimiser.startswith("scipy"):
        outcome = _with_scipy(weights, m, t, y, optimiser, on_loss, on_gradient, most)
    elif optimiser == "bfgs":
        outcome = bfgs.minimise(weights, m, t, y, on_loss or 0.0, on_gradient or 0.0, most or 1)
    else:
        project = optimiser == "varpro"
        outcome = marquardt.minimise(weights, m, t, y, project, on_loss or 0.0, most or 1)
    loss, iterations, evaluations, reason = outcome
    # Until it has tried every direction, a quasi-Newton method may gain little far from a minimum.
    if reason == GAIN and "bfgs" in optimiser and iterations < weights.size:
        reason = EARLY
    return Fit(Network(weights, m), loss, iterations, evaluations, REASONS[reason])


def _with_scipy(
    weights: Floats,
    m: int,
    t: Floats,
    y: Floats,
    optimiser: str,
    tolerance: float | None,
    gradient_tolerance: float | None,
    limit: int | None,
) -> Outcome:
    from scipy import optimize  # slow to import, and Table 1 does without it

    def given(**options: float | None) -> dict[str, float]:
        return {name: value for name, value in options.items() if value is not None}

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        losses, gradients = kernel.evaluate(point[None], m, t, y)
        return losses[0], gradients[0]

    def residual(padded: Floats) -> Floats:
        # MINPACK may try a NaN step when a neuron saturates. A huge residual rejects it.
        sound = np.isfinite(padded).all()
        return Network(padded[:-1], m)(t) - y if sound else np.full(t.size, 1e100)

    if optimiser == "scipy-lm":
        # With a nearly singular Jacobian, SciPy 1.17's result depends on the memory that happens
        # to lie past its last column. An idle last weight, whose column is 0, makes it repeatable.
        result = optimize.least_squares(
            residual,
            np.append(weights, 0),
            lambda padded: np.hstack([Network(padded[:-1], m).jacobian(t), np.zeros((t.size, 1))]),
            method="lm",
            x_scale="jac",
            **given(ftol=tolerance, max_nfev=limit),
        )
        loss, iterations = np.mean(result.fun**2), result.njev
        reason = {0: LIMIT, 1: GRADIENT}.get(result.status, GAIN if result.success else STUCK)
    else:
        result = optimize.minimize(
            loss_and_gradient,
            weights,
            jac=True,
            method="BFGS" if optimiser == "scipy-bfgs" else "L-BFGS-B",
            options=given(ftol=tolerance, gtol=gradient_tolerance, maxiter=limit),
        )
        loss, iterations = result.fun, result.nit
        on_gain = "REDUCTION" in result.message  # only L-BFGS-B has that test
        reason = {0: GAIN if on_gain else GRADIENT, 1: LIMIT}.get(result.status, STUCK)
    weights[:] = result.x[: weights.size]
    return float(loss), int(iterations), int(result.nfev), reason
