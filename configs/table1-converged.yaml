title: Table 1 when every fit runs to its end
aim: >-
  Giordano compares the losses at the optimum, but the usual stopping rules halt many fits short
  of one. Do the conclusions survive rules that go on? The series and streams are table1.yaml's.
seed: 1
replicates: 200

factors:
  protocol:
    BFGS: {tolerance: 1e-12, limit: 1e5}
    BFGS, NumPy's rank: {tolerance: 1e-12, limit: 1e5, rank_tolerance: 4.44e-14}
    LM: {optimiser: lm, limit: 1e5}
    Variable projection: {optimiser: varpro, limit: 1e5}
  m: [4, 6, 10]

data: {use: simstudy.studies.wahba:series}

methods:
  IU: {use: simstudy.studies.wahba:fit_under, with: {start: uniform}}
  IYC: {use: simstudy.studies.wahba:fit_under, with: {start: yam_chow}}
  IG: {use: simstudy.studies.wahba:fit_under, with: {start: giordano}}

report:
  - name: Against IU
    kind: paired
    of: loss
    baseline: IU
    better: lower
    test: z
    <<: &layout {rows: [protocol, m], measures: [win_rate, p_value], digits: 3}
  - name: IG against IYC
    kind: paired
    of: loss
    baseline: IYC
    better: lower
    test: z
    where: {method: IG}
    <<: *layout
  - {name: Converged, kind: mean, of: converged, <<: &by_start {rows: [protocol, m], digits: 3}}
  - {name: Stopped early, kind: mean, of: stopped_early, <<: *by_start}
  - {name: Stuck, kind: mean, of: stopped_stuck, <<: *by_start}
  - {name: Stopped at the limit, kind: mean, of: stopped_limit, <<: *by_start}
  - {name: Spread of the final loss, kind: performance, estimate: loss, rows: [protocol, m]}
