"""The results of regressions from formulas."""
