"""Steps written in R."""
