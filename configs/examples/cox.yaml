title: Cox's model in R against an exponential model in Python
aim: What does a wrong baseline hazard cost, and what does the right one gain?
seed: 2024
replicates: 1000

factors:
  shape: [1, 1.5] # of the Weibull hazard, where 1 is exponential
  n: [100, 300]

data: {use: "cox.py:trial", with: {log_hr: -0.5}}

methods:
  Cox: {use: "cox.R:cox"}
  Exponential: {use: "cox.py:exponential"}

report:
  - {name: Log hazard ratio, kind: performance, estimate: estimate, se: se, truth: -0.5}
