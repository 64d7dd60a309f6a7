"""python plain_ttest.py REPLICATES: the t tests of ttest-blocks.yaml as a script that stores nothing."""

import itertools
import sys

import numpy as np
from scipy.stats import ttest_ind

rng, blocks = np.random.default_rng(0), -(-int(sys.argv[1]) // 10_000)
for n1, n2, sd2 in itertools.product([10, 40], [10, 40], [1, 3]):
    rejected = np.zeros(2)
    for _ in range(blocks):
        data = rng.normal(0, 1, (10_000, n1)), rng.normal(0, sd2, (10_000, n2))
        rejected += [
            (ttest_ind(*data, equal_var=pooled, axis=1).pvalue < 0.05).mean()
            for pooled in (True, False)
        ]
    print(n1, n2, sd2, rejected / blocks)
