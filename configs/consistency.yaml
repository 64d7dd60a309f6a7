title: IG's starting loss, and how often each rule finds a basis
aim: >-
  The appendix of Giordano's paper proves that IG's best starting loss tends to the minimum as
  the number h of candidates grows, given a basis. `gap` is the starting loss less the loss that
  variable projection reaches from there. IYC has one candidate, so h does not affect it.
seed: 1
replicates: 200

factors:
  h: [2, 8, 32, 128]
  m: [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]

data: {use: simstudy.studies.wahba:series}

methods:
  IYC: {use: simstudy.studies.wahba:start_only, with: {start: yam_chow}}
  IG: {use: simstudy.studies.wahba:start_only, with: {start: giordano}}

report:
  - {name: Starting loss, kind: rate, of: start_loss, over: h}
  - {name: Gap to the minimum, kind: rate, of: gap, over: h}
  - {name: Fallback, kind: mean, of: fell_back}
