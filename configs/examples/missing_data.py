import numpy as np


def draw(rng, n, slope):
    x = rng.normal(size=n)
    return {"x": x, "y": slope * x + rng.normal(size=n)}


def mask(data, rng, share):
    """Lose x more often where y is large. Since y is seen, x is missing at random."""
    chance = share * np.where(data["y"] > np.median(data["y"]), 1.5, 0.5)
    data["x"][rng.random(chance.size) < chance] = np.nan  # a step may change its own copy
    return data


def by_mean(masked):
    x = masked["x"]
    x[np.isnan(x)] = np.nanmean(x)
    return masked


def by_regression(masked, rng, noisy):
    """Predict each missing x from its y, and perhaps add noise as large as the residuals."""
    x, y = masked["x"], masked["y"]
    is_missing = np.isnan(x)
    predicted = np.polyval(np.polyfit(y[~is_missing], x[~is_missing], 1), y)
    if noisy:
        predicted += rng.normal(0, np.nanstd(x - predicted, ddof=2), x.size)
    x[is_missing] = predicted[is_missing]
    return masked


def least_squares(imputed):
    return {"slope": np.polyfit(imputed["x"], imputed["y"], 1)[0]}


def huber(imputed):
    """Huber's M-estimate, by ten rounds of reweighted least squares."""
    x, y = imputed["x"], imputed["y"]
    line = np.polyfit(x, y, 1)
    for _ in range(10):
        size = np.abs(y - np.polyval(line, x))
        bend = 1.345 * np.median(size) / 0.6745
        line = np.polyfit(x, y, 1, w=np.sqrt(bend / np.maximum(size, bend)))
    return {"slope": line[0]}


def full_data(data):
    return least_squares(data)
