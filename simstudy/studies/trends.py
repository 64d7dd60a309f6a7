"""Trend estimators, scored by their distance to the true trend."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.interpolate import make_smoothing_spline
from scipy.signal import lfilter

from simstudy.networks import checks, rbf
from simstudy.networks.checks import Floats
from simstudy.studies.shapes import SHAPES, SPAN, surge
from simstudy.studies.wahba import Series
from simstudy.trend import fit_trend

AWKWARD = (
    "flat",
    "line",
    "outlier",
    "fanning",
    "correlated",
    "gap",
    "heavy tails",
    "jump",
    "surge",
    "seasonal",
)


def series(rng: Generator, shape: str, ar: float = 0, points: int = 200, sd: float = 0.2) -> Series:
    """A trend at even points of [0, 2.5], plus stationary normal AR(1) noise."""
    checks.one_of("shape", shape, SHAPES)
    u = np.linspace(0, 1, checks.count("points", points))
    trend = SHAPES[shape](u)
    return Series(SPAN * u, trend + _noise(rng, u.size, sd, ar), trend)


def _noise(rng: Generator, points: int, sd: float, ar: float) -> Floats:
    if not abs(ar) < 1:
        raise ValueError(f"ar must lie between -1 and 1, not {ar!r}")
    shocks = rng.normal(0, sd, points)
    shocks[1:] *= np.sqrt(1 - ar**2)
    return lfilter([1], [1, -ar], shocks)


def scenario(rng: Generator, shape: str, ar: float = 0) -> Series:
    """A smooth shape as in `series`, or one of the `AWKWARD` series, at times 0, 1, 2 and so on."""
    checks.one_of("shape", shape, [*SHAPES, *AWKWARD])
    if shape in SHAPES:
        return series(rng, shape, ar)
    x = np.arange(60.0 if shape == "seasonal" else 100.0)
    u, noise = x / x[-1], _noise(rng, x.size, 1, 0.7 if shape == "correlated" else ar)
    trend = {"flat": 0 * u, "jump": 2.0 * (u > 0.5)}.get(shape, 2 * u)
    if shape == "outlier":
        noise[rng.integers(x.size)] += 10
    elif shape == "fanning":
        noise *= 0.2 + 2.8 * u
    elif shape == "heavy tails":
        noise /= np.sqrt(rng.chisquare(3, x.size) / 3)
    elif shape == "surge":
        trend = trend + 100 * surge(x, int(rng.integers(x.size - 4)), decay=4, rise=1)
    elif shape == "seasonal":
        noise = 0.3 * noise + 2 * np.sin(2 * np.pi * x / 12)
        x = 2000 + x / 12
    seen = np.abs(u - 0.5) > 0.2 if shape == "gap" else np.ones(u.size, bool)
    return Series(x[seen], (trend + noise)[seen], trend[seen])


def _unit_times(data: Series) -> Floats:
    return (data.x - data.x[0]) / np.ptp(data.x)


def network(data: Series, rng: Generator, biases: bool = True) -> Floats:
    """Sigmoid networks of up to 10 neurons from IG starts, averaged by their evidence."""
    return fit_trend(data.x, data.y, biases=biases, seed=rng)(data.x)


def network_and_band(data: Series, rng: Generator) -> Floats:
    """The default of `simstudy fit`: a row for the trend, and one for each limit of its band."""
    trend = fit_trend(data.x, data.y, seed=rng)
    return np.array([trend(data.x), *trend.band(data.x)])


def random_rbf(data: Series, rng: Generator, n: int = 60) -> Floats:
    """A random RBF network, with its Ω and its ridge chosen by generalised cross-validation."""
    u, centred = _unit_times(data)[:, None], data.y - data.y.mean()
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
    x = SPAN * _unit_times(data)  # SciPy's search for the penalty depends on the units
    return make_smoothing_spline(x, data.y)(x)


def lowess(data: Series, span: float = 0.3) -> Floats:
    """Cleveland's robust local lines."""
    return _statsmodels("nonparametric.smoothers_lowess").lowess(
        data.y, data.x, span, return_sorted=False
    )


def stl(data: Series, period: int = 12) -> Floats:
    """The trend of Cleveland's seasonal decomposition."""
    return _statsmodels("tsa.seasonal").STL(data.y, period).fit().trend


def _statsmodels(name: str) -> Any:
    """Import a part of statsmodels, which only this study needs and simstudy does not install."""
    if not find_spec("statsmodels"):
        raise ModuleNotFoundError("this method needs statsmodels: pip install statsmodels")
    return import_module(f"statsmodels.{name}")


def distance(data: Series, result: Floats) -> dict[str, float]:
    """The mean squared distance to the true trend, and the share of it that any band covers."""
    fitted, *band = np.atleast_2d(result)
    scores = {"mise": float(np.mean((fitted - data.trend) ** 2))}
    if band:
        scores["covered"] = float(np.mean((band[0] <= data.trend) & (data.trend <= band[1])))
    return scores
