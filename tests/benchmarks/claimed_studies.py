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
        def loss(beta):
            eta = x @ beta
            return np.logaddexp(0, eta).sum() - y @ eta, x.T @ (special.expit(eta) - y)

        return 2 * optimize.minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").fun

    x, y = data
    return {"hit": deviance(x[:, ::2]) - deviance(x) > stats.chi2.ppf(0.95, 1)}


def costs(rng, n, shape):
    """Skewed costs with a mean of 1."""
    return rng.gamma(shape, 1 / shape, n)


def t_interval(data):
    low, high = stats.ttest_1samp(data, 1).confidence_interval()
    return {"hit": low < 1 < high}


def bootstrap_interval(data, rng):
    found = stats.bootstrap([data], np.mean, n_resamples=999, method="percentile", rng=rng)
    return {"hit": found.confidence_interval.low < 1 < found.confidence_interval.high}
