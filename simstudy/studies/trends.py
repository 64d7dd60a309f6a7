"""Trend estimators, scored by their distance to the true trend."""

import numpy as np
from numpy.random import Generator
from scipy.interpolate import make_smoothing_spline
from scipy.signal import lfilter

from simstudy.networks import checks, rbf
from simstudy.networks.checks import Floats
from simstudy.studies.shapes import SHAPES, SPAN
from simstudy.studies.wahba import Series
from simstudy.trend import fit_trend


def series(rng: Generator, shape: str, ar: float = 0, points: int = 200, sd: float = 0.2) -> Series:
    """A trend at even points of [0, 2.5], plus stationary normal AR(1) noise."""
    checks.one_of("shape", shape, SHAPES)
    if not abs(ar) < 1:
        raise ValueError(f"ar must lie between -1 and 1, not {ar!r}")
    u = np.linspace(0, 1, checks.count("points", points))
    shocks = rng.normal(0, sd, u.size)
    shocks[1:] *= np.sqrt(1 - ar**2)
    trend = SHAPES[shape](u)
    return Series(SPAN * u, trend + lfilter([1], [1, -ar], shocks), trend)


def network(data: Series, rng: Generator, biases: bool = True) -> Floats:
    """Sigmoid networks of 1 to 10 neurons from IG starts, averaged with BIC weights."""
    return fit_trend(data.x, data.y, biases=biases, seed=rng)(data.x)


def random_rbf(data: Series, rng: Generator, n: int = 60) -> Floats:
    """A random RBF network, with its Ω and its ridge chosen by generalised cross-validation."""
    u, centred = data.x[:, None] / SPAN, data.y - data.y.mean()
    ridges, candidates = np.logspace(-8, 2, 41)[:, None], []
    for omega in (10, 30, 100, 300, 1000):
        basis, singular, _ = np.linalg.svd(rbf.random_layer(rng, n, 1, omega).design(u), False)
        shrinkage = singular**2 / (singular**2 + ridges)
        fits = shrinkage * (centred @ basis) @ basis.T
        gcv = ((fits - centred) ** 2).mean(axis=1) / (u.size - 1 - shrinkage.sum(axis=1)) ** 2
        candidates.append((gcv.min(), fits[gcv.argmin()]))
    return data.y.mean() + min(candidates, key=lambda candidate: candidate[0])[1]


def spline(data: Series) -> Floats:
    """SciPy's cubic smoothing spline, with its penalty chosen by generalised cross-validation."""
    return make_smoothing_spline(data.x, data.y)(data.x)


def distance(data: Series, result: Floats) -> dict[str, float]:
    """The mean squared distance to the true trend."""
    return {"mise": float(np.mean((result - data.trend) ** 2))}
