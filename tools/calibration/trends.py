"""Whether `fit_trend` invents steps, keeps the mean of skewed noise and stays with its data."""

from collections import Counter

import numpy as np

from simstudy.studies import trends
from simstudy.studies.shapes import surge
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


def surge_outcomes(peak, replications):
    """Count what fits do with a surge of `peak` SDs, anywhere from the first point to the end.

    It is followed if the trend reaches half the peak, or half the highest point if noise has made
    that lower. Otherwise it is marked, partly marked or ignored, as all, some or none of its points
    above half the peak are outliers.
    """
    rng, outcomes = np.random.default_rng([4, peak]), Counter()
    for _ in range(replications):
        size = rng.choice([50, 100, 200])
        x = np.arange(size)
        start = rng.choice(
            [0, rng.integers(1, 6), size - rng.integers(3, 12), *rng.choice(x[:-4], 2)]
        )
        truth = peak * surge(x, start, decay=rng.choice([2, 4, 8, 16]), rise=rng.choice([0, 1]))
        sds = np.hypot(1, rng.choice([0, 0.1]) * truth)  # in half of them it grows with the level
        y = rng.normal(truth, sds)
        if rng.random() < 0.25:  # rounded so coarsely that most of the quiet values are tied
            y = 2 * np.round(y / 2)
        trend, top = fit_trend(x, y, seed=rng), truth > peak / 2
        if trend(x[top]).max() >= min(peak, y[top].max()) / 2:
            outcomes["followed"] += 1
        elif trend.outliers[top].all():
            outcomes["marked"] += 1
        else:
            outcomes["partly marked" if trend.outliers[top].any() else "ignored"] += 1
    return outcomes


def bends_to_the_last_point(replications):
    """The share of fits that leave a last point 8 SDs off a line unmarked, and move by over 1 SD."""
    rng, bent = np.random.default_rng(5), 0
    for _ in range(replications):
        x = np.arange(rng.choice([50, 100, 200]))
        line = rng.choice([0, 2]) * x / x[-1]
        y = np.append(rng.normal(line[:-1]), line[-1] + rng.choice([-8, 8]))
        trend = fit_trend(x, y)
        if not trend.outliers[-1]:
            bent += abs(trend(x[-1]) - fit_trend(x[:-1], y[:-1])(x[-1])) > 1
    return bent / replications
