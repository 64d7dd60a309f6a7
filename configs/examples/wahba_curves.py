import numpy as np

from simstudy.networks import initialise
from simstudy.networks.train import train


def fitted_curve(data, rng, start):
    """A network of four neurons, at each point.

    Naming the points with numbers makes them an axis.
    """
    t, x = np.arange(1.0, data.x.size + 1), data.x.round(4).tolist()
    first = getattr(initialise, start)(rng, t, data.y, 4)
    curve = train(first.network, t, data.y, "bfgs").network(t)
    return {
        "curve": dict(zip(x, curve, strict=True)),
        "trend": dict(zip(x, data.trend, strict=True)),
    }
