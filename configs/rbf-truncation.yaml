title: Random RBF networks with a truncated activation
aim: >-
  Theorem 2 cuts each Gaussian off beyond α. What happens as α shrinks, if the lost mass is left
  out (Literal) or put back (Renormalised)?
seed: 1
replicates: 200

factors:
  alpha: [0.3, 0.1, 0.03, 0.01]

data:
  use: simstudy.studies.rbf:problem
  with: {target: cusp, d: 1}

methods:
  Literal:
    use: simstudy.studies.rbf:constructive
    with: {n: 1024, omega: 100, truncation: literal}
  Renormalised:
    use: simstudy.studies.rbf:constructive
    with: {n: 1024, omega: 100, truncation: renormalised}

report:
  - name: Distance over the norm of the target
    kind: mean
    of: relative_error
    average: rms
    expected:
      source: √(B² + V/n) over the norm of f, for the truncated kernel
      values:
        - {at: {alpha: 0.3}, method: Literal, rms: 0.109693}
        - {at: {alpha: 0.1}, method: Literal, rms: 0.378762}
        - {at: {alpha: 0.03}, method: Literal, rms: 0.779047}
        - {at: {alpha: 0.01}, method: Literal, rms: 0.925097}
        - {at: {alpha: 0.3}, method: Renormalised, rms: 0.076219}
        - {at: {alpha: 0.1}, method: Renormalised, rms: 0.068496}
        - {at: {alpha: 0.03}, method: Renormalised, rms: 0.123776}
        - {at: {alpha: 0.01}, method: Renormalised, rms: 0.218746}
