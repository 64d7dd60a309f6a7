"""This package draws a report's figures.

`gather` makes the `subject` to show, `choose` picks a plot from `types`, and `canvas` draws it.
"""
