
import numpy as np

def sample(rng, n, shift=0):
    return rng.normal(shift, 1, n)

def mean(data):
    return {"x": data.mean()}

def noisy(data, rng, scale=1):
    return {"x": data.mean() + scale * rng.normal()}
