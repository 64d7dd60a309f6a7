"""How often verdicts and limits are right, over simulated replications of a study."""
