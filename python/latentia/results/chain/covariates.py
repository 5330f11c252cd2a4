"""The probabilities of the first class and of transitions, at given covariates."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.rows import Rows
from latentia.errors import ModelError

if TYPE_CHECKING:
    from latentia.results.chain.fit import ChainFit


def predict_membership(fit: "ChainFit", data: Any, *, se: bool = False) -> pd.DataFrame:
    """The probability of each first class given only the covariates, for each row of `data`.

    ``se=True`` adds delta-method standard errors.
    """
    return _predict(fit, 0, 0, data, se)


def predict_transitions(
    fit: "ChainFit", data: Any, origin: int | str, *, wave: int | None = None, se: bool = False
) -> pd.DataFrame:
    """The probability of moving from `origin` to each class, for the covariates in each row of `data`.

    `wave` is as in `transitions`. ``se=True`` adds delta-method standard errors.
    """
    return _predict(fit, fit._mover(wave), fit._position("origin", origin), data, se)


def _predict(fit: "ChainFit", mover: int, origin: int, data: Any, se: bool) -> pd.DataFrame:
    chain, frame, codes = fit.chain, Frame(data), fit.layout.coding.missing_codes
    part, rows, size = chain.movers[mover], Rows(frame.index), fit.n_classes
    terms = np.empty((frame.n_rows, 0))
    if effects := part.items[0].effects:
        rows.keep(~effects.predictors.missing(frame, codes))
        terms = effects.basis.apply(effects.predictors.matrix(frame, rows, codes))
    # All origins' probabilities come first, and then the slopes: destinations × terms × origins.
    places = np.arange(chain.n_core)[chain.cores[mover]]
    own = np.concatenate(
        [places[origin * size :][:size], places[part.n_classes * size + origin :: part.n_classes]]
    )
    base, slopes = np.split(fit.core_params[own], [size])
    logits = np.einsum("ij,kj->ik", terms, np.pad(slopes.reshape(size - 1, terms.shape[1]), [(1, 0), (0, 0)]))
    tilts = np.exp(logits - logits.max(axis=1, keepdims=True))
    tilts /= (tilts * base).sum(axis=1, keepdims=True)
    values = tilts * base
    if options.flag("se", se):
        if fit.core_covariance is None or fit.deficiency:
            raise ModelError("se=True needs an identified fit with standard errors.")
        values = np.hstack([values, _errors(terms, tilts, values, fit.core_covariance[np.ix_(own, own)])])
    return rows.frame(values, fit._columns(se))


def _errors(terms: Floats, tilts: Floats, shares: Floats, covariance: Floats) -> Floats:
    """With Pₖ = pₖtₖ: ∂Pₖ/∂pₗ = (δₖₗ − Pₖ) tₗ and ∂Pₖ/∂βₗ = Pₖ (δₖₗ − Pₗ) x."""
    errors = np.empty(shares.shape)
    for k, own in enumerate(np.eye(shares.shape[1])):
        by_slope = np.einsum("il,ij->ilj", (shares[:, [k]] * (own - shares))[:, 1:], terms)
        slopes = np.hstack(
            [(own - shares[:, [k]]) * tilts, by_slope.reshape(len(terms), len(covariance) - len(own))]
        )
        errors[:, k] = np.einsum("ia,ab,ib->i", slopes, covariance, slopes)
    return np.sqrt(np.maximum(errors, 0))
