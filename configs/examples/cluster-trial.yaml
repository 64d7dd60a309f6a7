title: Power of a cluster-randomised trial
aim: How much power do clusters of 20 people give, as the intraclass correlation grows?
seed: 2024
replicates: {until: {mean: 0.005}, max: 50000}

factors:
  icc: [0.01, 0.05, 0.1]
  clusters: [10, 20, 40] # in each arm

data: {use: "cluster_trial.py:trial", with: {people: 20, effect: 0.3}}

methods:
  Cluster means: {use: "cluster_trial.py:compare_means", batch: true}

report:
  - {name: Power, kind: mean, of: rejected, plot: {x: clusters, reference: 0.8}}
