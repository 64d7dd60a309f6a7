title: Does adjusting for a covariate estimate the marginal odds ratio?
aim: In a randomised trial, adjustment changes the estimand even though nothing is confounded.
seed: 1
replicates: 1000

factors:
  n: [1000]
  prognosis: [0, 1, 2] # the covariate's coefficient

setup: {use: "odds_ratio.py:population"} # once for each prognosis
data: {use: "odds_ratio.py:trial"}

methods:
  Unadjusted: {use: "odds_ratio.py:logistic", with: {adjusted: false}}
  Adjusted: {use: "odds_ratio.py:logistic", with: {adjusted: true}}

report:
  - name: Log odds ratio
    kind: performance
    estimate: estimate
    se: se
    truth: marginal # from setup
    expected:
      source: large-sample theory, with the marginal values by quadrature
      values:
        - {method: Unadjusted, bias: 0, cover: 0.95}
        - {at: {prognosis: 0}, method: Adjusted, bias: 0}
        - {at: {prognosis: 1}, method: Adjusted, bias: 0.1682}
        - {at: {prognosis: 2}, method: Adjusted, bias: 0.3909}
