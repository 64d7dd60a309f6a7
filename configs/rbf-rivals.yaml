title: The random RBF network against its rivals
aim: >-
  With least-squares weights in two dimensions, how do random centres and widths compare in error
  and time with k-means centres, Sobol draws, and other networks of random features?
seed: 1
replicates: 20

factors:
  target: [kink, franke]
  n: [16, 32, 64, 128, 256] # nodes

data:
  use: simstudy.studies.rbf:problem
  with: {d: 2, train_points: 4096}

# Each scale is the best at n = 256 in rbf-rivals-tuning.yaml, and shrinks like √n for fewer nodes.
# An RBF network has Ω = scale². k-means takes the scales of Random RBF, so that only the centres
# differ. On Franke, its tuning cannot tell 8 from 12.
methods:
  Random RBF:
    use: simstudy.studies.rbf:rival
    with: {kind: uniform, scale: {kink: 12, franke: 8}}
  Sobol RBF:
    use: simstudy.studies.rbf:rival
    with: {kind: sobol, scale: {kink: 12, franke: 8}}
  k-means RBF:
    use: simstudy.studies.rbf:rival
    with: {kind: k-means, scale: {kink: 12, franke: 8}}
  Schmidt:
    use: simstudy.studies.rbf:rival
    with: {kind: schmidt, scale: {kink: 12, franke: 12}}
  RVFL:
    use: simstudy.studies.rbf:rival
    with: {kind: rvfl, scale: {kink: 16, franke: 12}}
  Fourier:
    use: simstudy.studies.rbf:rival
    with: {kind: fourier, scale: {kink: 24, franke: 16}}
  Schmidt untuned: # weights from U[−1, 1], as published
    use: simstudy.studies.rbf:rival
    with: {kind: schmidt, scale: 1, growth: 0}

report:
  - {name: RMSE over the SD of the target, kind: rate, of: error, over: n, average: rms, best: [rms]}
  - name: Time to fit and predict
    kind: mean
    of: seconds
    claims:
      - {name: Random centres save time over k-means, measure: mean, method: Random RBF, below: k-means RBF}
