"""Latent variable models with a Rust core."""

from latentia import datasets
from latentia._core import __version__
from latentia.errors import DataError, LatentiaError, LatentiaWarning, ModelError
from latentia.models.efa import efa
from latentia.models.invariance.alignment import alignment
from latentia.models.invariance.mimic import mimic
from latentia.models.invariance.sequence import invariance
from latentia.models.lca import lca
from latentia.models.lpa import lpa
from latentia.models.mixture import mixture
from latentia.models.polychoric import polychoric
from latentia.models.sem import cfa, growth, sem
from latentia.models.sem.sam import sam
from latentia.results.compare import compare
from latentia.results.sem.pooled import pool

__all__ = [
    "DataError",
    "LatentiaError",
    "LatentiaWarning",
    "ModelError",
    "__version__",
    "alignment",
    "cfa",
    "compare",
    "datasets",
    "efa",
    "growth",
    "invariance",
    "lca",
    "lpa",
    "mimic",
    "mixture",
    "polychoric",
    "pool",
    "sam",
    "sem",
]
