seed: 5
replicates: 6
factors: {n: [4, 9]}
setup: study.py:design
data: study.py:sample
stages:
  clipped: {use: "study.py:clip", store: true}
methods: {Ends: "study.py:ends", Middle: "study.py:middle"}
derive: study.py:squared
report:
  - {kind: mean, of: square}
