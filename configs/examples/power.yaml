title: Group size for 80% power in a t test
seed: 2024
replicates: 10000 # data sets for each effect size

factors:
  d: [0.2, 0.5, 0.8]

solve: {for: n, between: [5, 1000], of: rejected, target: 0.8}

data: {use: "power.py:two_groups"}

methods:
  t test: {use: "power.py:t_test", batch: true}
