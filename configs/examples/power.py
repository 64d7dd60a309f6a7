import numpy as np
from scipy.special import stdtr


def two_groups(rng, n, d):
    return rng.normal(0, 1, n), rng.normal(d, 1, n)


def t_test(data, n):
    control, treated = data
    error = np.sqrt((control.var(axis=-1, ddof=1) + treated.var(axis=-1, ddof=1)) / n)
    t = (treated.mean(axis=-1) - control.mean(axis=-1)) / error
    return {"rejected": 2 * stdtr(2 * n - 2, -abs(t)) < 0.05}
