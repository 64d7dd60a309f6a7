"""The compiled optimisers against SciPy's and optimistix's, on one core, from the same starts."""

from importlib.util import find_spec

import numpy as np
from scipy.stats import gmean

from tools.benchmarks import plain
from tools.benchmarks.measure import at_least, at_most, fastest, one_core, skipped

SIZES = (4, 6, 10)


def _problems(m, count):
    """For each series, its IU, IYC and IG starts."""
    rng = np.random.default_rng(m)
    series = plain.TREND + rng.normal(0, 0.2, (count, plain.T.size))
    return [[(start, y) for start in plain.starts(rng, m, y)] for y in series]


def _ours(problems, m, optimiser):
    from simstudy.networks.sigmoid import Network
    from simstudy.networks.train import train

    networks = [(Network(start, m), y) for start, y in problems]
    return lambda: [train(network, plain.T, y, optimiser) for network, y in networks]


def _optimistix(problems):
    import jax
    import optimistix

    jax.config.update("jax_enable_x64", True)

    def loss(weights, y):
        a, c = weights.reshape(2, -1)
        return ((jax.nn.sigmoid(plain.T[:, None] * a) @ c - y) ** 2).mean()

    @jax.jit
    def steps(start, y):  # each step of its solver evaluates once
        solver = optimistix.BFGS(rtol=1e-6, atol=1e-6)
        found = optimistix.minimise(loss, solver, start, y, max_steps=2000, throw=False)
        return found.stats["num_steps"], found.value

    arrays = jax.device_put(problems)
    steps(*arrays[0])
    return lambda: sum(int(steps(*problem)[0]) for problem in arrays)


def bfgs(quick):
    times = {"simstudy": [], "SciPy": []}
    if find_spec("optimistix") and not quick:
        times["optimistix"] = []
    with one_core():
        for m in SIZES:
            problems = [one for own in _problems(m, 1 if quick else 20) for one in own]
            ours = _ours(problems, m, "bfgs")
            works = [
                lambda ours=ours: sum(fit.evaluations for fit in ours()),
                lambda problems=problems: sum(plain.bfgs(*one).nfev for one in problems),
                *([_optimistix(problems)] if "optimistix" in times else []),
            ]
            for own, (seconds, count) in zip(
                times.values(), fastest(works, 1 if quick else 5), strict=True
            ):
                own.append(1e6 * seconds / count)

    def listed(name):
        return f"{name} {', '.join(f'{one:.3g}' for one in times[name])} µs"

    for peer, target in (("SciPy", 60), ("optimistix", 3.3)):
        what = f"BFGS per evaluation, m = 4, 6, 10, against {peer}"
        if peer not in times:
            yield skipped(what, peer)
            continue
        ratio = gmean(times[peer]) / gmean(times["simstudy"])
        yield at_least(what, ratio, target, f"{listed('simstudy')}; {listed(peer)}")


def levenberg_marquardt(quick):
    with one_core():
        for m in SIZES:
            problems = [own[2] for own in _problems(m, 1 if quick else 100)]
            works = [
                _ours(problems, m, "lm"),
                lambda problems=problems: [plain.levenberg_marquardt(*one) for one in problems],
            ]
            (ours, fits), (theirs, peers) = fastest(works, 1 if quick else 3)
            ratios = [a.loss / np.mean(b.fun**2) for a, b in zip(fits, peers, strict=True)]
            each = f"{1e3 * ours / len(fits):.2g} ms and {1e3 * theirs / len(fits):.3g} ms"
            yield at_least(
                f"Levenberg-Marquardt per fit, m = {m}, against SciPy", theirs / ours, 12, each
            )
            row = at_most("  its loss over SciPy's, median", np.median(ratios), 1.001, "")
            yield row._replace(result=f"{np.median(ratios):.5f}")
