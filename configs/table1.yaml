title: Three weight initialisations on the Wahba trend
aim: >-
  Reproduce Table 1 and Figures 1 to 3 of Giordano's "Un criterio di inizializzazione per reti
  neurali nell'analisi del trend": how often does a network started by Yam and Chow's rule (IYC),
  or by Giordano's (IG), end with a lower loss than one started from uniform weights (IU)?
seed: 1
replicates: 200

factors:
  m: [4, 6, 10] # neurons

data:
  use: simstudy.studies.wahba:series
  with: {points: 200, variance: 0.04}

methods:
  IU:
    use: simstudy.studies.wahba:fit
    with:
      start: uniform
      # The choices that the paper leaves open, shared by all three methods.
      <<: &protocol
        time: index # the input is t = 1..N, as in sections 2 and 3, and not x
        rank_tolerance: 5e-5 # least over greatest singular value; gives the paper's 95% fallback
        fallback: all # a start of low rank redraws all 2m weights, with no least squares
        candidates_per_neuron: 2 # IG tries h = 2m time points, as the paper suggests
        replace: false # those points are distinct, since the appendix has h <= N
        optimiser: bfgs # the paper names none; this one was calibrated to the table
        tolerance: 1e-6 # stop when a step gains less than this share of the loss,
        gradient_tolerance: 1e-5 # or when no entry of the gradient reaches this,
        limit: 2000 # or after this many iterations
  IYC:
    use: simstudy.studies.wahba:fit
    with: {start: yam_chow, <<: *protocol}
  IG:
    use: simstudy.studies.wahba:fit
    with: {start: giordano, <<: *protocol}

labels: {win_rate: P̂, p_value: Prob, fell_back: falling back}

report:
  - name: Table 1
    kind: paired
    of: loss
    baseline: IU
    better: lower
    test: z # two-sided, with no continuity correction: it gives back the paper's p-values
    measures: [win_rate, p_value]
    rows: [m]
    columns: [method, measure]
    digits: 3
    expected:
      source: Giordano, Table 1
      replicates: 200
      values:
        - {at: {m: 4}, method: IYC, win_rate: 0.505, p_value: 0.887}
        - {at: {m: 6}, method: IYC, win_rate: 0.52, p_value: 0.57}
        - {at: {m: 10}, method: IYC, win_rate: 0.475, p_value: 0.4795}
        - {at: {m: 4}, method: IG, win_rate: 0.685, p_value: 0}
        - {at: {m: 6}, method: IG, win_rate: 0.71, p_value: 0}
        - {at: {m: 10}, method: IG, win_rate: 0.575, p_value: 0.033}
  - {name: Figures 1 to 3, kind: boxplot, of: loss}
  - {name: Fallback, kind: mean, of: fell_back}
