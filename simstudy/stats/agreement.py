"""Whether measured values agree with published or exact ones."""

import math
from collections.abc import Sequence

from simstudy.stats.estimate import Estimate

ALPHA = 0.01


def z_score(measured: Estimate, expected: float, published: int | None) -> float:
    """`published` is the replicates behind `expected`, or None if it is exact.

    NaN means that there is nothing to judge by.
    """
    replicates, gap = measured.replicates, measured.value - expected
    if math.isnan(gap):
        return math.nan
    if measured.is_share and 0 <= expected <= 1:
        # The pooled variance, so that a sample of all 0s or all 1s does not look certain.
        weight = replicates / (replicates + published) if published else 0
        pooled = expected + weight * gap
        error = math.sqrt(pooled * (1 - pooled) / replicates)
    else:
        error = measured.mcse
    error *= math.sqrt(1 + replicates / published) if published else 1
    if math.isnan(error):
        return math.nan
    if math.isclose(measured.value, expected, rel_tol=1e-12):
        return 0.0
    return gap / error if error else math.copysign(math.inf, gap)


def holm_rejects(z_scores: Sequence[float]) -> list[bool]:
    """Holm's step-down procedure on two-sided p-values. NaN is not a test."""
    tested = sorted(
        (math.erfc(abs(z) / math.sqrt(2)), index)
        for index, z in enumerate(z_scores)
        if not math.isnan(z)
    )
    rejected = [False] * len(z_scores)
    for rank, (p_value, index) in enumerate(tested):
        if p_value > ALPHA / (len(tested) - rank):
            break
        rejected[index] = True
    return rejected
