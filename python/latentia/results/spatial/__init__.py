"""The results of models on a map, and of points."""
