"""The results of exploratory factor analysis."""
