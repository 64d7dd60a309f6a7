"""The shipped studies' data and method functions. They use the same contract as a user's own."""
