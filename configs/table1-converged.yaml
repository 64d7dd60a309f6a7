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
    claims: # "no better" and "alike" are taken as within 0.1 of a half
      - {name: "IG beats IU at m = 4 and 6, run to the end", measure: win_rate, method: IG, at: {protocol: [LM, Variable projection], m: [4, 6]}, above: 0.5}
      - {name: "IYC is no better than IU at m = 4, run to the end", measure: win_rate, method: IYC, at: {protocol: [LM, Variable projection], m: 4}, below: 0.6}
      - {name: "IYC is no better than IU at m = 6, run to the end", measure: win_rate, method: IYC, at: {protocol: [LM, Variable projection], m: 6}, below: 0.6}
      - {name: "At m = 10 the three are alike, run to the end", measure: win_rate, method: [IYC, IG], at: {protocol: [LM, Variable projection], m: 10}, between: [0.4, 0.6]}
  - name: IG against IYC
    kind: paired
    of: loss
    baseline: IYC
    better: lower
    test: z
    where: {method: IG}
    <<: *layout
    claims:
      - {name: "IG beats IYC at m = 4, run to the end", measure: win_rate, method: IG, at: {protocol: [LM, Variable projection], m: 4}, above: 0.5}
      - {name: "IG beats IYC at m = 6, run to the end", measure: win_rate, method: IG, at: {protocol: [LM, Variable projection], m: 6}, above: 0.5}
  - {name: Converged, kind: mean, of: converged, <<: &by_start {rows: [protocol, m], digits: 3}}
  - {name: Stopped early, kind: mean, of: stopped_early, <<: *by_start}
  - {name: Stuck, kind: mean, of: stopped_stuck, <<: *by_start}
  - {name: Stopped at the limit, kind: mean, of: stopped_limit, <<: *by_start}
  - name: Spread of the final loss
    kind: performance
    estimate: loss
    rows: [protocol, m]
    best: [empse]
    claims:
      - {name: "IG's loss varies less than IU's at m = 4 and 6, run to the end", measure: empse, method: IG, at: {protocol: [LM, Variable projection], m: [4, 6]}, below: IU}
      - {name: "IG's loss varies less than IYC's at m = 4 and 6, run to the end", measure: empse, method: IG, at: {protocol: [LM, Variable projection], m: [4, 6]}, below: IYC}
      - {name: "IYC's loss varies less than IU's at m = 4, run to the end", measure: empse, method: IYC, at: {protocol: [LM, Variable projection], m: 4}, below: IU}
      - {name: "IYC's loss varies more than IU's at m = 6, run to the end", measure: empse, method: IYC, at: {protocol: [LM, Variable projection], m: 6}, above: IU}
