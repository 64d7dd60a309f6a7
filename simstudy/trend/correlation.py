"""Tell correlated noise from trend: a fit that took such noise for white would follow it."""

import numpy as np
from scipy.special import ndtri, softmax, stdtrit

from simstudy.networks import penalised
from simstudy.networks.checks import Floats
from simstudy.trend.candidates import Candidate, Points, shares
from simstudy.trend.model_search import Search

_LAGS = np.arange(20) / 20
_PRIOR = np.log([_LAGS.size - 1, *np.ones(_LAGS.size - 1)])  # white noise has even odds
# A trend's quick swings pass for correlated noise, and allowing for that smooths them away, which
# raises the correlation again. A cap stops the spiral.
_CAP, _CAP_IF_RESTLESS = 0.55, 0.8
_WAVES = 30  # cosines, as many as ten neurons have weights
_RESTLESS = 0.45  # the correlation about those waves
_SLIGHT = 0.1


def allow_for_correlation(
    search: Search, candidates: list[Candidate], points: Points
) -> tuple[list[Candidate], Points, float]:
    """Train them again under AR(1) noise.

    Returns the candidates, the points as they were last trained on, and the uncapped correlation.
    """
    # A network without biases is too stiff to follow noise, and its own misfit would pass for it.
    cap = _CAP_IF_RESTLESS if _is_restless(points) else _CAP if search.biases else 0.0
    # The seed has no say in the even networks, so it has none in this first estimate.
    lag = _about_the_best(search.even(points) or candidates, points)
    for _ in range(2):
        points = points._replace(lag=min(lag, cap))
        candidates = search.again(candidates, points, afresh=lag > _SLIGHT)
        lag = (_about_any if lag > _SLIGHT else _about_the_best)(candidates, points)
        if lag > points.lag - _SLIGHT:  # it falls where free neurons follow a jump
            break
    return candidates, points, lag


def widening(points: Points, freedom: float, lag: float) -> float:
    """Of the band, for a fit that took the noise's variance and `points.lag` as known."""
    left = max(points.counted - freedom, points.counted / 2)
    student = stdtrit(max(5, left * (1 - lag) / (1 + lag)), 0.975) / ndtri(0.975)
    # The power of the true noise over that of the assumed, at the frequencies that the fit follows.
    cosines = np.cos(np.linspace(0, np.pi * freedom / points.t.size, 20))
    assumed, true = (1 / (1 + one**2 - 2 * one * cosines) for one in (points.lag, lag))
    return float(student * np.sqrt(true.sum() / assumed.sum() * points.counted / left))


def _is_restless(points: Points) -> bool:
    """Whether it has more swings than a network could follow."""
    u = np.linspace(0, 1, points.t.size)[:, None]
    waves = np.cos(np.pi * u * np.arange(min(_WAVES, u.size // 4)))
    basis, y = np.hstack([u, waves]) * points.roots[:, None], points.y * points.roots
    residual = y - basis @ np.linalg.lstsq(basis, y)[0]
    return bool(residual[1:] @ residual[:-1] > _RESTLESS * (residual @ residual))


def _about_the_best(candidates: list[Candidate], points: Points) -> float:
    """The posterior mean of the correlation at lag 1, if the best few candidates are the trend.

    A flexible fit absorbs slow noise, so its residuals correlate too little. The evidence under
    AR(1) noise allows for that.
    """
    evidence = np.array([_evidence_by_lag(one, points) for one in candidates[:5]]) + _PRIOR
    return round(float(shares(candidates[:5]) @ softmax(evidence, axis=1) @ _LAGS), 2)


def _about_any(candidates: list[Candidate], points: Points) -> float:
    """The same if any may be. So the band widens where the swings could as well be noise."""
    evidence = np.array([_evidence_by_lag(one, points) for one in candidates])
    for one, row in zip(candidates, evidence, strict=True):
        row += one.evidence - np.interp(points.lag, _LAGS, row)
    return round(float(softmax(evidence + _PRIOR).sum(axis=0) @ _LAGS), 2)


def _evidence_by_lag(candidate: Candidate, points: Points) -> Floats:
    t, y, roots = points[:3]
    rows = np.column_stack([candidate.jacobian(t) * candidate.prior, y - candidate(t)])
    rows *= roots[:, None]
    cross, lag = rows[1:].T @ rows[:-1], _LAGS[:, None, None]
    whitened = rows.T @ rows - lag * (cross + cross.T) + lag**2 * (rows[1:-1].T @ rows[1:-1])
    variance = whitened[:, -1, -1] / t.size + penalised.LEAST_VARIANCE
    whitened /= variance[:, None, None]
    weights = candidate.weights / candidate.prior
    curvatures, axes = np.linalg.eigh(whitened[:, :-1, :-1])
    curvatures = 1 + np.maximum(curvatures, 0)
    pull = np.einsum("li,lij->lj", whitened[:, -1, :-1] - weights, axes)
    fit = (pull**2 / curvatures - np.log(curvatures)).sum(axis=1) - t.size * np.log(variance)
    return (fit + np.log(1 - _LAGS**2)) / 2
