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
    if error:
        return gap / error
    digits = max(3, len(f"{expected:.15e}".partition("e")[0].strip("-0").replace(".", "")))
    is_rounded = float(f"{measured.value:.{digits}g}") == expected
    return 0.0 if is_rounded else math.copysign(math.inf, gap)


def p_value(measured: Estimate, expected: float, published: int | None, is_spread: bool) -> float:
    """Two-sided. Normal tails would reject a correct small study too often, so these are wider.

    An estimate of a spread that falls short has too small an MCSE as well, which logs mend.
    """
    z, replicates = abs(z_score(measured, expected, published)), measured.replicates
    normal = math.erfc(z / math.sqrt(2))
    if normal > ALPHA or (measured.is_share and (published or not 0 <= expected <= 1)):
        return normal
    from scipy.special import bdtr, bdtrc, stdtr  # slow to import, and seldom needed

    if measured.is_share:
        events = round(measured.value * replicates)
        tails = bdtr(events, replicates, expected), bdtrc(events - 1, replicates, expected)
        return max(normal, 2 * float(min(tails)))
    if is_spread and 0 < measured.value < expected:
        z *= math.log(expected / measured.value) / (expected / measured.value - 1)
    return 2 * float(stdtr(replicates - 1, -z))


def holm_rejects(p_values: Sequence[float]) -> list[bool]:
    """Holm's step-down procedure."""
    rejected = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > ALPHA / (len(p_values) - rank):
            break
        rejected[index] = True
    return rejected
