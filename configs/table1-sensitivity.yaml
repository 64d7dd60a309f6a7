title: What Table 1 rests on
aim: >-
  Giordano's paper names no optimiser, time scale or rank tolerance. Which of its conclusions
  survive other choices? The first protocol is that of table1.yaml, and all share its series and
  its random streams. Disagreement with the published values is the finding here, not a fault.
seed: 1
replicates: 150 # `make trend` runs the paper's 200, which a verdict needs

# `noise` multiplies the errors, and 4.44e-14 is NumPy's default rank tolerance for 200 rows.
conditions:
  - {optimiser: bfgs, time: index, rank_tolerance: 5e-5, noise: 1}
  - {optimiser: lm, time: index, rank_tolerance: 5e-5, noise: 1}
  - {optimiser: varpro, time: index, rank_tolerance: 5e-5, noise: 1}
  - {optimiser: scipy-lm, time: index, rank_tolerance: 5e-5, noise: 1}
  - {optimiser: scipy-bfgs, time: index, rank_tolerance: 5e-5, noise: 1}
  - {optimiser: scipy-lbfgsb, time: index, rank_tolerance: 5e-5, noise: 1}
  - {optimiser: scipy-lbfgsb, time: x, rank_tolerance: 5e-5, noise: 1}
  - {optimiser: bfgs, time: x, rank_tolerance: 5e-5, noise: 1}
  - {optimiser: bfgs, time: index, rank_tolerance: 4.44e-14, noise: 1}
  - {optimiser: bfgs, time: index, rank_tolerance: 5e-5, noise: 0}
  - {optimiser: bfgs, time: index, rank_tolerance: 5e-5, noise: 0.5}
  - {optimiser: bfgs, time: index, rank_tolerance: 5e-5, noise: 2}
factors:
  m: [4, 6, 10]

data: {use: simstudy.studies.wahba:series}

methods:
  IU: {use: simstudy.studies.wahba:fit, with: {start: uniform}}
  IYC: {use: simstudy.studies.wahba:fit, with: {start: yam_chow}}
  IG: {use: simstudy.studies.wahba:fit, with: {start: giordano}}

report:
  - name: Table 1 under each protocol
    kind: paired
    of: loss
    baseline: IU
    better: lower
    test: z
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
  - {name: IG against IYC, kind: paired, of: loss, baseline: IYC, better: lower, test: z}
  - {name: Converged, kind: mean, of: converged}
  - {name: Stopped early, kind: mean, of: stopped_early}
  - {name: Stuck, kind: mean, of: stopped_stuck}
  - {name: Stopped at the limit, kind: mean, of: stopped_limit}
  - {name: Stopped within one iteration, kind: mean, of: one_step}
  - {name: Spread of the final loss, kind: performance, estimate: loss}
  - {name: Fallback, kind: mean, of: fell_back}
  - {name: Distance to the true trend, kind: mean, of: mise}
