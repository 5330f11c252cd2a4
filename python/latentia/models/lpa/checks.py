"""Variables that would leave a normal mixture without a maximum, or mislead it."""

import numpy as np

from latentia.arrays import Floats
from latentia.data.redundancy import collinear, never_together
from latentia.errors import DataError, listing, quoted


def check_variables(values: Floats, names: list[str], correlated: bool, where: str) -> list[str]:
    """Refuse what the structure cannot fit, and return warnings. `values` are standardized."""
    for name, column in zip(names, values.T, strict=True):
        if not np.fmax.reduce(column) > np.fmin.reduce(column):
            raise DataError(f"column {quoted(name)} does not vary{where}. Leave it out of the model.")
    if correlated:
        _check_coverage(values, names, where)
    if found := collinear(values):
        problem = f"columns {listing([names[j] for j in found])} are collinear{where}"
        if correlated:
            raise DataError(f"{problem}, so the likelihood has no maximum. Leave one out.")
        return [f"{problem}, so they cannot be independent within classes. Leave one out."]
    return []


def _check_coverage(values: Floats, names: list[str], where: str) -> None:
    if len(values) <= len(names):
        raise DataError(
            f"the covariances of {len(names)} variables need more than {len(values)} rows{where}. Use a "
            "covariance code that ends in I."
        )
    if pair := never_together(values):
        raise DataError(
            f"columns {listing(names[j] for j in pair)} are never observed together{where}, so their "
            "covariance is unknown. Leave one out, or use a covariance code that ends in I."
        )
