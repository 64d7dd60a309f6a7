"""Table 1 as one would write it with NumPy and SciPy alone: python plain.py REPLICATES"""

import sys

import numpy as np
from scipy.optimize import least_squares, minimize
from scipy.special import expit, logit

T = np.arange(1.0, 201)
X = np.linspace(0, 2.5, 200)
TREND = 4.26 * (np.exp(-X) - 4 * np.exp(-2 * X) + 3 * np.exp(-3 * X))


def hidden(a):
    return expit(np.outer(T, a))


def loss_and_gradient(weights, y):
    a, c = weights.reshape(2, -1)
    active = hidden(a)
    residual = active @ c - y
    by_slope = c * ((residual * T) @ (active * (1 - active)))
    return residual @ residual / T.size, np.concatenate([by_slope, residual @ active]) * 2 / T.size


def bfgs(weights, y):
    last = [np.inf]

    def stop_on_small_gain(intermediate_result):
        gain, last[0] = last[0] - intermediate_result.fun, intermediate_result.fun
        if gain <= 1e-6 * last[0]:
            raise StopIteration

    options = {"gtol": 1e-5, "maxiter": 2000}
    return minimize(
        loss_and_gradient, weights, (y,), "BFGS", True, callback=stop_on_small_gain, options=options
    )


def levenberg_marquardt(weights, y):
    m = weights.size // 2

    def jacobian(point):
        active = hidden(point[:m])
        return np.hstack([point[m:] * active * (1 - active) * T[:, None], active])

    def residual(point):
        return hidden(point[:m]) @ point[m:] - y

    return least_squares(residual, weights, jacobian, method="lm", x_scale="jac", max_nfev=200)


def with_outputs(rng, a, y):
    c, _, rank, _ = np.linalg.lstsq(hidden(a), y, rcond=5e-5)
    return np.concatenate([a, c]) if rank == a.size else rng.uniform(-1, 1, 2 * a.size)


def starts(rng, m, y):
    bound = 4.59 * np.sqrt(3) / T[-1]
    times = rng.choice(T, 2 * m, replace=False)
    candidates = [with_outputs(rng, logit(rng.random(m)) / time, y) for time in times]
    return (
        rng.uniform(-1, 1, 2 * m),
        with_outputs(rng, rng.uniform(-bound, bound, m), y),
        min(candidates, key=lambda weights: loss_and_gradient(weights, y)[0]),
    )


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    for m in (4, 6, 10):
        series = TREND + rng.normal(0, 0.2, (int(sys.argv[1]), T.size))
        losses = np.array([[bfgs(start, y).fun for start in starts(rng, m, y)] for y in series])
        print(m, (losses[:, 1:] < losses[:, :1]).mean(axis=0))
