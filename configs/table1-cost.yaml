title: What each start costs
aim: >-
  Giordano says that IG costs more to compute than IYC, but not excessively. With a limit of one
  iteration, a fit's time is nearly all its start. With 2,000 it is the whole fit of table1.yaml.
seed: 1
replicates: 1000

factors:
  limit: [1, 2000]
  m: [4, 6, 10]

data: {use: simstudy.studies.wahba:series}

methods:
  IU: {use: simstudy.studies.wahba:fit, with: {start: uniform}}
  IYC: {use: simstudy.studies.wahba:fit, with: {start: yam_chow}}
  IG: {use: simstudy.studies.wahba:fit, with: {start: giordano}}

report:
  - name: Time
    kind: boxplot
    of: seconds
    measures: [median]
    relative_to: {method: IYC}
    claims:
      - {name: IG's start costs more than IYC's, measure: median, method: IG, at: {limit: 1}, above: IYC}
      - {name: A fit from IG costs less than twice one from IYC, measure: median_ratio, method: IG, at: {limit: 2000}, below: 2}
