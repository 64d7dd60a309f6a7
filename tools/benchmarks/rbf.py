"""The RBF network's least-squares fit, on one core, and the constructive network's memory."""

import sys
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy.stats import gmean

from simstudy.networks import rbf
from simstudy.studies.targets import find_target
from tools.benchmarks.measure import (
    at_least,
    at_most,
    fastest,
    one_core,
    peak_megabytes,
    skipped,
)

# The smooth targets of configs/rbf-least-squares.yaml, with their d and Ω.
SETTINGS = (("wahba", 1, 1e4), ("franke", 2, 100), ("friedman", 5, 10))
LARGE = """
import numpy as np
from simstudy.networks import exact, rbf
rng = np.random.default_rng(0)
network = rbf.constructive(rbf.random_layer(rng, {n}, 5, 100), exact.PRODUCTS["gauss"])
network(rbf.points_in_k(rng, 10_000, 5))
"""


def _broadcast(layer, x, y):
    design = np.exp(-(layer.widths * (x[:, None] - layer.centres) ** 2).sum(axis=2))
    return rbf.RbfNetwork(layer, np.linalg.lstsq(design, y)[0])


def _scikit_learn(layer, x, y):
    from sklearn.kernel_approximation import RBFSampler
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    features = RBFSampler(gamma=layer.widths.mean(), n_components=len(layer.widths), random_state=0)
    return make_pipeline(features, Ridge(alpha=1e-10)).fit(x, y).predict


def least_squares(quick):
    n, rng = 32 if quick else 1024, np.random.default_rng(0)
    fits = {"simstudy": rbf.least_squares, "lstsq": _broadcast}
    if find_spec("sklearn") and not quick:
        fits["RBFSampler + Ridge"] = _scikit_learn
    else:
        yield skipped("Least squares against RBFSampler + Ridge", "scikit-learn")
    ratios = {peer: [] for peer in list(fits)[1:]}
    for name, d, omega in SETTINGS:
        target, x, test = find_target(name, d), rng.random((4096, d)), rbf.points_in_k(rng, 1024, d)
        problem = rbf.random_layer(rng, n, d, omega), x, target(x)
        with one_core():
            timed = fastest([partial(fit, *problem) for fit in fits.values()], 1 if quick else 4)
        notes = [
            f"{seconds:.2f} s, RMSE {np.sqrt(np.mean((fit(test) - target(test)) ** 2)):.0e}"
            for seconds, fit in timed
        ]
        for index, (peer, own) in enumerate(ratios.items(), start=1):
            own.append(timed[index][0] / timed[0][0])
            what = f"Least squares, d = {d}, against {peer}"
            floor = None if peer == "lstsq" else 1
            yield at_least(what, own[-1], floor, f"{notes[0]}; peer {notes[index]}")
    yield at_least(f"  against lstsq at n = {n}, geometric mean", gmean(ratios["lstsq"]), 3)
    nodes = 64 if quick else 65_536
    peak = peak_megabytes([sys.executable, "-c", LARGE.format(n=nodes)], ".")
    yield at_most(f"Constructive, n = {nodes:,} at 10,000 points", peak, 500, " MB")
