"""What the checks of class models share. The model within the classes chooses the R package."""

from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from latentia import ModelError
from latentia.arrays import Floats
from latentia.results.mixture import MixtureFit
from latentia_r import differences
from latentia_r.dispatch import cross_check

#: R starts this far from our posterior, towards equal probabilities, so it must converge by itself.
#: More would swamp a tight class with the outliers of a wide one.
NUDGE = 0.001


@singledispatch
def compare_classes(model: object, fit: MixtureFit) -> pd.DataFrame:
    raise ModelError("cross_check has no R counterpart for this class model.")


@cross_check.register
def _compare(fit: MixtureFit) -> pd.DataFrame:
    return compare_classes(fit.measurement, fit)


def posterior(fit: MixtureFit) -> Floats:
    """Of the rows in use, in the fit's order. Refuses a fit that the R package cannot repeat."""
    if fit.design.weights() is not None or fit.group_labels:
        raise ModelError("R cannot check this model with weights or groups.")
    if fit.deficiency or fit.table.diverging.any() or not fit.converged:
        raise ModelError("only a converged and identified fit without separation has estimates to compare.")
    return np.asarray(fit.rows.select(fit.predict().to_numpy()))


def nudged(shares: Floats) -> Floats:
    return np.asarray((1 - NUDGE) * shares + NUDGE / shares.shape[1])


def estimates(fit: MixtureFit, part: slice, theirs: Any) -> pd.DataFrame:
    names = [f"{row.lhs}{row.op}{row.rhs}.c{row.latent_class}" for row in fit.parameters[part]]
    return differences.estimates(names, fit.est[part], theirs, fit.se[part])


def largest_gap(ours: Floats, theirs: Floats) -> pd.DataFrame:
    return differences.rows(
        "posterior", ["largest difference"], np.abs(ours - theirs).max(), 0, differences.RELATIVE
    )
