"""Size-adjusted power and the band of the `qq` plot, against what theory gives."""

import numpy as np
from scipy import stats

from simstudy.stats.adjusted_power import adjusted_power
from simstudy.stats.uniform import band, ranks_shown


def adjusted_coverage(shift, replicates, studies):
    """How often the limits hold the true adjusted power of a z test whose SE is 30% too small."""
    rng, truth, held = np.random.default_rng([27, replicates]), stats.norm.cdf(shift - 1.6448536), 0
    for _ in range(studies):
        p, null_p = (stats.norm.sf(rng.normal(mean, 1, replicates) / 0.7) for mean in (shift, 0))
        found = adjusted_power(p, null_p, 0.05).power
        held += found.lower <= truth <= found.upper
    return held / studies


def discrete_size(trials, replicates, studies):
    """The mean true size of a binomial test at the adjusted critical value."""
    rng, counts = np.random.default_rng([27, trials]), np.arange(trials + 1)
    p_of, chances = stats.binom.sf(counts - 1, trials, 0.4), stats.binom.pmf(counts, trials, 0.5)
    nulls = (p_of[rng.binomial(trials, 0.5, replicates)] for _ in range(studies))
    return np.mean([chances @ adjusted_power(p[::2], p, 0.05).rejections(p_of) for p in nulls])


def inside_band(replicates, studies):
    rng, (lower, upper) = np.random.default_rng([27, replicates]), band(replicates)
    curves = (np.sort(rng.random(replicates))[ranks_shown(replicates) - 1] for _ in range(studies))
    return np.mean([((lower <= curve) & (curve <= upper)).all() for curve in curves])
