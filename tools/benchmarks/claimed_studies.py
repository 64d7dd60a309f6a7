"""The steps of the three studies in stopping.py. Each method says whether it covered or rejected."""

import numpy as np
from scipy import optimize, special, stats


def trials(rng, k, tau2):
    """The log odds ratios of k trials, around a true value of 0, and their variances."""
    variances = np.clip(0.25 * rng.chisquare(1, k), 0.009, 0.6)
    return rng.normal(0, np.sqrt(variances + tau2)), variances


def meta_analysis(data, hartung_knapp):
    effects, variances = data

    def pooled(tau2):
        weights = 1 / (variances + tau2)
        mean = weights @ effects / weights.sum()
        return weights, mean, weights @ (effects - mean) ** 2

    def restricted_deviance(tau2):
        weights, _, q = pooled(tau2)
        return np.log(weights.sum()) - np.log(weights).sum() + q

    weights, mean, q = pooled(optimize.minimize_scalar(restricted_deviance, bounds=(0, 10)).x)
    df = effects.size - 1
    reach = stats.t.ppf(0.975, df) * np.sqrt(q / df) if hartung_knapp else 1.96
    return {"hit": abs(mean) < reach / np.sqrt(weights.sum())}


def trial(rng, n, risk, odds_ratio):
    """A trial with a binary outcome and one prognostic covariate."""
    x = np.column_stack([np.ones(n), np.arange(n) % 2, rng.normal(size=n)])
    return x, rng.random(n) < special.expit(x @ [special.logit(risk), np.log(odds_ratio), 0.5])


def likelihood_ratio_test(data):
    def deviance(x):
        beta, step = np.zeros(x.shape[1]), 1
        while np.abs(step).max() > 1e-6:
            risk = special.expit(x @ beta)
            beta += (step := np.linalg.solve(x.T * risk * (1 - risk) @ x, x.T @ (y - risk)))
        return -2 * np.log(np.where(y, risk, 1 - risk)).sum()

    x, y = data
    return {"hit": deviance(x[:, ::2]) - deviance(x) > stats.chi2.ppf(0.95, 1)}


def costs(rng, n, shape):
    """Skewed costs with a mean of 1."""
    return rng.gamma(shape, 1 / shape, n)


def t_interval(data):
    reach = stats.t.ppf(0.975, data.size - 1) * data.std(ddof=1) / np.sqrt(data.size)
    return {"hit": abs(data.mean() - 1) < reach}


def bootstrap_interval(data, rng):
    low, high = np.quantile(rng.choice(data, (999, data.size)).mean(axis=1), [0.025, 0.975])
    return {"hit": low < 1 < high}
