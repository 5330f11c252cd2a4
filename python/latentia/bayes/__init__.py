"""Bayesian estimation: priors, the sampler's plan for each engine, and the result."""
