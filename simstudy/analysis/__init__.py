"""This package turns rows into estimates and verdicts. Nothing here draws.

An entry is one item of the config's `report`, and a cell is one method in one condition. Read the
files in the order of the work:

1. `view` selects the rows and columns that an entry uses.
2. `estimator` and `kinds` compute each measure in each cell, as a `Measured`.
3. `estimates` gathers those, and adds averages, ratios and the best methods.
4. `claims` and `verdict` test them against the study's claims and expected values.
"""
