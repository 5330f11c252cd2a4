"""Results of the models for selection, treatment and noncompliance."""
