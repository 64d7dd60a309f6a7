"""Giordano's experiment: a noisy Wahba curve, and a sigmoid network trained from three starts."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from simstudy.networks import checks, initialise
from simstudy.networks.checks import Floats
from simstudy.networks.initialise import RANK_TOLERANCE, Start
from simstudy.networks.stopping import REASONS
from simstudy.networks.train import train
from simstudy.studies.shapes import SPAN, wahba


class Series(NamedTuple):
    """Holds a simulated series with its true trend."""

    x: Floats
    y: Floats
    trend: Floats


def series(rng: Generator, points: int = 200, variance: float = 0.04) -> Series:
    """The curve 4.26 (exp(−x) − 4 exp(−2x) + 3 exp(−3x)) at even points of [0, 2.5], plus
    normal noise.
    """
    x = np.linspace(0, SPAN, checks.count("points", points))
    trend, sd = wahba(x), np.sqrt(checks.positive("variance", variance, or_zero=True))
    return Series(x, trend + rng.normal(0, sd, x.size), trend)


def fit(
    data: Series,
    rng: Generator,
    m: int,
    start: str,
    *,
    time: str = "index",
    noise: float = 1,
    rank_tolerance: float = RANK_TOLERANCE,
    fallback: str = "all",
    candidates_per_neuron: int = 2,
    replace: bool = False,
    optimiser: str = "bfgs",
    tolerance: float | None = None,
    gradient_tolerance: float | None = None,
    limit: int | None = None,
) -> dict[str, float]:
    """Initialise a network of m logistic neurons, and minimise its mean squared residual.

    `noise` multiplies the series' errors here, and not in `series`, so that its levels share
    their draws.
    """
    t = _inputs(data, time)
    y = data.y if noise == 1 else data.trend + noise * (data.y - data.trend)
    first = _start(
        rng, t, y, m, start, candidates_per_neuron * m, replace, rank_tolerance, fallback
    )
    stopping: dict[str, Any] = {"tolerance": tolerance, "gradient_tolerance": gradient_tolerance}
    last = train(first.network, t, y, optimiser, limit=limit, **stopping)
    return {
        "loss": last.loss,
        "start_loss": first.loss,
        "fell_back": first.fell_back,
        "iterations": last.iterations,
        "converged": last.converged,
        **{f"stopped_{reason}": last.stopped == reason for reason in REASONS},
        "one_step": last.iterations <= 1,
        "mise": last.network.loss_and_gradient(t, data.trend)[0],
    }


def fit_under(
    data: Series, rng: Generator, m: int, start: str, protocol: dict[str, Any]
) -> dict[str, float]:
    """Initialise and train a network, with the protocol's changes to that of Table 1."""
    return fit(data, rng, m, start, **protocol)


def start_only(
    data: Series,
    rng: Generator,
    m: int,
    start: str,
    *,
    h: int | None = None,
    rank_tolerance: float = RANK_TOLERANCE,
    searches: int = 0,
) -> dict[str, float]:
    """Initialise a network, and set its loss beside the least that training reaches, from there
    and from `searches` other starts.
    """
    t, (search_rng,) = _inputs(data, "index"), rng.spawn(1)  # the same searches whatever h is
    first = _start(rng, t, data.y, m, start, h, False, rank_tolerance, "all")
    others = [
        initialise.giordano(search_rng, t, data.y, m, h=1, rank_tolerance=0)
        for _ in range(searches)
    ]
    minima = [train(initial.network, t, data.y, "varpro").loss for initial in (first, *others)]
    return {
        "start_loss": first.loss,
        "gap": first.loss - min(minima),
        "local_gap": first.loss - minima[0],
        "late_gain": min(minima[: 1 + searches // 2]) - min(minima),
        "fell_back": first.fell_back,
    }


def _inputs(data: Series, time: str) -> Floats:
    checks.one_of("time", time, ("index", "x"))
    return np.arange(1.0, data.x.size + 1) if time == "index" else data.x


def _start(
    rng: Generator,
    t: Floats,
    y: Floats,
    m: int,
    start: str,
    h: int | None,
    replace: bool,
    rank_tolerance: float,
    fallback: str,
) -> Start:
    checks.one_of("start", start, ("uniform", "yam_chow", "giordano"))
    if start == "uniform":
        return initialise.uniform(rng, t, y, m)
    rank: dict[str, Any] = {"rank_tolerance": rank_tolerance, "fallback": fallback}
    if start == "yam_chow":
        return initialise.yam_chow(rng, t, y, m, **rank)
    return initialise.giordano(rng, t, y, m, h=h, replace=replace, **rank)
