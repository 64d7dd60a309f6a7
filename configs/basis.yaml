title: How often each rule finds a basis
aim: >-
  Giordano finds that IYC spans a basis for m < 6 and IG for m < 10. Where a rule does not, it
  falls back to uniform weights. IYC has one candidate, so h does not affect it.
seed: 1
replicates: 200

factors:
  h: [8, 32]
  m: [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]

data: {use: simstudy.studies.wahba:series}

methods:
  IYC: {use: simstudy.studies.wahba:start_only, with: {start: yam_chow}}
  IG: {use: simstudy.studies.wahba:start_only, with: {start: giordano}}

report:
  - name: Fallback
    kind: mean
    of: fell_back
    claims:
      - {name: IYC finds a basis in most series for m < 6, measure: mean, method: IYC, at: {m: [2, 3, 4, 5]}, below: 0.5}
      - {name: IG finds a basis in most series for m < 10, measure: mean, method: IG, at: {h: 32, m: [2, 3, 4, 5, 6, 7, 8, 9]}, below: 0.5}
