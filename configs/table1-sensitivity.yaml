title: What Table 1 rests on
aim: >-
  Giordano's paper names no optimiser, time scale or rank tolerance. Which of its conclusions
  survive other choices? The first protocol is that of table1.yaml, and all share its series and
  its random streams. Disagreement with the published values is the finding here, not a fault.
seed: 1
replicates: 150 # `make giordano` runs the paper's 200, which a verdict needs

factors:
  protocol: # what each changes
    Table 1: {}
    LM: {optimiser: lm}
    Variable projection: {optimiser: varpro}
    SciPy LM: {optimiser: scipy-lm}
    SciPy BFGS: {optimiser: scipy-bfgs}
    SciPy L-BFGS-B: {optimiser: scipy-lbfgsb}
    L-BFGS-B on x: {optimiser: scipy-lbfgsb, time: x}
    Input x: {time: x}
    NumPy's rank: {rank_tolerance: 4.44e-14} # its default for 200 rows
    No noise: {noise: 0}
    Half the noise: {noise: 0.5}
    Twice the noise: {noise: 2}
  m: [4, 6, 10]

data: {use: simstudy.studies.wahba:series}

methods:
  IU: {use: simstudy.studies.wahba:fit_under, with: {start: uniform}}
  IYC: {use: simstudy.studies.wahba:fit_under, with: {start: yam_chow}}
  IG: {use: simstudy.studies.wahba:fit_under, with: {start: giordano}}

report:
  - name: Table 1 under each protocol
    kind: paired
    of: loss
    baseline: IU
    better: lower
    test: z
    <<: &layout {rows: [protocol, m], measures: [win_rate, p_value], digits: 3}
    expected:
      source: Giordano, Table 1
      replicates: 200
      values:
        - {at: {m: 4}, method: IYC, win_rate: 0.505}
        - {at: {m: 6}, method: IYC, win_rate: 0.52}
        - {at: {m: 10}, method: IYC, win_rate: 0.475}
        - {at: {m: 4}, method: IG, win_rate: 0.685}
        - {at: {m: 6}, method: IG, win_rate: 0.71}
        - {at: {m: 10}, method: IG, win_rate: 0.575}
    claims: # "no better" and "alike" are taken as within 0.1 of a half
      - {name: "IG beats IU at m = 4 and 6, under Table 1's protocol", measure: win_rate, method: IG, at: {protocol: Table 1, m: [4, 6]}, above: 0.5}
      - {name: "IYC is no better than IU at m = 4, under Table 1's protocol", measure: win_rate, method: IYC, at: {protocol: Table 1, m: 4}, below: 0.6}
      - {name: "IYC is no better than IU at m = 6, under Table 1's protocol", measure: win_rate, method: IYC, at: {protocol: Table 1, m: 6}, below: 0.6}
      - {name: "At m = 10 the three are alike, under Table 1's protocol", measure: win_rate, method: [IYC, IG], at: {protocol: Table 1, m: 10}, between: [0.4, 0.6]}
      - {name: "IG beats IU at m = 4 and 6 without noise too", measure: win_rate, method: IG, at: {protocol: No noise, m: [4, 6]}, above: 0.5}
  - name: IG against IYC
    kind: paired
    of: loss
    baseline: IYC
    better: lower
    test: z
    where: {method: IG}
    <<: *layout
    claims:
      - {name: "IG beats IYC at m = 4, under Table 1's protocol", measure: win_rate, method: IG, at: {protocol: Table 1, m: 4}, above: 0.5}
      - {name: "IG beats IYC at m = 6, under Table 1's protocol", measure: win_rate, method: IG, at: {protocol: Table 1, m: 6}, above: 0.5}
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
      - {name: "IG's loss varies less than IU's at m = 4 and 6, under Table 1's protocol", measure: empse, method: IG, at: {protocol: Table 1, m: [4, 6]}, below: IU}
      - {name: "IG's loss varies less than IYC's at m = 4 and 6, under Table 1's protocol", measure: empse, method: IG, at: {protocol: Table 1, m: [4, 6]}, below: IYC}
      - {name: "IYC's loss varies less than IU's at m = 4, under Table 1's protocol", measure: empse, method: IYC, at: {protocol: Table 1, m: 4}, below: IU}
      - {name: "IYC's loss varies more than IU's at m = 6, under Table 1's protocol", measure: empse, method: IYC, at: {protocol: Table 1, m: 6}, above: IU}
  - {name: Stopped within one iteration, kind: mean, of: one_step, where: {protocol: Table 1}}
  - name: Fallback
    kind: mean
    of: fell_back
    where: {protocol: [Table 1, NumPy's rank]}
    claims:
      - {name: IYC falls back about 95% of the time at m = 6, measure: mean, method: IYC, at: {protocol: Table 1, m: 6}, above: 0.9}
