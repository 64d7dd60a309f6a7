title: Power among tests of unequal size
aim: >-
  Student's t test rejects too often when the smaller group has the larger spread. Is it more
  powerful than Welch's test, or does it only look so?
seed: 11
replicates: 2000

factors:
  effect: [0, 0.5, 1, 1.5, 2]
  sd: [1, 2] # of the smaller group

data: {use: "unequal_size.py:two_groups"}

methods:
  Student: {use: "unequal_size.py:t_test", with: {pooled: true}, batch: true}
  Welch: {use: "unequal_size.py:t_test", with: {pooled: false}, batch: true}
  Wilcoxon: {use: "unequal_size.py:rank_sum_test", batch: true}

report:
  - {name: Power, kind: performance, p: p, null_at: {effect: 0}}
  - {name: P-values under the null, kind: performance, p: p, null_at: {effect: 0}, where: {effect: 0}, plot: {type: qq}}
