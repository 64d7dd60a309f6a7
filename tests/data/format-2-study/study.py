import numpy as np


def design(rng):
    return {"x": rng.normal(size=60), "slopes": [0.5, 0.0]}


def sample(rng, n, setup):
    x = setup["x"][:n]
    return x, 0.5 * x + rng.normal(size=n)


def fit(data):
    x, y = data
    (slope, intercept), covariance = np.polyfit(x, y, 1, cov=True)
    return {"estimate": [slope, intercept], "rejected": abs(slope) > 2 * covariance[0, 0] ** 0.5}


def squared(rows):
    return {"square": rows["estimate[0]"] ** 2}
