title: Ridge regression against least squares
aim: What does a ridge penalty trade for its smaller variance?
seed: 1
replicates: 1000

factors:
  n: [25, 100]
  beta: {sparse: [1, 0, 0], dense: [0.6, 0.3, 0.3]} # functions get the values

data: {use: "regression.py:sample"}

methods:
  OLS: {use: "regression.py:ridge"}
  Ridge: {use: "regression.py:ridge", grid: {lam: [0.25, 1]}} # a method for each

labels: {lam: λ, beta: β}

report: # one entry covers the three coefficients
  - name: Coefficients
    kind: performance
    estimate: estimate
    se: se
    df: df
    truth: beta
    measures: [bias, empse, cover]
    expected:
      source: with orthogonal predictors, ridge is least squares over 1 + lam
      values:
        - {method: OLS, bias: 0, cover: 0.95}
        - {at: {n: 25}, method: OLS, empse: 0.2}
        - {at: {n: 25}, method: Ridge (lam=1), empse: 0.1}
        - {at: {beta: sparse, estimand: x1}, method: Ridge (lam=0.25), bias: -0.2}
        - {at: {beta: dense, estimand: x2}, method: Ridge (lam=1), bias: -0.15}
