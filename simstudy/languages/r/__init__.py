"""Run steps that are written in R."""
