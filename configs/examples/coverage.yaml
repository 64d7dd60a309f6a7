title: Exact and Wald intervals for a normal mean and variance
aim: How large must a sample be before Wald's intervals cover as they should?
seed: 1
replicates: 2000

factors:
  mu: [0, 0.5]
  n: [5, 10, 20, 40]

data: {use: "coverage.py:normal_sample"}

methods:
  Exact: {use: "coverage.py:exact"}
  Wald: {use: "coverage.py:wald"}

report: # an entry for each estimand
  - name: Mean
    kind: performance
    estimate: mean
    truth: mu
    se: mean_se
    lower: mean_lower
    upper: mean_upper
    expected:
      source: the normal, t and noncentral t distributions
      values:
        - {bias: 0}
        - {method: Exact, cover: 0.95}
        - {at: {mu: 0}, method: Exact, power: 0.05}
        - {at: {n: 5}, empse: 0.44721}
        - {at: {n: 10}, empse: 0.31623}
        - {at: {n: 20}, empse: 0.22361}
        - {at: {n: 40}, empse: 0.15811}
        - {at: {n: 5}, method: Wald, cover: 0.84553}
        - {at: {n: 10}, method: Wald, cover: 0.90409}
        - {at: {n: 20}, method: Wald, cover: 0.92870}
        - {at: {n: 40}, method: Wald, cover: 0.93977}
        - {at: {mu: 0.5, n: 5}, method: Exact, power: 0.14052}
        - {at: {mu: 0.5, n: 10}, method: Exact, power: 0.29318}
        - {at: {mu: 0.5, n: 20}, method: Exact, power: 0.56450}
        - {at: {mu: 0.5, n: 40}, method: Exact, power: 0.86940}
  - name: Variance
    kind: performance
    estimate: variance
    truth: 1
    lower: variance_lower
    upper: variance_upper
    baseline: Exact
    expected:
      source: the chi-squared distribution
      values:
        - {method: Exact, bias: 0, cover: 0.95}
        - {at: {n: 5}, method: Wald, bias: -0.2, cover: 0.69307}
        - {at: {n: 10}, method: Wald, bias: -0.1, cover: 0.80474}
        - {at: {n: 20}, method: Wald, bias: -0.05, cover: 0.87020}
        - {at: {n: 40}, method: Wald, bias: -0.025, cover: 0.90797}
