"""How often `fit_trend` invents a step, and whether it keeps the mean of skewed noise."""

import numpy as np

from simstudy.studies import trends
from simstudy.trend import fit_trend

SKEWED = {  # how to draw each, and its mean
    "lognormal": (lambda rng: rng.lognormal(size=100), np.exp(0.5)),
    "Poisson(0.5)": (lambda rng: rng.poisson(0.5, 100), 0.5),
    "65% zeros": (lambda rng: (rng.random(100) > 0.65) * rng.exponential(size=100), 0.35),
}


def invented_steps(shape, replications):
    """The share of fits that move by over half the noise's SD between neighbouring points."""
    rng = np.random.default_rng(2)
    series = (trends.scenario(rng, shape) for _ in range(replications))
    fits = [fit_trend(x, y, seed=rng)(x) for x, y, _ in series]
    return np.mean(np.abs(np.diff(fits)).max(axis=1) > 0.5)


def level_over_mean(name, replications):
    (draw, mean), rng, x = SKEWED[name], np.random.default_rng(3), np.arange(100)
    return np.mean([fit_trend(x, draw(rng), seed=rng)(x) for _ in range(replications)]) / mean
