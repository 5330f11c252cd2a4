"""The first state and the transitions, each as one nominal item of a latent class model."""

import numpy as np

from latentia.arrays import Floats
from latentia.data.predictors import Basis, Predictors
from latentia.data.rows import Rows
from latentia.data.source import Source
from latentia.errors import ModelError
from latentia.models.lca.indicators import Indicators
from latentia.models.lca.items import Effects, Item
from latentia.syntax.formula import parse_formula

#: Of the transition matrices of all steps, where covariates make them differ.
MAX_ENTRIES = 200_000_000


def moves(name: str, n_origins: int, n_states: int, effects: Effects | None) -> Indicators:
    """The item's levels are the destinations, and its classes the origins."""
    item = Item([name], "nominal", [0], [list(range(1, n_states + 1))], effects if n_states > 1 else None)
    return Indicators([item], [name], n_origins, None, ["regressions"])


def effects_of(predictors: Predictors | None, basis: Basis) -> Effects | None:
    return Effects(predictors, basis, range(len(predictors.names))) if predictors else None


def find_predictors(text: object, source: Source) -> Predictors | None:
    """Those of `transition`, whose columns are then taken."""
    if text is None:
        return None
    formula = parse_formula(text, "transition")
    if not formula.intercept:
        raise ModelError("transition needs its intercept, which sets the transitions. Remove the 0 or -1.")
    if not formula.terms:
        return None
    predictors = Predictors.of(formula, source.frame, source.codes)
    source.taken += predictors.columns
    return predictors


def learn_effects(
    predictors: Predictors | None, source: Source, rows: Rows, weights: Floats | None, n_states: int
) -> tuple[Effects | None, Floats]:
    """The coding of the covariates in `rows`, and their whitened values, with weighted means of 0."""
    if predictors is None:
        return None, np.empty((rows.n_used, 0))
    if (count := rows.n_used * n_states**2) > MAX_ENTRIES:
        raise ModelError(
            f"with covariates there are {count:,} transition probabilities; the limit is {MAX_ENTRIES:,}."
        )
    predictors.learn(source.frame, rows, source.codes)
    values = predictors.matrix(source.frame, rows, source.codes)
    basis = Basis.whiten(values, predictors.names)
    basis.recentre(values, weights)
    return effects_of(predictors, basis), values
