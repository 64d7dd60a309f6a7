import numpy as np
from scipy.special import expit, logit


def risk(treated, x, prognosis):
    return expit(-1 + treated + prognosis * x)


def population(rng, prognosis):
    """The marginal log odds ratio, from four million people under each treatment."""
    x = rng.normal(size=4_000_000)
    control, treated = (risk(arm, x, prognosis).mean() for arm in (0, 1))
    return {"marginal": logit(treated) - logit(control)}


def trial(rng, n, prognosis):
    """Two arms of equal size, a normal covariate, and a conditional log odds ratio of 1."""
    treated, x = np.arange(n) % 2, rng.normal(size=n)
    return treated, x, rng.random(n) < risk(treated, x, prognosis)


def logistic(data, adjusted):
    """The treatment's coefficient, by Newton's method."""
    treated, x, y = data
    design = np.column_stack([np.ones(y.size), treated, *([x] if adjusted else [])])
    beta = np.zeros(design.shape[1])
    for _ in range(8):
        p = expit(design @ beta)
        covariance = np.linalg.inv(design.T * (p * (1 - p)) @ design)
        beta += covariance @ design.T @ (y - p)
    return {"estimate": beta[1], "se": np.sqrt(covariance[1, 1])}
