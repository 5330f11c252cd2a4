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
from latentia.models.scale.factor_count import factorability, parallel_analysis
from latentia.models.scale.icc import icc
from latentia.models.scale.kappa import kappa
from latentia.models.scale.reliability import reliability
from latentia.models.scale.validity import disattenuate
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
    "disattenuate",
    "efa",
    "factorability",
    "growth",
    "icc",
    "invariance",
    "kappa",
    "lca",
    "lpa",
    "mimic",
    "mixture",
    "parallel_analysis",
    "polychoric",
    "pool",
    "reliability",
    "sam",
    "sem",
]
