import numpy as np
from scipy.special import chdtri, ndtri, stdtrit


def normal_sample(rng, n, mu):
    """A normal sample with mean mu and variance 1."""
    return rng.normal(mu, 1, n)


def exact(data):
    """The unbiased variance, with Student's interval for the mean and the chi-squared for it."""
    n, variance = data.size, data.var(ddof=1)
    low, high = (n - 1) * variance / chdtri(n - 1, [0.025, 0.975])
    return _outputs(data, variance, stdtrit(n - 1, 0.975), low, high)


def wald(data):
    """Maximum likelihood, with normal intervals for the mean and the variance."""
    variance, z = data.var(), ndtri(0.975)
    margin = z * variance * np.sqrt(2 / data.size)
    return _outputs(data, variance, z, variance - margin, variance + margin)


def _outputs(data, variance, quantile, low, high):
    mean, se = data.mean(), np.sqrt(variance / data.size)
    return {
        "mean": mean,
        "mean_se": se,
        "mean_lower": mean - quantile * se,
        "mean_upper": mean + quantile * se,
        "variance": variance,
        "variance_lower": low,
        "variance_upper": high,
    }
