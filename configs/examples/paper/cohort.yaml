title: The same methods on one synthetic cohort
seed: 1
replicates: 1

# The file holds draw(np.random.default_rng(1), n=100, confounding=1, effect=0.5), to two decimals.
data: {use: "model.py:read_cohort", with: {path: synthetic_cohort.csv}}

stages:
  propensity: "model.py:fit_propensity"

methods: # one data set has no oracle
  Unadjusted: "model.py:unadjusted"
  Weighting: "model.py:weighting"
  Augmented: "model.py:augmented"

labels: {estimate: Estimate, se: SE, lower: Lower limit, upper: Upper limit}

report:
  - name: Estimates
    kind: mean
    of: [estimate, se, lower, upper]
    rows: [method]
    columns: [output]
    digits: 2
    latex: tabular
    plot: false

numbers:
  cohortUnadjusted: {entry: Estimates, method: Unadjusted, measure: mean, at: {output: estimate}}
  cohortAugmented: {entry: Estimates, method: Augmented, measure: mean, at: {output: estimate}}
  cohortLower: {entry: Estimates, method: Augmented, measure: mean, at: {output: lower}}
  cohortUpper: {entry: Estimates, method: Augmented, measure: mean, at: {output: upper}}
