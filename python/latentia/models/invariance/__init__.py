"""Measurement invariance: nested steps, MIMIC screening and alignment."""
