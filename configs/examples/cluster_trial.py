import numpy as np
from scipy.stats import ttest_ind


def trial(rng, clusters, people, icc, effect):
    """Outcomes with an SD of 1, by cluster and person, for each arm."""
    between = rng.normal(0, np.sqrt(icc), (2, clusters, 1))
    control, treated = between + rng.normal(0, np.sqrt(1 - icc), (2, clusters, people))
    return control, treated + effect


def compare_means(data):
    control, treated = (arm.mean(axis=-1) for arm in data)
    return {"rejected": ttest_ind(control, treated, axis=-1).pvalue < 0.05}
