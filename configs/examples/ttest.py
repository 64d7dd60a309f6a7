from scipy.special import stdtr


def two_groups(rng, n1, n2, sd2):
    """Two normal samples with equal means. The first has SD 1."""
    return rng.normal(0, 1, n1), rng.normal(0, sd2, n2)


def t_test(data, pooled):
    """A two-sided t test at the 5% level."""
    x, y = data
    n1, n2, var1, var2 = len(x), len(y), x.var(ddof=1), y.var(ddof=1)
    if pooled:
        df = n1 + n2 - 2
        variance = ((n1 - 1) * var1 + (n2 - 1) * var2) / df * (1 / n1 + 1 / n2)
    else:
        variance = var1 / n1 + var2 / n2
        df = variance**2 / ((var1 / n1) ** 2 / (n1 - 1) + (var2 / n2) ** 2 / (n2 - 1))
    t = (x.mean() - y.mean()) / variance**0.5
    return {"rejected": 2 * stdtr(df, -abs(t)) < 0.05}
