title: Random RBF networks with least-squares weights
aim: In practice the output weights are fitted. How fast does the error fall then?
seed: 1
replicates: 10

conditions:
  - {target: kink, d: 1} # the mean of |x_j − ½|
  - {target: kink, d: 2}
  - {target: kink, d: 5}
  - {target: wahba, d: 1}
  - {target: franke, d: 2}
  - {target: friedman, d: 5}
factors:
  n: [8, 16, 32, 64, 128, 256, 512, 1024] # nodes

data:
  use: simstudy.studies.rbf:problem
  with: {train_points: 4096}

methods:
  Least squares:
    use: simstudy.studies.rbf:least_squares
    with:
      omega: {1: 1e4, 2: 100, 5: 10} # by d
      penalty: 1e-18 # only enough to make the solution stable; noisy data needs far more

report:
  - {name: RMSE over the SD of the target, kind: rate, of: error, over: n, average: rms, guide: -0.5}
