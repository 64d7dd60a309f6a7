import numpy as np


def design(rng):
    return {"centre": rng.normal()}


def sample(rng, n, setup):
    return rng.normal(setup["centre"], 1, n)


def clip(data):
    return np.clip(data, -2, 2)


def ends(clipped):
    return {"x": clipped.mean(), "ends": [clipped.min(), clipped.max()]}


def middle(data, replicate):
    return {"x": 1 / (replicate - 3) + np.median(data) + 1}


def squared(rows):
    return {"square": rows["x"] ** 2}
