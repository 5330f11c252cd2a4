"""Variables that would leave a normal mixture without a maximum, or mislead it."""

import numpy as np

from latentia.arrays import Floats, product
from latentia.errors import DataError, listing, quoted

#: An eigenvalue of a correlation matrix that is 0 but for rounding.
SINGULAR = 1e-11
#: Rows, beyond two for each variable, in which to look for collinear variables.
SAMPLE = 1000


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
    if (gaps := np.isnan(values)).any(axis=1).all():
        seen = (~gaps).astype(np.float64)
        for first, second in np.argwhere(product(seen.T, seen) == 0):
            raise DataError(
                f"columns {quoted(names[first])} and {quoted(names[second])} are never observed "
                f"together{where}, so their covariance is unknown. Leave one out, or use a covariance code "
                "that ends in I."
            )


def collinear(values: Floats) -> list[int]:
    """Variables with an exact linear relation: found in some complete rows, confirmed in all."""
    some = values[:: max(len(values) // (SAMPLE + 2 * values.shape[1]), 1)]
    suspects = _relation(some)
    return suspects if suspects and _relation(values[:, suspects]) else []


def _relation(values: Floats) -> list[int]:
    complete = values[~np.isnan(values).any(axis=1)]
    if len(complete) <= values.shape[1] + 1:
        return []
    centred = complete - complete.mean(axis=0)
    eigenvalues, vectors = np.linalg.eigh(product(centred.T, centred) / len(centred))
    involved = np.abs(vectors[:, eigenvalues < SINGULAR]).max(axis=1, initial=0) > 1e-4
    return [int(j) for j in np.flatnonzero(involved)]
