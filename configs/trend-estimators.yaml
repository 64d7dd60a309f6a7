title: Networks against the smoothing spline
aim: >-
  Which estimator comes closest to the true trend? "With biases" is the default of `simstudy fit`,
  and "No biases" is the same procedure on the paper's network.
seed: 1
replicates: 100 # `make trend` runs 200, which takes twice as long

factors:
  ar: [0, 0.5] # the noise's correlation at lag 1
  shape: [wahba, sine, bump, step, doppler, quadratic]

data:
  use: simstudy.studies.trends:series
  with: {points: 200, sd: 0.2}

methods:
  Spline: {use: simstudy.studies.trends:spline}
  With biases: {use: simstudy.studies.trends:network, with: {biases: true}}
  No biases: {use: simstudy.studies.trends:network, with: {biases: false}}
  Random RBF: {use: simstudy.studies.trends:random_rbf}

score: {use: simstudy.studies.trends:distance}

report:
  - {name: Distance to the true trend, kind: mean, of: mise}
  - {name: Wins and losses, kind: paired, of: mise, baseline: Spline, better: lower}
