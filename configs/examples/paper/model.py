import numpy as np


def draw(rng, n, confounding, effect):
    """Sicker patients are treated more often, and have worse outcomes."""
    severity = rng.normal(size=n)
    chance = 1 / (1 + np.exp(-confounding * severity))
    treated = rng.random(n) < chance
    untreated_mean = -severity
    outcome = untreated_mean + effect * treated + rng.normal(size=n)
    return {
        "severity": severity,
        "treated": treated,
        "outcome": outcome,
        "known": {"chance": chance, "means": (untreated_mean, untreated_mean + effect)},
    }


def read_cohort(path):
    """One fixed data set, in place of a random one."""
    severity, treated, outcome = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    return {"severity": severity, "treated": treated == 1, "outcome": outcome}


def fit_propensity(data):
    """Each patient's chance of treatment, from a logistic regression on severity."""
    design = np.vander(data["severity"], 2)
    coefficients = np.zeros(2)
    for _ in range(8):  # Newton's method
        chance = 1 / (1 + np.exp(-design @ coefficients))
        information = design.T * (chance * (1 - chance)) @ design
        coefficients += np.linalg.solve(information, design.T @ (data["treated"] - chance))
    return 1 / (1 + np.exp(-design @ coefficients))


def unadjusted(data):
    """The difference between the two groups' mean outcomes."""
    return weighting(data, propensity=data["treated"].mean())


def weighting(data, propensity):
    """The difference between means that are weighted by the inverse of the propensity."""
    terms = []
    for weight in (~data["treated"] / (1 - propensity), data["treated"] / propensity):
        mean = np.average(data["outcome"], weights=weight)
        terms.append(mean + weight / weight.mean() * (data["outcome"] - mean))
    return mean_with_interval(terms[1] - terms[0])


def augmented(data, propensity):
    """A straight line in each group predicts the outcomes, and weighting corrects its errors."""
    severity, treated, outcome = data["severity"], data["treated"], data["outcome"]
    lines = [np.polyfit(severity[group], outcome[group], 1) for group in (~treated, treated)]
    return corrected(data, propensity, [np.polyval(line, severity) for line in lines])


def oracle(data):
    """The augmented estimator, given the true propensities and mean outcomes."""
    return corrected(data, data["known"]["chance"], data["known"]["means"])


def corrected(data, propensity, means):
    treated, outcome = data["treated"], data["outcome"]
    if_untreated = means[0] + ~treated * (outcome - means[0]) / (1 - propensity)
    if_treated = means[1] + treated * (outcome - means[1]) / propensity
    return mean_with_interval(if_treated - if_untreated)


def mean_with_interval(terms):
    estimate, se = terms.mean(), terms.std(ddof=1) / np.sqrt(terms.size)
    margin = 1.96 * se
    return {"estimate": estimate, "se": se, "lower": estimate - margin, "upper": estimate + margin}
