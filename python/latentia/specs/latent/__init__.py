"""The general latent variable model, and item response models."""
