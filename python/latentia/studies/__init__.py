"""Populations from syntax, and power studies."""
