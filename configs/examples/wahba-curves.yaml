title: Fitted curves under three weight initialisations
aim: Where along the Wahba trend does a network go wrong, and does that depend on how it was started?
seed: 1
replicates: 200

data: simstudy.studies.wahba:series

methods:
  IU: {use: "wahba_curves.py:fitted_curve", with: {start: uniform}}
  IYC: {use: "wahba_curves.py:fitted_curve", with: {start: yam_chow}}
  IG: {use: "wahba_curves.py:fitted_curve", with: {start: giordano}}

labels: {estimand: x, curve: Fitted trend}

report:
  - kind: performance
    estimate: curve
    truth: trend
    measures: [bias, empse]
    plot: {type: draws}
  - {name: Integrated error, kind: performance, estimate: curve, truth: trend, measures: [mse], average_over: [estimand]}
