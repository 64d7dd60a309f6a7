title: Student against Welch, in batches
aim: How often does each t test reject a true null when the groups differ in size and spread?
seed: 2024
replicates: 2000

# Every combination is a condition. A function gets the factors that it has parameters for.
factors:
  n1: [10, 40]
  n2: [10, 40]
  sd2: [1, 3]

data: {use: "ttest_batch.py:two_groups"}

# A batched method gets 100 replicates at once, stacked on a new first axis, and returns arrays.
methods:
  Student: {use: "ttest_batch.py:t_test", with: {pooled: true}, batch: true}
  Welch: {use: "ttest_batch.py:t_test", with: {pooled: false}, batch: true}

report:
  - kind: mean
    of: rejected
    expected:
      source: Student's test is exact when the spreads are equal
      values:
        - {at: {sd2: 1}, method: Student, mean: 0.05}
