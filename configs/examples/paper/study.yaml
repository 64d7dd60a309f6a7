title: Adjusting for a confounder with a fitted propensity
aim: How near to an oracle do two estimators of a treatment effect come?
seed: 2024
replicates: 1000

factors:
  n: [200]
  effect: [0.5]
  confounding: [0.5, 1, 1.5] # the log odds ratio of treatment for one SD of severity

data: "model.py:draw"

stages:
  propensity: "model.py:fit_propensity" # fitted once, for both methods that take it

methods:
  Unadjusted: "model.py:unadjusted"
  Weighting: "model.py:weighting"
  Augmented: "model.py:augmented"
  Oracle: "model.py:oracle"

labels: {n: Patients, effect: Effect, confounding: Confounding, cover: "Coverage of 95% CI"}

report:
  - name: Performance
    kind: performance
    estimate: estimate
    lower: lower
    upper: upper
    truth: effect
    measures: [bias, rmse, cover]
    rows: [n, effect, confounding, method]
    columns: [measure]
    percent: [cover]
    digits: {bias: 3, rmse: 3, cover: 1}
    best: [rmse]
    best_among: [Unadjusted, Weighting, Augmented]
    latex: tabular
    plot: false
    claims:
      - {measure: cover, method: Unadjusted, below: 0.9}
      - {measure: rmse, method: Weighting, below: Unadjusted}
      - {measure: rmse, method: Augmented, at: {confounding: [1, 1.5]}, below: Weighting}
      - {measure: cover, method: Augmented, between: [0.9, 0.99]}

  - name: Efficiency
    kind: performance
    estimate: estimate
    truth: effect
    measures: [mse, mse_ratio]
    where: {method: [Weighting, Augmented, Oracle]}
    relative_to: {method: Oracle}
    digits: {mse: 3, mse_ratio: 2}
    plot: {use: "figures.py:against_oracle", with: {oracle: Oracle}, size: [3.1, 2.4]}

  - name: Errors
    kind: performance
    estimate: estimate
    truth: effect
    measures: [empse]
    digits: 2
    where: {confounding: 1.5}
    plot: {use: "figures.R:error_densities", size: [3.1, 2.4]}

numbers:
  unadjustedBias: {entry: Performance, measure: bias, method: Unadjusted}
  unadjustedCover: {entry: Performance, measure: cover, method: Unadjusted}
  weightingCover: {entry: Performance, measure: cover, method: Weighting}
  augmentedCover: {entry: Performance, measure: cover, method: Augmented}
  weightingRatio: {entry: Efficiency, measure: mse_ratio, method: Weighting}
  augmentedRatio: {entry: Efficiency, measure: mse_ratio, method: Augmented}
  strongestRatio:
    {entry: Efficiency, measure: mse_ratio, method: Weighting, at: {confounding: 1.5}}
  weightingSpread: {entry: Errors, measure: empse, method: Weighting}
  augmentedSpread: {entry: Errors, measure: empse, method: Augmented}
