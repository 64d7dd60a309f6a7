"""Read users' tables, such as results made elsewhere, series and published values.

`read` opens a file of any format as a `table`, and `selection` chooses its rows. Then
`outside_results` takes it as a simulation's results, or `published` as a paper's values.
"""
