"""Covariates and distal outcomes of classes that have already been fitted."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.data.categorical import MISSING, holds_categories, read_items
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes, NaValues
from latentia.data.numeric import distinct_values, read_numeric, screen
from latentia.data.predictors import Basis, Predictors
from latentia.data.rows import Rows
from latentia.data.snapshot import by_unit
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.results.class_names import class_position
from latentia.results.fit import announce
from latentia.results.intervals import count_draws
from latentia.results.three_step.fit import ThreeStepFit
from latentia.results.three_step.table import Regression
from latentia.syntax.formula import Formula, parse_formula
from latentia.workers import check_executor, spread

if TYPE_CHECKING:
    from latentia.results.mixture import MixtureFit

#: Of all regressions in one call.
MAX_PARAMETERS = 2_000
_INHERITED = (*options.SURVEY, "seed")
_FAMILIES = {"continuous": "gaussian", "normal": "gaussian", "binary": "binomial", "count": "poisson"}


@dataclass
class Analysis:
    """A regression as the core takes it, with one row for each unit of the first step."""

    method: str
    family: str | None
    covariates: Floats
    outcome: Floats | None
    used: Flags


def three_step(
    fit: "MixtureFit",
    data: Any = None,
    *,
    covariates: options.Names | None = None,
    distal: options.Names | None = None,
    family: str | Mapping[str, str] | None = None,
    adjust: options.Names | None = None,
    method: str | None = None,
    reference: int | str = 1,
    wave: int | None = None,
    se: str | None = None,
    bootstrap: int | None = None,
    n_jobs: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    na_values: NaValues = None,
    **unknown: object,
) -> ThreeStepFit:
    """Relate the classes to covariates and distal outcomes, without letting those change the classes.

    The fit's weights, clusters and strata apply, and standard errors account for the first step.

    Parameters
    ----------
    data : DataFrame, optional
        The frame that holds the variables; by default the fitted one, as it was when fitted.
    covariates : str or list of str, optional
        Predictors of the class: columns, or the right-hand side of an R formula.
    distal : str or list of str, optional
        Outcomes that the class predicts. Each has a regression of its own.
    family : {"gaussian", "binomial", "poisson"} or dict, optional
        For all outcomes, or by name. By default "binomial" for two values, and otherwise "gaussian".
    adjust : str or list of str, optional
        Covariates that the outcomes are adjusted for, given as `covariates` are.
    method : {"ml", "bch", "two_step"}, optional
        By default "ml" for covariates and "bch" for outcomes.
    reference : int or str, default 1
        The class that the others are compared with, by number or name.
    wave : int, optional
        After `lta`, the wave whose class is meant, from 1. After `hmm`, the step of each series.
    se : {"robust", "bootstrap"}, optional
        A sandwich over all steps, or draws that repeat all steps. By default "bootstrap" if the fit's was.
    bootstrap : int, optional
        The number of draws; by default that of the fit, or 1,000.
    n_jobs : int, optional
        The number of threads; by default that of the fit.
    executor : Executor or Client, optional
        A ``concurrent.futures.Executor`` or a Dask client, whose workers run the draws.
    progress : bool, optional
        Whether to show a progress bar for the draws; by default once they have taken 2 s.
    na_values : list or dict, optional
        The codes of missing values; by default those of the fit.
    """
    for name in (name for name in unknown if name in _INHERITED):
        raise ModelError(f"{name!r} is settled by the first step. Pass it when fitting the classes.")
    options.refuse_unknown("three_step", unknown, three_step.__annotations__)
    _check_first_step(fit)
    fit, unassigned = fit._first_step(wave)
    outcomes = options.names("distal", distal)
    families = _families(family, outcomes)
    reference = class_position(fit.class_names, "reference", reference) + 1
    if method is not None:
        method = options.choice("method", method, ["ml", "bch", "two_step"], {"two-step": "two_step"})
    known = fit.snapshot.frame if data is None else Frame(data)
    membership, adjusters = _formula(covariates, "covariates", known), _formula(adjust, "adjust", known)
    if not (membership or outcomes):
        raise ModelError("three_step() needs covariates, distal outcomes, or both.")
    if adjusters and not outcomes:
        raise ModelError(
            "adjust names the covariates that distal outcomes are adjusted for, and there are none."
        )
    if both := [name for name in _columns(adjusters) if name in outcomes]:
        raise ModelError(f"{listing(both)} cannot be a distal outcome and also be in adjust.")
    names = list(dict.fromkeys([*_columns(membership), *_columns(adjusters), *outcomes]))
    _check_roles(fit, names, method)

    modelled = fit.measurement.columns + options.several(fit.measurement.subject)
    modelled += options.several(fit.layout.coding.group)
    columns = fit.snapshot.read(data, names, fit.rows, modelled, partial(_is_fitted, fit))
    units = fit.responses.per_row(np.arange(len(fit.responses.covariates)))
    columns = columns if fit.responses.bounds is None else by_unit(columns, units)
    frame = Frame(columns)
    frame.counts = fit.design.frequency
    codes = MissingCodes(fit.snapshot.na_values if na_values is None else na_values)
    read = [_read(fit, frame, codes, unassigned, method or "ml", membership)] if membership else []
    read += [
        _read(fit, frame, codes, unassigned, method or "bch", adjusters, name, families[name])
        for name in outcomes
    ]
    regressions, analyses = [pair[0] for pair in read], [pair[1] for pair in read]
    if (count := sum(regression.n_params for regression in regressions)) > MAX_PARAMETERS:
        raise ModelError(
            f"these regressions have {count:,} parameters; the limit for one call is {MAX_PARAMETERS:,}."
        )
    used = np.logical_or.reduce([analysis.used for analysis in analyses])
    n_draws = _count_draws(fit, se, bootstrap, count)
    check_executor(
        executor, n_draws, "this analysis has no bootstrap. Ask for se='bootstrap', or leave it out."
    )
    runtime = fit.runtime if n_jobs is None else options.Runtime.of(n_jobs)
    found = _core.three_step(fit, fit.responses, fit.design, analyses, runtime) | {"draws": None}
    if n_draws:
        with runtime.tracked(progress, n_draws, "draw") as tracked:
            shape = (count + len(analyses), n_draws)
            found["draws"] = spread(executor, _core.resample_steps)(
                fit, fit.responses, fit.design, analyses, shape, tracked
            )
    return announce(
        ThreeStepFit.of(found, regressions, fit, reference, used, columns[_columns(membership)].iloc[units])
    )


def _count_draws(fit: "MixtureFit", se: str | None, bootstrap: int | None, n_params: int) -> int:
    earlier = fit.found["draws"]
    if se is None:
        se = "robust" if earlier is None else "bootstrap"
    is_wanted = options.choice("se", se, ["robust", "bootstrap"], {"sandwich": "robust"}) == "bootstrap"
    if bootstrap is None and is_wanted and earlier is not None:
        bootstrap = earlier.shape[1]
    return count_draws(bootstrap, is_wanted, n_params)


def _check_first_step(fit: "MixtureFit") -> None:
    if fit.n_classes < 2:
        raise ModelError("three_step() needs a fit with at least two classes.")
    if not fit.converged or not fit.is_identified:
        state = "is not identified" if fit.converged else "did not converge"
        raise ModelError(f"three_step() needs sound classes, and this fit {state}.")
    if fit.layout.coding.covariates or json.loads(fit.spec)["per_group"]:
        raise ModelError(
            "three_step() needs classes that were fitted without membership or measurement='free'. Refit "
            "without them, and give those columns as covariates or in adjust."
        )
    if fit.n_params > _core.MOST_FOR_NEWTON:
        raise ModelError(f"three_step() is limited to fits with {_core.MOST_FOR_NEWTON:,} parameters.")


def _check_roles(fit: "MixtureFit", names: list[str], method: str | None) -> None:
    modelled = [name for name in names if name in fit.measurement.columns]
    if both := [name for name in modelled if name in fit._fingerprint()[0]]:
        raise ModelError(
            f"{listing(both)} measures the classes, so it cannot be a covariate or a distal outcome."
        )
    if modelled and method != "two_step":
        raise ModelError(
            f"{listing(modelled)} is a predictor within the classes, so errors of classification depend on "
            "it, which the ML and BCH corrections do not allow. Use method='two_step'."
        )


def _is_fitted(fit: "MixtureFit", columns: pd.DataFrame) -> bool:
    """Whether these rows have the class probabilities of the fitted rows in use."""
    return np.allclose(fit.predict(columns), fit.rows.select(fit.predict().to_numpy()), rtol=1e-7, atol=1e-12)


def _families(family: object, outcomes: list[str]) -> dict[str, str | None]:
    given = (
        {str(name): kind for name, kind in family.items()}
        if isinstance(family, Mapping)
        else dict.fromkeys(outcomes, family)
    )
    if strays := [name for name in given if name not in outcomes]:
        raise ModelError(f"family names {listing(strays)}, which is not in distal.")
    if family is not None and not outcomes:
        raise ModelError("family is that of the distal outcomes, and there are none.")
    allowed = ["gaussian", "binomial", "poisson"]
    return {
        name: None if given.get(name) is None else options.choice("family", given[name], allowed, _FAMILIES)
        for name in outcomes
    }


def _formula(terms: options.Names | None, what: str, frame: Frame | None) -> Formula | None:
    """From a formula, or a list of columns and terms."""
    parts = options.several(terms)
    if not parts:
        return None
    if isinstance(terms, bool):
        raise ModelError(f"{what} must name columns, as a list or a formula, not be {terms}.")
    formula = parse_formula(
        " + ".join(f"`{part}`" if frame and str(part) in frame else str(part) for part in parts), what
    )
    if not (formula.intercept and formula.terms):
        raise ModelError(f"{what} needs at least one term, and its intercept.")
    return formula


def _columns(formula: Formula | None) -> list[str]:
    return list(dict.fromkeys(token.text for token in formula.columns())) if formula else []


def _read(
    fit: "MixtureFit",
    frame: Frame,
    codes: MissingCodes,
    unassigned: Flags | None,
    method: str,
    formula: Formula | None,
    name: str | None = None,
    family: str | None = None,
) -> tuple[Regression, Analysis]:
    """The regression of the class on `formula`, or that of outcome `name` on the class and `formula`."""
    rows, values, levels = Rows(frame.index), None, list[Any]()
    predictors = Predictors.of(formula, frame, codes) if formula else None
    if unassigned is not None:
        rows.drop(unassigned, "no answer at this wave")
    if name is not None:
        family, values, levels = _outcome(frame, name, family, codes)
        rows.drop(np.isnan(values), f"a missing {name}")
    matrix = np.empty((rows.n_used, 0))
    if predictors:
        rows.drop(predictors.missing(frame, codes), "a missing covariate")
        predictors.learn(frame, rows, codes)
        matrix = predictors.matrix(frame, rows, codes)
    basis = Basis.whiten(matrix, predictors.names if predictors else [])
    mask, weights = rows.mask(), fit.design.weights()
    used = np.ones(frame.n_rows, dtype=bool) if mask is None else mask
    weights = None if weights is None else weights[used]
    regression = Regression(
        method=method,
        n_classes=fit.n_classes,
        predictors=predictors,
        basis=basis,
        centre=np.array([np.average(column, weights=weights) for column in matrix.T]),
        codes=codes.settled(_columns(formula)),
        n_obs=rows.n_used if fit.design.frequency is None else int(fit.design.frequency[used].sum()),
        dropped=rows.dropped,
        outcome=name,
        family=family,
        levels=levels,
    )
    if regression.n_obs <= regression.n_params:
        raise DataError(
            f"the regression of {quoted(name or 'class')} has {regression.n_params} parameters and only "
            f"{regression.n_obs} complete observations."
        )
    if name is not None and values is not None:
        screen(values[used, None], [name], codes, counts=[name] * (family == "poisson"))
        if family == "gaussian":
            regression.location, regression.scale = values[used].mean(), values[used].std()
        values = np.where(used, (values - regression.location) / regression.scale, 0.0)
    spread = np.zeros((frame.n_rows, matrix.shape[1]), order="F")
    spread[used] = matrix
    return regression, Analysis(method, family, spread, values, used)


def _outcome(
    frame: Frame, name: str, family: str | None, codes: MissingCodes
) -> tuple[str, Floats, list[Any]]:
    """The family, the values and, if it is binary, the levels. Two values are binary by default."""
    column = frame.column(name)
    if column.dtype.kind in "fiub":
        values = read_numeric(frame, [name], codes)[:, 0]
        count = len(np.unique(values[~np.isnan(values)]))
    else:
        count = sum(value not in ("", *codes.of(name)) for value in distinct_values(name, column)[1])
    if family == "binomial" and count > 2:
        raise DataError(f"distal outcome {quoted(name)} has {count:,} different values, so it is not binary.")
    if family == "binomial" or (family is None and count == 2):
        read = read_items(frame, [name], codes, ordinal=True)
        return "binomial", np.where(read.codes[:, 0] == MISSING, np.nan, read.codes[:, 0]), read.levels[0]
    if family is None and count > 2 and holds_categories(column):
        raise DataError(
            f"distal outcome {quoted(name)} has {count:,} categories. Give one 0/1 column for each, or pass "
            "family='gaussian' if they are numbers on a scale."
        )
    values = read_numeric(frame, [name], codes)[:, 0]
    screen(values[:, None], [name], codes, counts=[name] * (family == "poisson"))
    if family == "poisson" and (bad := (values < 0) | (values % 1 > 0)).any():
        row = int(np.argmax(bad))
        raise DataError(
            f"distal outcome {quoted(name)} is not a count: row {frame.row(row)} holds {values[row]:g}."
        )
    return family or "gaussian", values, []
