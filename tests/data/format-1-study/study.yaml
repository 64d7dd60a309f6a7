{
 "seed": 7,
 "replicates": 30,
 "factors": {
  "n": [
   5,
   9
  ]
 },
 "data": "study.py:sample",
 "methods": {
  "A": "study.py:mean",
  "B": "study.py:noisy"
 }
}