"""The results of scale development."""
