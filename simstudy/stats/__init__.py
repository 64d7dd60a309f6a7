"""This package turns arrays into estimates with Monte Carlo standard errors (MCSEs).

The formulas are in `docs/reference/measures.md`.
"""
