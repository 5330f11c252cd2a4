"""Covariates and distal outcomes of fitted classes."""
