"""Arrays in, estimates with their Monte Carlo standard errors out. See `docs/measures.md`."""
