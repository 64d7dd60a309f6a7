title: Random RBF networks with a cut-off that shrinks with n
aim: >-
  Theorem 2 fixes Ω, lets the cut-off α shrink as n grows, and claims a distance to f of at most
  b/√n. Each n gets the α with the least exact error, so no other sequence of cut-offs does better.
seed: 1
replicates: 100

factors:
  d: [1, 2] # dimension
  n: [256, 1024, 4096, 16384] # nodes

data:
  use: simstudy.studies.rbf:problem
  with: {target: cusp} # Lipschitz, as the theorem asks

methods:
  Renormalised: # the kinder reading: a literal cut-off takes the network to 0
    use: simstudy.studies.rbf:constructive
    with: {omega: 100, alpha: best, truncation: renormalised}

report:
  - name: Distance to the target
    kind: rate
    of: error
    over: n
    average: rms
    guide: -0.5
    exact: exact
    expected:
      source: the slope of the least √(B² + V/n) over these n
      values:
        - {at: {d: 1}, slope: -0.3439}
        - {at: {d: 2}, slope: -0.3086}
    claims:
      - {name: With a shrinking cut-off the distance falls like 1/√n, measure: slope, below: -0.45}
  - {name: The best cut-off, kind: mean, of: cutoff}
