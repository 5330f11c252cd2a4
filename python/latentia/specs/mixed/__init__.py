"""Random effects and correlated residuals."""
