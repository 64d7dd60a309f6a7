"""The MCSEs of a user's measure and of averages, against their spread over simulated studies."""

import numpy as np

from simstudy.analysis.estimates import estimates_of
from simstudy.design import Design
from simstudy.report.kinds import KINDS
from simstudy.stats.bootstrap import batch_count, bootstrapped, mcse_of_average
from simstudy.store.rows import Rows
from simstudy.store.simulation import Simulation

R, LEVELS = 300, (0.0, 0.3, 1.0)
NUMBERS = np.arange(1, R + 1)
ENTRY = KINDS["performance"](
    kind="performance",
    estimate="x",
    se="se",
    truth=0,
    measures=["bias", "empse", "cover"],
    average_over=["k"],
)


def one_study(rng, shared):
    """Skewed estimates, which at each level of k have more noise of their own."""
    common = rng.gamma(4, 0.5, (1 if shared else len(LEVELS), R)) - 2
    estimates = common + np.array(LEVELS)[:, None] * rng.normal(size=(len(LEVELS), R))
    design = Design(
        ["k"], [{"k": k} for k in LEVELS], ["A"], data_of=[0, 0, 0] if shared else [0, 1, 2]
    )
    fixed = NUMBERS, np.zeros(R, np.int8), np.full(R, None), np.zeros(R)
    cells = {
        (n, "A"): Rows(*fixed, {"x": x, "se": np.full(R, 0.8)}) for n, x in enumerate(estimates)
    }
    found = {
        one.measure: one.estimate for one in estimates_of(ENTRY, Simulation.of(design, cells), {})
    }
    pairs = {f"average {name}": (one.value, one.mcse) for name, one in found.items()}
    own = [
        bootstrapped(lambda at, x=x: np.abs(x[at]).mean(), NUMBERS, batch_count(R), R)
        for x in estimates
    ]
    errors, batches = np.array([one.mcse for one in own]), np.array([one.batches for one in own])
    return pairs | {
        "a user's measure": own[0][:2],
        "average of a user's measure": (
            np.mean([one.value for one in own]),
            mcse_of_average(errors, design.data_of, batches),
        ),
    }


def mcse_over_spread(studies):
    rng, ratios = np.random.default_rng(0), {}
    for data in ("independent", "shared"):
        found = [one_study(rng, data == "shared") for _ in range(studies)]
        for name in found[0]:
            values, errors = np.array([one[name] for one in found]).T
            ratios[f"{name}, {data} data"] = errors.mean() / values.std(ddof=1)
    return ratios
