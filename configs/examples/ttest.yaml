title: Student against Welch
aim: How often does each t test reject a true null when the groups differ in size and spread?
seed: 2024
replicates: 2000

# Every combination is a condition. A function gets the factors that it has parameters for.
factors:
  n1: [10, 40]
  n2: [10, 40]
  sd2: [1, 3]

data: {use: "ttest.py:two_groups"}

# All methods see the same data. `with` fills further parameters.
methods:
  Student: {use: "ttest.py:t_test", with: {pooled: true}}
  Welch: {use: "ttest.py:t_test", with: {pooled: false}}

report:
  - kind: mean
    of: rejected
    expected:
      source: Student's test is exact when the spreads are equal
      values:
        - {at: {sd2: 1}, method: Student, mean: 0.05}
