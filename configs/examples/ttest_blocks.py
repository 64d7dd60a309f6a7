from scipy.stats import ttest_ind


def two_groups(rng, replicates, n1, n2, sd2):
    """Two normal samples with equal means, with a row for each replicate. The first has SD 1."""
    return rng.normal(0, 1, (replicates, n1)), rng.normal(0, sd2, (replicates, n2))


def t_test(data, pooled):
    """A two-sided t test at the 5% level."""
    return {"rejected": ttest_ind(*data, equal_var=pooled, axis=1).pvalue < 0.05}
