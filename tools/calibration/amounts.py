"""The rules for how much to run, on simulated values whose truth is known."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats
from scipy.special import ndtr

from simstudy.stats import search_levels, until
from simstudy.stats.curve import Curve, Range
from simstudy.stats.estimate import mean

IDEAL, DATA_SETS = 2500, 10_000


def _share(p):
    return lambda rng, size: 1.0 * (rng.random(size) < p), p, np.sqrt(p * (1 - p))


# How to draw, the mean and the SD.
OUTPUTS = {f"share of {p}": _share(p) for p in (0.01, 0.5, 0.95)} | {
    "normal": (lambda rng, size: rng.normal(size=size), 0, 1),
    "lognormal": (lambda rng, size: rng.lognormal(size=size), np.e**0.5, (np.e**2 - np.e) ** 0.5),
    "rare difference": (
        lambda rng, size: rng.choice([-1.0, 0.0, 1.0], size, p=[0.002, 0.99, 0.008]),
        0.006,
        (0.01 - 0.006**2) ** 0.5,
    ),
}


class Stopping(NamedTuple):
    met: float
    bias: float  # in MCSEs
    covered: float
    used: float  # times the ideal

    @property
    def holds(self):
        return self.met == 1 and abs(self.bias) < 0.25 and self.covered >= 0.92 and self.used <= 1.3


def stopping(name, studies):
    (draw, truth, spread), rng, found = OUTPUTS[name], np.random.default_rng(15), []
    target = spread / IDEAL**0.5
    for _ in range(studies):
        values, count = np.empty(0), until.START
        while count > values.size:
            values = np.append(values, draw(rng, count - values.size))
            estimate = mean(values)
            count = until.next_count(count, until.shortfall(estimate, values, target), 10**6)
        covers = estimate.lower <= truth <= estimate.upper
        found.append(
            (estimate.mcse <= target, (estimate.value - truth) / target, covers, count / IDEAL)
        )
    return Stopping(*np.mean(found, axis=0))


@cache
def t_power(n, d):
    critical, shift = stats.t.ppf(0.975, 2 * n - 2), d * np.sqrt(n / 2)
    return float(stats.nct.sf(critical, 2 * n - 2, shift) + ndtr(-critical - shift))


class Case(NamedTuple):
    curve: object
    target: float
    between: tuple = (5, 1000)
    most_error: float = 1.2  # times the limit
    least_cover: float = 0.92
    shared: bool = False


CURVES = {
    f"t test, d = {d}, power {power}": Case(lambda n, d=d: t_power(n, d), power)
    for d in (0.2, 0.5)
    for power in (0.8, 0.95)
} | {
    "falling": Case(lambda n: 1 - t_power(n, 0.5), 0.2),
    "real-valued": Case(lambda d: ndtr(5 * d - 1.96) + ndtr(-5 * d - 1.96), 0.8, (0.0, 2.0)),
    "levels off": Case(
        lambda n: ndtr(3.05 / (1 + 19 / n) ** 0.5 - 1.96), 0.8, (5, 1000), 1.5, 0.88
    ),
    "threshold": Case(lambda cut: ndtr(-cut), 0.05, (0.0, 4.0), shared=True),
}


def searching(case, searches):
    """The RMSE over the least that any search can have, and the intervals' coverage."""
    root = optimize.brentq(lambda level: case.curve(level) - case.target, *case.between)
    slope = (case.curve(root * 1.001) - case.curve(root * 0.999)) / (0.002 * root)
    limit = np.sqrt(case.target * (1 - case.target) / DATA_SETS) / abs(slope)
    rng, between, found = np.random.default_rng(15), Range(*case.between), []
    whole = isinstance(between.low, int)
    for _ in range(searches):
        seen, common = {}, rng.random(DATA_SETS)
        counts = search_levels.first_round(between, whole, DATA_SETS)
        while counts:
            for level, count in counts.items():
                known = seen.get(level, np.empty(0))
                draws = (
                    common[known.size : count] if case.shared else rng.random(count - known.size)
                )
                seen[level] = np.append(known, draws < case.curve(level))
            curve = Curve(dict(seen), between, case.target, case.shared)
            counts = search_levels.next_round(curve, whole, DATA_SETS, None)
        solution = curve.solution()[0]
        found.append(((solution.value - root) ** 2, solution.lower <= root <= solution.upper))
    squared_error, covered = np.mean(found, axis=0)
    return squared_error**0.5 / limit, covered
