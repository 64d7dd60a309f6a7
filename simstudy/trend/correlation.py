"""Tell correlated noise from trend: a fit that took such noise for white would follow it.

The networks are first trained under white noise. Their evidence on a grid of autocorrelations then
gives its posterior mean, and they are trained again under that, up to a cap. The band is widened
for whatever correlation the cap left out.
"""

import numpy as np
from scipy.special import ndtri, softmax, stdtrit

from simstudy.networks import penalised
from simstudy.networks.checks import Floats
from simstudy.trend.candidates import Candidate, Points, shares
from simstudy.trend.model_search import Search

_AUTOCORRELATIONS = np.arange(20) / 20
# White noise has even odds against all the other autocorrelations together.
_PRIOR = np.log([_AUTOCORRELATIONS.size - 1, *np.ones(_AUTOCORRELATIONS.size - 1)])
# A trend's quick swings pass for correlated noise, and allowing for that smooths them away, which
# raises the correlation again. A cap stops the spiral.
_CAP, _CAP_IF_RESTLESS = 0.55, 0.8
_WAVES = 30  # cosines, as many as ten neurons have weights
_RESTLESS = 0.45  # the correlation about those waves, above which a series has too many swings
_SLIGHT = 0.1  # a correlation, or a fall in it, that calls for no new search
_BEST_FEW = 5  # candidates


def allow_for_correlation(
    search: Search, candidates: list[Candidate], points: Points
) -> tuple[list[Candidate], Points, float]:
    """Estimate the noise's autocorrelation, and retrain the candidates under AR(1) noise.

    Returns the candidates, the points as they were last trained on, and the uncapped correlation.
    """
    if _is_restless(points):
        cap = _CAP_IF_RESTLESS
    elif search.biases:
        cap = _CAP
    else:  # such a network is too stiff to follow noise, and its own misfit would pass for it
        cap = 0.0
    # The seed has no say in the even networks, so it has none in this first estimate.
    autocorrelation = _about_the_best(search.even(points) or candidates, points)
    for _ in range(2):
        points = points._replace(autocorrelation=min(autocorrelation, cap))
        candidates = search.again(candidates, points, afresh=autocorrelation > _SLIGHT)
        estimator = _about_any if autocorrelation > _SLIGHT else _about_the_best
        autocorrelation = estimator(candidates, points)
        # Go round again only if the estimate fell, as it does where free neurons follow a jump.
        if autocorrelation > points.autocorrelation - _SLIGHT:
            break
    return candidates, points, autocorrelation


def widening(points: Points, freedom: float, autocorrelation: float) -> float:
    """Return the factor by which to widen the band, which is a correction of our own.

    The fit took the noise's variance and `points.autocorrelation` as known.
    """
    left = max(points.counted - freedom, points.counted / 2)
    effective_df = max(5, left * (1 - autocorrelation) / (1 + autocorrelation))
    student = stdtrit(effective_df, 0.975) / ndtri(0.975)
    # The power of the true noise over that of the assumed, at the frequencies that the fit follows.
    cosines = np.cos(np.linspace(0, np.pi * freedom / points.t.size, 20))
    assumed, true = (
        1 / (1 + rho**2 - 2 * rho * cosines) for rho in (points.autocorrelation, autocorrelation)
    )
    return float(student * np.sqrt(true.sum() / assumed.sum() * points.counted / left))


def _is_restless(points: Points) -> bool:
    """Whether the series has more swings than a network could follow."""
    u = np.linspace(0, 1, points.t.size)[:, None]
    waves = np.cos(np.pi * u * np.arange(min(_WAVES, u.size // 4)))
    basis, y = np.hstack([u, waves]) * points.sqrt_weights[:, None], points.y * points.sqrt_weights
    residual = y - basis @ np.linalg.lstsq(basis, y)[0]
    return bool(residual[1:] @ residual[:-1] > _RESTLESS * (residual @ residual))


def _about_the_best(candidates: list[Candidate], points: Points) -> float:
    """Estimate the autocorrelation by its posterior mean about the best few candidates.

    A flexible fit absorbs slow noise, so its residuals correlate too little. The evidence under
    AR(1) noise allows for that.
    """
    best = candidates[:_BEST_FEW]
    evidence = np.array([_evidence_by_autocorrelation(candidate, points) for candidate in best])
    return round(float(shares(best) @ softmax(evidence + _PRIOR, axis=1) @ _AUTOCORRELATIONS), 2)


def _about_any(candidates: list[Candidate], points: Points) -> float:
    """Estimate the autocorrelation jointly with which of all the candidates is the trend.

    The band then widens where the swings could as well be noise.
    """
    evidence = np.array(
        [_evidence_by_autocorrelation(candidate, points) for candidate in candidates]
    )
    for candidate, row in zip(candidates, evidence, strict=True):
        row += candidate.evidence - np.interp(points.autocorrelation, _AUTOCORRELATIONS, row)
    return round(float(softmax(evidence + _PRIOR).sum(axis=0) @ _AUTOCORRELATIONS), 2)


def _evidence_by_autocorrelation(candidate: Candidate, points: Points) -> Floats:
    """Return a candidate's log evidence, up to a constant, at each autocorrelation of the grid."""
    t, y, sqrt_weights = points.t, points.y, points.sqrt_weights
    # Linearise the network, with its weights in units of prior SDs. The residual comes last.
    rows = np.column_stack([candidate.jacobian(t) * candidate.prior, y - candidate(t)])
    rows *= sqrt_weights[:, None]
    cross, autocorrelation = rows[1:].T @ rows[:-1], _AUTOCORRELATIONS[:, None, None]
    whitened = (  # the columns' cross products after whitening, for each autocorrelation
        rows.T @ rows
        - autocorrelation * (cross + cross.T)
        + autocorrelation**2 * (rows[1:-1].T @ rows[1:-1])
    )
    variance = whitened[:, -1, -1] / t.size + penalised.LEAST_VARIANCE
    whitened /= variance[:, None, None]
    weights = candidate.weights / candidate.prior
    # Integrate the weights out along the Hessian's axes, on which `pull` is the gradient.
    curvatures, axes = np.linalg.eigh(whitened[:, :-1, :-1])
    curvatures = 1 + np.maximum(curvatures, 0)
    pull = np.einsum("li,lij->lj", whitened[:, -1, :-1] - weights, axes)
    fit = (pull**2 / curvatures - np.log(curvatures)).sum(axis=1) - t.size * np.log(variance)
    return (fit + np.log(1 - _AUTOCORRELATIONS**2)) / 2
