"""Class models beside models without classes. Their own fingerprints differ, so their rows are read anew."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats
from latentia.data.withheld import refuse
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.results.chain.fit import ChainFit
from latentia.results.fit import Fit
from latentia.results.latent.fit import LatentFit
from latentia.results.mixture.fit import MixtureFit
from latentia.results.modelled import Outcome, atoms, of_measures
from latentia.results.regression.formula_fit import FormulaFit
from latentia.results.sem.fit import SemFit
from latentia.results.sem.twolevel import TwoLevelFit


def is_beside(fits: list[Fit]) -> bool:
    """Whether some have classes and the others are models whose likelihood a mixture can extend."""
    plain = [fit for fit in fits if not isinstance(fit, MixtureFit)]
    return (
        0 < len(plain) < len(fits)
        and all(isinstance(fit, SemFit | LatentFit | FormulaFit) for fit in plain)
        and not any(isinstance(fit, ChainFit | TwoLevelFit) for fit in fits)
    )


def compared(fits: dict[Any, Fit]) -> tuple[pd.DataFrame, list[str]]:
    """The table of `latentia.compare`, and its warning."""
    (first_name, first), *others = fits.items()
    for name, fit in others:
        _check(first, fit, f"{quoted(first_name)} and {quoted(name)}")
    table = pd.DataFrame(_criteria(list(fits.values())), index=list(fits), dtype=float)
    table = table.sort_values("npar", ascending=False, kind="stable")
    messages = [f"{quoted(name)} did not converge." for name, fit in fits.items() if not fit.converged]
    messages.append(
        "there are no tests: the likelihood ratio of models with and without classes is not χ². The "
        "criteria count every mean as a parameter, and the class model's independent units as N."
    )
    return table.assign(chisq_diff=np.nan, df_diff=np.nan, pvalue=np.nan), messages


def _check(first: Fit, second: Fit, pair: str) -> None:
    """Raise unless the two likelihoods are of the same values. `pair` names the fits."""
    (own, weights), (other, other_weights) = _outcomes(first, pair), _outcomes(second, pair)
    if differing := sorted(own.keys() ^ other.keys()):
        raise ModelError(f"{pair} do not model the same things: they differ in {listing(differing)}.")
    if differing := [name for name in own if own[name].atoms != other[name].atoms]:
        raise ModelError(
            f"{pair} cannot be compared: for {listing(differing)}, one has probabilities where the other has "
            "densities."
        )
    if first.n_obs != second.n_obs or not np.allclose(
        _statistics(own, weights), _statistics(other, other_weights), rtol=1e-7, atol=1e-7
    ):
        raise DataError(
            f"{pair} were fitted to different rows, values or weights. Fit both to the same rows."
        )


def _criteria(fits: list[Fit]) -> list[dict[str, float]]:
    """On one footing: free means count as parameters, and N is the number of the mixtures' units."""
    n_units, rows = next(fit.n_units for fit in fits if isinstance(fit, MixtureFit)), []
    for fit in fits:
        count, deviance = fit.n_params, -2 * (fit.loglik or 0.0)
        if isinstance(fit, SemFit) and not fit.recipe.conventions.meanstructure:
            count += len(_sem_names(fit)) * len(fit.table.blocks)
        rows.append(
            {
                "npar": count,
                "logl": -deviance / 2,
                "aic": deviance + 2 * count,
                "bic": deviance + count * math.log(n_units),
                "sabic": deviance + count * math.log((n_units + 2) / 24),
                "entropy": fit.entropy if isinstance(fit, MixtureFit) else math.nan,
            }
        )
    return rows


def _outcomes(fit: Fit, pair: str) -> tuple[dict[str, Outcome], Floats | None]:
    """With the weights of the rows."""
    if not fit.has_rows:
        refuse()
    weights = fit.design.weights()
    if isinstance(fit, MixtureFit):
        model = getattr(fit.measurement, "inner", fit.measurement)
        return model.modelled(fit.responses), None if weights is None else fit.responses.per_row(weights)
    if isinstance(fit, LatentFit) and not fit.facts["log_prior"].any():
        return of_measures(fit.layout.measures, fit.arrays["codes"], fit.arrays["values"]), weights
    if isinstance(fit, FormulaFit) and fit._restriction() is None:
        values = fit.arrays["outcome"][:, 0] * fit.reading.scale + fit.reading.centre
        return {
            fit.reading.label: Outcome(values, atoms(fit.reading.request, fit.reading.limits))
        }, fit._case_weights()
    if isinstance(fit, SemFit) and fit.recipe.method.estimator == "ml" and fit.sample.values is not None:
        return {name: Outcome(_sem_column(fit, name), set()) for name in _sem_names(fit)}, weights
    raise ModelError(
        f"{pair} cannot be compared: beside a class model, a fit must be by plain maximum likelihood, not "
        "REML or least squares, and to rows of data."
    )


def _sem_names(fit: SemFit) -> list[str]:
    roles = fit.table.blocks[0].roles
    return [
        name for name in roles.observed if not (fit.recipe.conventions.fixed_x and name in roles.covariates)
    ]


def _sem_column(fit: SemFit, name: str) -> Floats:
    observed = [block.roles.observed for block in fit.table.blocks]
    return np.concatenate(
        [fit.sample.of_group(j, len(own))[:, own.index(name)] for j, own in enumerate(observed)]
    )


def _statistics(outcomes: dict[str, Outcome], weights: Floats | None) -> Floats:
    """Moments of each outcome, and its product with the next, whatever the order of rows and categories."""
    columns, found = [], []
    for _, (values, own_atoms) in sorted(outcomes.items()):
        if own_atoms == "all":
            # A value stands for how common it is, which no coding changes.
            places = np.unique(values, return_inverse=True)[1]
            totals = np.bincount(places, weights)
            values = totals[places] / totals.sum()
        is_seen = ~np.isnan(values)
        shares = is_seen * (1.0 if weights is None else weights)
        mean = np.average(np.nan_to_num(values), weights=shares)
        centred = np.nan_to_num(values - mean)
        spread = math.sqrt(np.average(centred**2, weights=shares)) + 1e-9 * (own_atoms == "all")
        columns.append(centred / spread)
        found += [mean, math.log(spread), np.average(is_seen, weights=weights)]
        found.append(np.average(columns[-1] ** 3, weights=weights))
    return np.array(found + [np.average(a * b, weights=weights) for a, b in pairwise(columns)])
