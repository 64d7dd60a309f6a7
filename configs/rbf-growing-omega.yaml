title: Random RBF networks with Ω growing with n
aim: >-
  The network converges to f only if Ω grows with n. How fast, for a target with a kink, when Ω
  grows at the best rate?
seed: 1
replicates: 100

factors:
  d: [1, 2, 5] # dimension
  n: [64, 256, 1024, 4096] # nodes

data:
  use: simstudy.studies.rbf:problem
  with: {target: cusp}

methods:
  Constructive:
    use: simstudy.studies.rbf:constructive
    with: # Ω = omega (n/1024)^growth, with a value for each d
      omega: {1: 300, 2: 165, 5: 55}
      growth: {1: 0.5, 2: 0.4, 5: 0.25} # 2/(d + 3) balances B² against V/n

report:
  - name: Distance to the target
    kind: rate
    of: error
    over: n
    average: rms
    guide: -0.5
    exact: exact
    expected:
      source: the slope of √(B² + V/n) over these n
      values:
        - {at: {d: 1}, slope: -0.3325}
        - {at: {d: 2}, slope: -0.2726}
        - {at: {d: 5}, slope: -0.1479}
    claims:
      - {name: The distance to the target falls if Ω grows with n, measure: slope, below: 0}
      - {name: It then falls like 1/√n, measure: slope, below: -0.45}
