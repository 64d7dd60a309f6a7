title: Filling in a covariate that is missing at random
aim: How do the way of filling the gaps and the model together bias a slope?
seed: 2024
replicates: 100

factors:
  n: [200]
  share: [0.1, 0.3, 0.5] # of x that is missing

data: {use: "missing_data.py:draw", with: {slope: 0.5}}

stages:
  masked: "missing_data.py:mask"
  imputed: # alternatives, which makes it a factor too
    Mean: "missing_data.py:by_mean"
    Regression: {use: "missing_data.py:by_regression", with: {noisy: false}}
    Stochastic: {use: "missing_data.py:by_regression", with: {noisy: true}}

methods:
  Least squares: "missing_data.py:least_squares"
  Huber: "missing_data.py:huber"
  Full data: "missing_data.py:full_data" # takes no stage, so it is fitted once for each data set

labels: {share: Share missing, imputed: Imputation}

report:
  - name: Slope
    kind: performance
    estimate: slope
    truth: 0.5
    measures: [bias, rmse]
    rows: [method, imputed]
    columns: [measure, share]
    plot: {type: curves, x: share, color: imputed}
