"""Growth curves whose time 0 lies far from the data, as it does with calendar years for loadings.

The information about their covariances has a condition number near the fourth power of that distance.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from latentia.errors import ModelError, listing
from latentia.parameters import Parameter
from latentia.results.fit import Fit
from latentia.syntax.curves import fixed_loadings, place_of

#: In standard deviations of the times. From the first on, a fit may fail for this reason alone. Past the
#: second, one that seems sound has wrong standard errors.
FAR, TOO_FAR = 100, 5000


def check_origin(fit: Fit) -> None:
    """Refuse a fit that rounding has spoiled, and give the reason for one that it may have stopped."""
    distance, factors = _farthest(fit.parameters)
    if distance < FAR:
        return
    cause = (
        f"the fixed loadings of {listing(factors)} are nearly collinear, because the times lie far from 0 "
        "for their spread"
    )
    remedy = (
        "Count time from a point within the study, such as 0, 1, 2 for 2010, 2011, 2012. The model stays the "
        "same, with the intercept factor at that point."
    )
    if distance > TOO_FAR:
        raise ModelError(f"{cause}, so rounding spoils the standard errors. {remedy}")
    if any("not identified" in message for message in fit.warnings):
        raise ModelError(
            f"the model seems not identified. If it has no more parameters than the data can determine, the "
            f"reason is that {cause}, so rounding spoils the standard errors. {remedy}"
        )
    if not fit.converged:
        fit.warnings.append(f"{cause}, which can keep a fit from converging. {remedy}")


def is_far(parameters: list[Parameter]) -> bool:
    return _farthest(parameters)[0] >= FAR


def _farthest(parameters: list[Parameter]) -> tuple[float, list[str]]:
    """The greatest ratio of a factor's loadings to the part of them that earlier factors leave, in length."""
    places = defaultdict[Any, list[Parameter]](list)
    for row in parameters:
        places[place_of(row)].append(row)
    found: list[tuple[float, list[str]]] = [(1.0, [])]
    for factors, loadings in (curve for rows in places.values() for curve in fixed_loadings(rows)):
        left = np.abs(np.linalg.qr(loadings).R.diagonal())
        found.append((float((np.linalg.norm(loadings, axis=0) / left).max()), factors))
    return max(found)
