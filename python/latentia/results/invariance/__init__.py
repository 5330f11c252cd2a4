"""The results of `invariance`, `mimic` and `alignment`."""
