"""The rating half of SPMFPlus: Bayesian factors, and a layer that turns them into level probabilities."""
