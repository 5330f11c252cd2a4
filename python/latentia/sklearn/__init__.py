"""Estimators for scikit-learn's pipelines and searches. They need ``pip install latentia[sklearn]``."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "latentia.sklearn needs scikit-learn 1.6 or later. Install it first."
    ) from error

from latentia.sklearn.classes import LatentClasses, LatentProfiles
from latentia.sklearn.factors import ConfirmatoryFactors, ExploratoryFactors, ItemResponse

__all__ = ["ConfirmatoryFactors", "ExploratoryFactors", "ItemResponse", "LatentClasses", "LatentProfiles"]
