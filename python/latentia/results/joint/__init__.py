"""The result of a joint model."""
