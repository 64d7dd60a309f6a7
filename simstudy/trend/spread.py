"""Estimate the SD of residuals robustly, and how it changes along a series."""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import ndimage

from simstudy.networks.checks import Floats

_QUANTILE, _QUANTILE_IN_SDS = 0.85, 1.44  # of |residual|, and where that lies for normal ones
_WINDOW = 21  # points, whose median stands in for a very large residual
_MOST_DEGREE, _POINTS_PER_DEGREE = 6, 12
_OVERLAP = 0.7  # what a residual counts for in BIC, since neighbouring differences overlap
_VARYING_PENALTY = 6  # added to BIC, so that an SD is constant unless it clearly is not
_LEAST_ROOT = 0.4  # of an SD, relative to the average of such roots


def robust_sd(residual: Floats) -> float:
    """Estimate an SD from a high quantile of |residual|.

    The median would not do, as it is 0 for rainfall and for small counts.
    """
    return float(np.quantile(np.abs(residual), _QUANTILE) / _QUANTILE_IN_SDS)


def spread(residual: Floats) -> Floats:
    """Estimate each point's relative SD: constant, unless a polynomial clearly fits better.

    The polynomial is in the row number, and its degree is chosen by BIC.
    """
    roots, n = np.sqrt(np.abs(residual)), residual.size  # nearly normal, where the residuals are
    # A jump, a surge or a wild point makes a few large ones, which are no change of variance.
    few = max(min(5, n // 4), n // 33)
    most = np.sort(roots)[-1 - few]
    usual = ndimage.median_filter(roots, _WINDOW, mode="mirror")
    roots = np.where(roots > most, np.minimum(usual, most), roots)
    if not roots.any():
        return np.ones(n)
    degrees = np.arange(min(_MOST_DEGREE, n // _POINTS_PER_DEGREE) + 1)
    basis = np.linalg.qr(legvander(np.linspace(-1, 1, n), degrees[-1]))[0]
    parts = roots @ basis
    losses = np.maximum(roots @ roots - np.cumsum(parts**2), 1e-12 * (roots @ roots))
    bic = _OVERLAP * n * np.log(losses) + degrees * np.log(n)
    bic[1:] += _VARYING_PENALTY
    used = 1 + np.argmin(bic)
    return np.maximum(basis[:, :used] @ parts[:used] / roots.mean(), _LEAST_ROOT) ** 2
