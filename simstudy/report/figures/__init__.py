"""This package draws a report's figures.

`subject` gathers what to show, `choose` picks a plot from `types`, and `canvas` draws it.
"""
