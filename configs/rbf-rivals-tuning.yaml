title: The best scale for each rival of the random RBF network
aim: Choose the scales of rbf-rivals.yaml, on other draws than those that it is judged on.
seed: 2
replicates: 5

factors:
  target: [kink, franke]
  scale: [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64]

data:
  use: simstudy.studies.rbf:problem
  with: {d: 2, train_points: 4096}

methods:
  Random RBF: {use: simstudy.studies.rbf:rival, with: {kind: uniform, n: 256}}
  Sobol RBF: {use: simstudy.studies.rbf:rival, with: {kind: sobol, n: 256}}
  k-means RBF: {use: simstudy.studies.rbf:rival, with: {kind: k-means, n: 256}}
  Schmidt: {use: simstudy.studies.rbf:rival, with: {kind: schmidt, n: 256}}
  RVFL: {use: simstudy.studies.rbf:rival, with: {kind: rvfl, n: 256}}
  Fourier: {use: simstudy.studies.rbf:rival, with: {kind: fourier, n: 256}}

report:
  - {kind: mean, of: error, average: rms}
