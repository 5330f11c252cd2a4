"""Saved fits: one zip of JSON and arrays, read without pickle."""
