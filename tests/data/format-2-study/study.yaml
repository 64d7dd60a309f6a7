seed: 5
replicates: 200
solve: {for: n, between: [8, 60], of: rejected, target: 0.8}
setup: study.py:design
data: study.py:sample
methods: {Line: "study.py:fit"}
derive: study.py:squared
report:
  - {kind: performance, estimate: estimate, truth: slopes, measures: [bias]}
  - {kind: mean, of: square}
