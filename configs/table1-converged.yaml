title: Table 1 when every fit runs to its end
aim: >-
  Giordano compares the losses at the optimum, but the usual stopping rules halt many fits short
  of one. Do the conclusions survive rules that go on? The series and streams are table1.yaml's.
seed: 1
replicates: 200

# 4.44e-14 is NumPy's default rank tolerance for 200 rows.
conditions:
  - {optimiser: bfgs, tolerance: 1e-12, rank_tolerance: 5e-5}
  - {optimiser: bfgs, tolerance: 1e-12, rank_tolerance: 4.44e-14}
  - {optimiser: lm, tolerance: 1e-8, rank_tolerance: 5e-5}
  - {optimiser: varpro, tolerance: 1e-8, rank_tolerance: 5e-5}
factors:
  m: [4, 6, 10]

data: {use: simstudy.studies.wahba:series}

methods:
  IU: {use: simstudy.studies.wahba:fit, with: {start: uniform, limit: 1e5}}
  IYC: {use: simstudy.studies.wahba:fit, with: {start: yam_chow, limit: 1e5}}
  IG: {use: simstudy.studies.wahba:fit, with: {start: giordano, limit: 1e5}}

report:
  - {name: Against IU, kind: paired, of: loss, baseline: IU, better: lower, test: z}
  - {name: IG against IYC, kind: paired, of: loss, baseline: IYC, better: lower, test: z}
  - {name: Converged, kind: mean, of: converged}
  - {name: Stopped early, kind: mean, of: stopped_early}
  - {name: Stuck, kind: mean, of: stopped_stuck}
  - {name: Stopped at the limit, kind: mean, of: stopped_limit}
  - {name: Spread of the final loss, kind: performance, estimate: loss}
