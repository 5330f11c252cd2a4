"""The results of hidden Markov and latent transition models."""
