"""Regression with random effects or correlated residuals."""
