"""Monte Carlo simulation studies from a YAML file and plain functions."""
