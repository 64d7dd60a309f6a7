"""Draw starting weights: uniform (IU), Yam and Chow's (IYC) and Giordano's (IG)."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from simstudy.networks import checks, elementary, kernel, linear
from simstudy.networks.checks import Floats
from simstudy.networks.sigmoid import Network

RANK_TOLERANCE = 5e-5
_ACTIVE_RANGE = 4.59  # beyond it the logistic's slope is under 4% of its greatest


@dataclass(frozen=True)
class Start:
    """Holds a starting network, its loss, and whether it was redrawn for lack of full rank."""

    network: Network
    loss: float
    fell_back: bool


def uniform(rng: Generator, t: ArrayLike, y: ArrayLike, m: int, *, biases: bool = False) -> Start:
    """IU: every weight from U[−1, 1]."""
    m = checks.count("m", m)
    network = Network(rng.uniform(-1, 1, 3 * m + 1 if biases else 2 * m), m)
    return Start(network, network.loss_and_gradient(t, y)[0], fell_back=False)


def yam_chow(
    rng: Generator,
    t: ArrayLike,
    y: ArrayLike,
    m: int,
    *,
    rank_tolerance: float = RANK_TOLERANCE,
    fallback: str = "all",
) -> Start:
    """IYC: a_j from U[−b, b] with b = 4.59 √3 / max |t|, and c by least squares."""
    (t, y), m = checks.series(t, y), checks.count("m", m)
    bound = _ACTIVE_RANGE * np.sqrt(3) / checks.positive("the largest |t|", np.abs(t).max())
    weights = np.zeros((1, 2 * m))
    weights[0, :m] = rng.uniform(-bound, bound, m)
    return _best(rng, weights, m, t, y, rank_tolerance, fallback)


def giordano(
    rng: Generator,
    t: ArrayLike,
    y: ArrayLike,
    m: int,
    *,
    h: int | None = None,
    biases: bool = False,
    replace: bool = False,
    rank_tolerance: float = RANK_TOLERANCE,
    fallback: str = "all",
) -> Start:
    """IG: the best of h candidates, by default 2m, each with c by least squares.

    A candidate gives every neuron a uniform activation at one time point: a_j = ψ⁻¹(u_j)/t₀.
    A bias leaves room for a second point, so each neuron then gets two times of its own and a
    uniform activation at both.
    """
    (t, y), m = checks.series(t, y), checks.count("m", m)
    h = 2 * m if h is None else checks.count("h", h)
    hidden_weights = (
        _through_two_points(rng, t, h, m) if biases else _through_one(rng, t, h, m, replace)
    )
    return _best(rng, hidden_weights, m, t, y, rank_tolerance, fallback)


def _uniformly_active(rng: Generator, *shape: int) -> Floats:
    """ψ⁻¹(u), for u from U[0, 1]."""
    inputs = rng.random(shape)
    elementary.logit(inputs.reshape(-1))
    return inputs


def _through_one(rng: Generator, t: Floats, h: int, m: int, replace: bool) -> Floats:
    usable = t[t != 0]
    if usable.size < (1 if replace else h):
        raise ValueError(f"h = {h} needs as many non-zero times, but t has {usable.size}")
    weights = np.zeros((h, 2 * m))
    weights[:, :m] = _uniformly_active(rng, h, m) / rng.choice(usable, h, replace)[:, None]
    return weights


def _through_two_points(rng: Generator, t: Floats, h: int, m: int) -> Floats:
    times = np.unique(t)
    if times.size < 2:
        raise ValueError("a network with biases needs at least two different times in t")
    first = rng.integers(times.size, size=(h, m))
    second = (first + rng.integers(1, times.size, size=(h, m))) % times.size
    at_first, at_second = _uniformly_active(rng, 2, h, m)
    a = (at_second - at_first) / (times[second] - times[first])
    return np.hstack([a, np.zeros((h, m)), at_first - a * times[first], np.zeros((h, 1))])


def _best(
    rng: Generator,
    candidates: Floats,
    m: int,
    t: Floats,
    y: Floats,
    rank_tolerance: float,
    fallback: str,
) -> Start:
    """Solve each candidate's c, redraw those that span no basis, and keep the lowest loss.

    The fallback draws `all` the weights from U[−1, 1], or only the `hidden` ones.
    """
    checks.positive("rank_tolerance", rank_tolerance, or_zero=True)
    checks.one_of("fallback", fallback, ("all", "hidden"))
    losses, full_rank = linear.fit_outputs(candidates, m, t, y, rank_tolerance)
    deficient = full_rank == 0
    if deficient.any():
        redrawn = rng.uniform(-1, 1, candidates.shape)[deficient]
        if fallback == "all":
            losses[deficient] = kernel.evaluate(redrawn, m, t, y)[0]
        else:
            losses[deficient] = linear.fit_outputs(redrawn, m, t, y, rank_tolerance)[0]
        candidates[deficient] = redrawn
    best = losses.argmin()
    return Start(Network(candidates[best], m), float(losses[best]), bool(deficient[best]))
