"""The RBF network's least-squares fit, on one core, and the constructive network's memory."""

import sys
from importlib.util import find_spec

import numpy as np

from simstudy.networks import rbf
from simstudy.studies.targets import find_target
from tests.benchmarks.measure import (
    Row,
    at_least,
    at_most,
    fastest,
    one_core,
    peak_megabytes,
    skipped,
)

OMEGA = 100
LARGE = """
import numpy as np
from simstudy.networks import exact, rbf
rng = np.random.default_rng(0)
network = rbf.constructive(rbf.random_layer(rng, {n}, 5, 100), exact.PRODUCTS["gauss"])
network(rbf.points_in_k(rng, 10_000, 5))
"""


def least_squares(quick):
    n, rng, franke = 32 if quick else 1024, np.random.default_rng(0), find_target("franke", 2)
    x, test, layer = (
        rng.random((4096, 2)),
        rbf.points_in_k(rng, 1024, 2),
        rbf.random_layer(rng, n, 2, OMEGA),
    )
    y = franke(x)

    def broadcast():
        design = np.exp(-(layer.widths * (x[:, None] - layer.centres) ** 2).sum(axis=2))
        return rbf.RbfNetwork(layer, np.linalg.lstsq(design, y)[0])

    def scikit_learn():
        from sklearn.kernel_approximation import RBFSampler
        from sklearn.linear_model import Ridge
        from sklearn.pipeline import make_pipeline

        features = RBFSampler(gamma=OMEGA / 2, n_components=n, random_state=0)
        return make_pipeline(features, Ridge(alpha=1e-10)).fit(x, y).predict

    works = [lambda: rbf.least_squares(layer, x, y), broadcast]
    with one_core():
        timed = fastest(
            works + [scikit_learn] * bool(find_spec("sklearn") and not quick), 1 if quick else 3
        )
    seconds = [one for one, _ in timed]
    notes = [
        f"{one:.2f} s, RMSE {np.sqrt(np.mean((fit(test) - franke(test)) ** 2)):.0e}"
        for one, fit in timed
    ]
    what = f"Least squares, n = {n}, against"
    yield at_least(f"{what} lstsq", seconds[1] / seconds[0], 3, f"{notes[0]}; peer {notes[1]}")
    if len(timed) > 2:
        yield Row(
            f"{what} RBFSampler + Ridge",
            f"{seconds[2] / seconds[0]:.3g}×",
            detail=f"peer {notes[2]}",
        )
    else:
        yield skipped(f"{what} RBFSampler + Ridge", "scikit-learn")
    nodes = 64 if quick else 65_536
    peak = peak_megabytes([sys.executable, "-c", LARGE.format(n=nodes)], ".")
    yield at_most(f"Constructive, n = {nodes:,} at 10,000 points", peak, 500, " MB")
