"""This module computes the simultaneous band for a Q-Q plot of uniform p-values.

It has equal local levels: each order statistic has the same chance of leaving the band.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from simstudy.stats.estimate import Floats

_SAMPLES = 4000  # which fix the band's coverage to about 0.3 percentage points


def ranks_shown(size: int) -> NDArray[np.int64]:
    """Choose the ranks, from 1, at which a curve is drawn.

    A small sample has all of them, and a large one a selection that is dense in the tails.
    """
    tail = np.geomspace(1, size, 40).round()
    ranks = [*np.linspace(1, size, 100).round(), *tail, *(size + 1 - tail)]
    return np.unique(ranks).astype(np.int64)


def band(size: int) -> tuple[Floats, Floats]:
    """Compute limits at `ranks_shown` within which a whole uniform sample stays 95% of the time."""
    from scipy.special import betaincinv  # slow to import, and most reports do without it

    rough_size = int(float(f"{size:.2g}"))  # so that similar sizes share one simulation
    ranks, tail = ranks_shown(size), _local_tail(rough_size)
    return betaincinv(ranks, size + 1 - ranks, tail), betaincinv(ranks, size + 1 - ranks, 1 - tail)


@lru_cache
def _local_tail(size: int) -> float:
    """Find by simulation the tail probability for each limit that gives 95% coverage overall.

    Uniform order statistics are normalised sums of gamma variables, so a simulation of just the
    ranks that are shown costs the same for any size.
    """
    from scipy.special import betainc

    ranks = ranks_shown(size)
    gaps = np.diff([0, *ranks, size + 1])
    sums = np.random.default_rng(0).gamma(gaps, size=(_SAMPLES, gaps.size)).cumsum(axis=1)
    below = betainc(ranks, size + 1 - ranks, sums[:, :-1] / sums[:, -1:])
    return float(np.quantile(np.minimum(below, 1 - below).min(axis=1), 0.05))
