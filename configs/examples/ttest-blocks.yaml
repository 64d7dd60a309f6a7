title: Student against Welch, in whole blocks
aim: How often does each t test reject a true null when the groups differ in size and spread?
seed: 2024
replicates: 200000

factors:
  n1: [10, 40]
  n2: [10, 40]
  sd2: [1, 3]

# The data are drawn 10,000 replicates at a time, and each method tests them all in one call.
data: {use: "ttest_blocks.py:two_groups", batch: 10000}

methods:
  Student: {use: "ttest_blocks.py:t_test", with: {pooled: true}, batch: true}
  Welch: {use: "ttest_blocks.py:t_test", with: {pooled: false}, batch: true}

report:
  - kind: mean
    of: rejected
    expected:
      source: Student's test is exact when the spreads are equal
      values:
        - {at: {sd2: 1}, method: Student, mean: 0.05}
