"""Fit networks whose neurons are evenly spaced and fixed, so that only their heights vary.

A free neuron costs much evidence, as the data must pin down its place and its slope. So on a short
series with several swings, free neurons would lose to a line with correlated noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from simstudy.networks.checks import Floats
from simstudy.networks.penalised import LEAST_VARIANCE
from simstudy.trend.candidates import INTERCEPT, SLOPE, Candidate, Points

_SLOPE_PER_M = 2.25  # so that each neuron overlaps its neighbours
_HEIGHTS = np.geomspace(0.03, 30, 7)  # the prior SDs to choose from
_MOST_TURNS = 17  # beyond which a network is taken to follow a cycle
_COST = 5.0  # in log evidence, for being such a network


@dataclass(frozen=True)
class EvenNetwork(Candidate):
    """A candidate with 3m fixed neurons and a line, so as many weights as m free neurons.

    Steps suit a trend that drifts. If `paired`, neighbours make bumps, for one that swings back.
    """

    paired: bool

    @property
    def is_cyclic(self) -> bool:
        """Whether it swings about its chord so often that it follows a cycle, not a trend."""
        slopes = np.diff(self(np.linspace(-1, 1, 200)))
        return int(np.diff(slopes > slopes.mean()).sum()) > _MOST_TURNS

    def __call__(self, t: Floats) -> Floats:
        return self.jacobian(t) @ self.weights

    def jacobian(self, t: Floats) -> Floats:
        return _design(t, self.m, self.paired)


def _design(t: Floats, m: int, paired: bool) -> Floats:
    places = np.linspace(-1, 1, 3 * m)
    if paired:  # each bump is the difference of two steps, so there is one more step
        places = (1 + 0.7 / m) * np.linspace(-1, 1, 3 * m + 1)
    steps = expit(_SLOPE_PER_M * m * (t[:, None] - places))
    # A step loses its mean, which the intercept would otherwise have to cancel.
    columns = -np.diff(steps) if paired else steps - (1 - places) / 2
    return np.column_stack([columns, np.ones(t.size), t])


def even_network(m: int, paired: bool, points: Points) -> EvenNetwork:
    """Fit an evenly spaced network, under the prior on its heights with the most evidence."""
    rows = np.column_stack([_design(points.t, m, paired), points.y]) * points.sqrt_weights[:, None]
    rho = points.autocorrelation
    rows = np.vstack([np.sqrt(1 - rho**2) * rows[0], rows[1:] - rho * rows[:-1]])  # whitened
    factor = np.asarray(np.linalg.qr(rows, mode="r"))  # the same least squares, in few rows
    design, y = factor[:, :-1], factor[:, -1]
    priors = np.array([[*np.full(3 * m, height), INTERCEPT, SLOPE] for height in _HEIGHTS])
    # A ridge regression for each prior, by the SVD. `modes` are the weights along its axes.
    left, sizes, axes = np.linalg.svd(design * priors[:, None], full_matrices=False)
    floor = LEAST_VARIANCE * points.t.size
    loss = np.full(_HEIGHTS.size, 1e-3 * (y @ y) + floor)
    for _ in range(8):  # the weights and the noise's variance, in turn
        ridge = loss[:, None] / points.counted
        modes = sizes * (y @ left) / (sizes**2 + ridge)
        weights = priors * np.einsum("pi,pij->pj", modes, axes)
        loss = np.sum((weights @ design.T - y) ** 2, axis=1) + floor
    costs = points.counted * np.log(loss) + np.sum(modes**2 + np.log1p(sizes**2 / ridge), axis=1)
    best = costs.argmin()
    hessian = design.T @ design / ridge[best] + np.diag(priors[best] ** -2)
    return EvenNetwork(weights[best], priors[best], hessian, -costs[best] / 2 - _COST, paired)
