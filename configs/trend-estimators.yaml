# Lowess and STL need a further package: pip install statsmodels
title: Networks against the smoothing spline
aim: >-
  Which estimator comes closest to the true trend? "With biases" is the default of `simstudy fit`,
  and "No biases" is the same procedure on the paper's network.
seed: 1
replicates: 200

factors:
  ar: [0, 0.5] # the noise's correlation at lag 1
  shape: [wahba, sine, bump, step, doppler, quadratic,
          flat, line, outlier, fanning, correlated, gap, heavy tails, jump, surge, seasonal]

exclude: # these bring their own noise
  - {ar: 0.5, shape: flat}
  - {ar: 0.5, shape: line}
  - {ar: 0.5, shape: outlier}
  - {ar: 0.5, shape: fanning}
  - {ar: 0.5, shape: correlated}
  - {ar: 0.5, shape: gap}
  - {ar: 0.5, shape: heavy tails}
  - {ar: 0.5, shape: jump}
  - {ar: 0.5, shape: surge}
  - {ar: 0.5, shape: seasonal}

data: simstudy.studies.trends:scenario

methods:
  Spline: simstudy.studies.trends:spline
  With biases: simstudy.studies.trends:network_and_band
  No biases:
    use: simstudy.studies.trends:network
    with: {biases: false}
    when: {ar: [0], shape: [wahba, sine, bump, step, doppler, quadratic]}
  Random RBF: {use: simstudy.studies.trends:random_rbf, when: {ar: [0]}}
  Robust lowess: {use: simstudy.studies.trends:lowess, when: {ar: [0]}}
  STL: {use: simstudy.studies.trends:stl, when: {shape: [seasonal]}}

score: simstudy.studies.trends:distance

report:
  - {name: Distance to the true trend, kind: mean, of: mise}
  - {name: Wins and losses, kind: paired, of: mise, baseline: Spline, better: lower}
  - {name: Coverage of the band, kind: mean, of: covered, where: {method: [With biases]}}
