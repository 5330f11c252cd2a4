"""How well a fit tells its classes apart, and who is likely to be in which."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.responses import Responses
from latentia.errors import ModelError

if TYPE_CHECKING:
    from latentia.results.mixture.fit import MixtureFit


def classification_table(fit: "MixtureFit", *, counts: bool = False) -> pd.DataFrame:
    """For each true class (a row), the probability of being assigned to each class (a column).

    Units are assigned to their most likely class. ``counts=True`` gives the expected numbers of units.
    """
    table = fit._expected_counts().copy()
    if not options.flag("counts", counts):
        table /= table.sum(axis=1, keepdims=True)
    return _square(fit, table, "true", "assigned")


def average_posteriors(fit: "MixtureFit") -> pd.DataFrame:
    """Among the units assigned to each class (a row), the mean posterior probability of each class.

    The row of a class that is nobody's most likely one is NaN.
    """
    table = fit._expected_counts().T
    totals = table.sum(axis=1, keepdims=True)
    return _square(fit, table / np.where(totals > 0, totals, np.nan), "assigned", "true")


def expected_counts(fit: "MixtureFit") -> Floats:
    posterior = fit._posterior(fit.responses)
    assigned, weights = posterior.argmax(axis=1), fit.design.weights()
    weighted = posterior if weights is None else posterior * weights[:, None]
    return np.array([np.bincount(assigned, column, fit.n_classes) for column in weighted.T], dtype=np.float64)


def _square(fit: "MixtureFit", values: Floats, rows: str, columns: str) -> pd.DataFrame:
    index, header = (pd.Index(fit.class_names, name=name, dtype=object) for name in (rows, columns))
    return pd.DataFrame(values, index=index, columns=header)


def predict_membership(fit: "MixtureFit", data: Any, *, se: bool = False) -> pd.DataFrame:
    """The probability of each class given only the covariates and the group, for each row of `data`.

    The rows need no outcomes. ``se=True`` adds delta-method standard errors.
    """
    layout, frame = fit.layout, Frame(data)
    rows = layout.coding.usable(frame)
    responses = Responses.of(rows)
    layout.coding.complete(frame, rows, responses)
    terms = np.column_stack([np.ones(rows.n_used), responses.covariates])
    if responses.groups is not None:
        terms = np.einsum("ig,ij->igj", np.eye(layout.n_groups)[responses.groups], terms).reshape(
            -1, layout.n_terms
        )
    coefficients = np.concatenate([np.zeros(layout.n_terms), fit.core_params[layout.logits]])
    logits = np.einsum("ij,kj->ik", terms, coefficients.reshape(fit.n_classes, -1))
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    if options.flag("se", se):
        shares = np.hstack([shares, _errors(fit, terms, shares)])
    return rows.frame(shares, fit._columns(se))


def _errors(fit: "MixtureFit", terms: Floats, shares: Floats) -> Floats:
    """By ∂πₖ/∂βₗ = πₖ (δₖₗ − πₗ) x."""
    layout = fit.layout
    if fit.core_covariance is None or np.isnan(fit.se[layout.logits]).any():
        raise ModelError("se=True needs a standard error for every membership coefficient.")
    errors, covariance = np.empty(shares.shape), fit.core_covariance[layout.logits, layout.logits]
    for k, own in enumerate(np.eye(fit.n_classes)):
        factors = (shares[:, [k]] * (own - shares))[:, 1:]
        slopes = np.einsum("il,ij->ilj", factors, terms).reshape(len(terms), layout.n_logits)
        errors[:, k] = np.einsum("ia,ab,ib->i", slopes, covariance, slopes)
    return np.sqrt(np.maximum(errors, 0))
