title: IG's starting loss against the global minimum
aim: >-
  The appendix of Giordano's paper proves that IG's best starting loss tends to the global minimum
  as the number h of candidates grows, given a basis. That minimum is taken as the least loss that
  variable projection reaches from IG's start and from 60 others.
seed: 1
replicates: 200

factors:
  m: [2, 4, 6]
  h: [2, 8, 32, 128]

data: {use: simstudy.studies.wahba:series}

methods:
  IG: {use: simstudy.studies.wahba:start_only, with: {start: giordano, searches: 60}}

report:
  - name: Gap to the global minimum
    kind: rate
    of: gap
    over: h
    claims:
      - {name: The gap to the global minimum shrinks as h grows, measure: slope, below: 0}
  - {name: Gap to the local minimum, kind: rate, of: local_gap, over: h}
  - {name: Gain from the last 30 searches, kind: mean, of: late_gain}
