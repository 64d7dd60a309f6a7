seed: 3
replicates: 12
factors: {n: [5, 20]}
setup: study.py:design
data: study.py:sample
methods:
  Mean: study.py:mean
  Shrunk: {use: study.py:mean, with: {scale: 0.5}}
