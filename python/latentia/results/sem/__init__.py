"""The result of a structural equation model."""
