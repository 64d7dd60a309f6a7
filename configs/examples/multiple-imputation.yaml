title: Multiple imputation with mice
aim: Do Rubin's rules give the coverage that a single imputation loses?
seed: 2024
replicates: 200

factors:
  n: [100]
  share: [0.4] # of x that is missing

data: {use: "multiple_imputation.R:draw", with: {slope: 0.5}}

stages:
  masked: "multiple_imputation.R:mask"
  imputed:
    Normal: {use: "multiple_imputation.R:impute", with: {how: norm, m: 5}}
    Matching: {use: "multiple_imputation.R:impute", with: {how: pmm, m: 5}}

methods:
  Rubin's rules: "multiple_imputation.R:pooled"
  One imputation: "multiple_imputation.R:first_only"
  Complete cases: "multiple_imputation.R:complete_cases"

report:
  - name: Slope
    kind: performance
    estimate: estimate
    lower: lower
    upper: upper
    truth: 0.5
    measures: [bias, cover]
    plot: {type: lollipop, x: method, color: imputed}
