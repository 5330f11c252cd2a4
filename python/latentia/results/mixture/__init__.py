"""The result of every class model."""

from latentia.results.mixture.fit import MixtureFit

__all__ = ["MixtureFit"]
