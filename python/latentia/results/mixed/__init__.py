"""The results of regressions with random effects or correlated residuals."""
