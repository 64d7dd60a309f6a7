import numpy as np
import pandas as pd


def sample(rng, n, beta):
    """Orthogonal predictors with mean square 1, and standard normal errors."""
    x = np.linalg.qr(rng.normal(size=(n, len(beta))))[0] * np.sqrt(n)
    return x, x @ beta + rng.normal(size=n)


def ridge(data, lam=0):
    """Least squares with a penalty of lam for each observation."""
    x, y = data
    n, p = x.shape
    weights = np.linalg.solve(x.T @ x + n * lam * np.eye(p), x.T)
    sd = np.sqrt(np.linalg.lstsq(x, y)[1][0] / (n - p))
    columns = {"estimate": weights @ y, "se": sd * np.linalg.norm(weights, axis=1), "df": n - p}
    return pd.DataFrame(columns, index=[f"x{j + 1}" for j in range(p)])
