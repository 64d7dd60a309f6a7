"""The MCSEs of a user's measure and of averages, against their spread over simulated studies."""

import numpy as np

from simstudy.stats.joint import JointError, bootstrapped
from tools.calibration.studies import estimates

R, LEVELS = 300, np.array([0.0, 0.3, 1.0])
MEASURES = ["bias", "empse", "cover", "median_bias", "relerror"]


def one_study(rng, shared):
    """Skewed estimates, which at each level have more noise of their own. A tenth of them fail."""
    common = rng.gamma(4, 0.5, (1 if shared else len(LEVELS), R)) - 2
    values = common + LEVELS[:, None] * rng.normal(size=(len(LEVELS), R))
    values[rng.random(values.shape) < 0.1] = np.nan
    found = estimates(values[:, None], shared, measures=MEASURES, average_over=["k"])
    pairs = {f"average {one.measure}": (one.estimate.value, one.estimate.mcse) for one in found}
    own, error = [], JointError({})
    for level, x in enumerate(values):
        numbers, known = 1 + np.flatnonzero(np.isfinite(x)), np.abs(x[np.isfinite(x)])
        own.append(bootstrapped(lambda at, known=known: known[at].mean(), numbers, R))
        error += JointError.of_resamples(
            0 if shared else level, np.array(own[-1].draws), own[-1].mcse
        )
    return pairs | {
        "a user's measure": own[0][:2],
        "average of a user's measure": (np.mean([one.value for one in own]), error.mcse / len(own)),
    }


def mcse_over_spread(studies):
    rng, ratios = np.random.default_rng(0), {}
    for data in ("independent", "shared"):
        found = [one_study(rng, data == "shared") for _ in range(studies)]
        for name in found[0]:
            values, errors = np.array([one[name] for one in found]).T
            ratios[f"{name}, {data} data"] = errors.mean() / values.std(ddof=1)
    return ratios
