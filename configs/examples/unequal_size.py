from scipy.stats import ranksums, ttest_ind


def two_groups(rng, effect, sd):
    """Normal samples of 10 and 30. The second has mean 0 and SD 1."""
    return rng.normal(effect, sd, 10), rng.normal(0, 1, 30)


def t_test(data, pooled):
    """A two-sided t test, of a batch of replicates at once."""
    return {"p": ttest_ind(*data, equal_var=pooled, axis=-1).pvalue}


def rank_sum_test(data):
    """Wilcoxon's two-sided test, by its normal approximation."""
    return {"p": ranksums(*data, axis=-1).pvalue}
