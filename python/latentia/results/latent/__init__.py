"""Results of marginal maximum likelihood."""
