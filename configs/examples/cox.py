import numpy as np
import pandas as pd


def trial(rng, n, shape, log_hr):
    """Weibull survival times, censored at 2."""
    treated = np.arange(n) % 2
    time = (rng.exponential(size=n) / np.exp(log_hr * treated)) ** (1 / shape)
    return pd.DataFrame({"time": np.minimum(time, 2), "died": time < 2, "treated": treated})


def exponential(data):
    deaths, exposure = (np.bincount(data["treated"], data[name]) for name in ("died", "time"))
    control, treated = np.log(deaths / exposure)
    return {"estimate": treated - control, "se": np.sqrt((1 / deaths).sum())}
