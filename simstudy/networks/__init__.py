"""The two papers' networks, on arrays alone. `docs/papers/networks.md` is the guide.

Giordano's method is in `sigmoid`, `initialise` and `train`, and Zhang and Hu's in `rbf` and
`exact`. The other files are the numerical routines under those, most of them compiled by numba.
"""
