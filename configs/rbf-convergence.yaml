title: Random RBF networks at a fixed Ω
aim: >-
  Zhang and Hu prove that the constructive network converges like 1/√n. At a fixed Ω, does that
  hold for the distance to the target f (error), or only to the smoothed target (error_smoothed)?
seed: 1
replicates: 200

factors:
  d: [1, 2, 5] # dimension
  n: [32, 64, 128, 256, 512, 1024] # nodes

data:
  use: simstudy.studies.rbf:problem
  with: {target: gauss} # or a function of your own, as "file.py:function"

methods:
  Constructive:
    use: simstudy.studies.rbf:constructive
    with: {omega: 100, widths: node, to_smoothed: true}

# The mean of the squared distance is B² + V/n, so the averages are root mean squares.
report:
  - name: Distance to the smoothed target
    kind: rate
    of: error_smoothed
    over: n
    average: rms
    guide: -0.5
    exact: exact_smoothed
    expected:
      source: √(V/n)
      values:
        - {slope: -0.5}
    claims:
      - {name: The distance to the smoothed target falls like 1/√n in every dimension, measure: slope, between: [-0.55, -0.45]}
  - name: Distance to the target
    kind: rate
    of: error
    over: n
    average: rms
    guide: -0.5
    exact: exact
    expected:
      source: √(B² + V/n)
      values:
        - {at: {d: 1, n: 32}, rms: 0.166827}
        - {at: {d: 1, n: 1024}, rms: 0.068119}
        - {at: {d: 2, n: 32}, rms: 0.214095}
        - {at: {d: 2, n: 1024}, rms: 0.077333}
        - {at: {d: 5, n: 32}, rms: 0.363504}
        - {at: {d: 5, n: 1024}, rms: 0.073774}
    claims:
      - {name: At a fixed Ω the distance to the target falls like 1/√n, measure: slope, below: -0.45}
  - {name: The floor B, kind: mean, of: floor}
  - {name: The constant √V over the norm of f, kind: mean, of: constant}
