"""New data from a model, and studies of many such data sets."""
