"""Latent variable models with a Rust core."""

from latentia import datasets
from latentia._core import __version__
from latentia.errors import DataError, LatentiaError, LatentiaWarning, ModelError
from latentia.models.lca import lca

__all__ = [
    "DataError",
    "LatentiaError",
    "LatentiaWarning",
    "ModelError",
    "__version__",
    "datasets",
    "lca",
]
