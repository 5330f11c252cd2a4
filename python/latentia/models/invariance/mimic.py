"""Screening for item bias with covariates: multiple indicators, multiple causes (Muthén, 1989)."""

from typing import Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.predictors import Predictors
from latentia.data.rows import Rows
from latentia.errors import ModelError, listing, quoted
from latentia.models.invariance.fitter import Fitter
from latentia.models.invariance.scale import Scale
from latentia.models.invariance.steps import Steps
from latentia.options import Names
from latentia.results.fit import announce
from latentia.results.invariance.mimic import Mimic, Pair, tests_of
from latentia.results.invariance.multiplicity import METHODS, adjusted
from latentia.results.sem.hypotheses import MAX_RESTRICTIONS
from latentia.syntax.formula import parse_formula
from latentia.syntax.statements import parse
from latentia.syntax.tokens import written


def mimic(
    model: str, data: Any, *, covariates: Names, adjust: str = "holm", alpha: float = 0.05, **cfa_options: Any
) -> Mimic:
    """Find the items that depend on a covariate beyond what their factors explain.

    The factors are regressed on the covariates. The direct effect with the largest score test is
    added while its adjusted p-value is below `alpha`, so that one biased item does not make the
    others look biased.

    Parameters
    ----------
    model : str
        Loadings and covariances in lavaan syntax.
    data : DataFrame
    covariates : str or list of str
        Columns, or a formula such as ``"age + sex"``. A categorical one is tested as a whole.
    adjust : {"holm", "fdr", "bonferroni", "none"}, default "holm"
        The adjustment for testing every pair of an item and a covariate.
    alpha : float, default 0.05
    **cfa_options
        Those of `cfa`, such as `ordered`, `estimator` and `sampling_weights`.

    Returns
    -------
    Mimic
    """
    adjust = options.choice("adjust", adjust, METHODS, {"bh": "fdr"})
    alpha = options.proportion("alpha", alpha)
    frame, syntax = Frame(data), parse(model)
    scale, fitter = Scale.of(syntax, "mimic"), Fitter.of("mimic", data, cfa_options)
    if fitter.request.group is not None:
        raise ModelError("mimic() fits one group. Name the column in covariates, or use invariance().")
    fitter.settle(syntax)
    terms = _add_covariates(fitter, frame, covariates, scale)
    if products := [term for term in terms if ":" in term and term not in frame]:
        raise ModelError(
            f"mimic() tests each covariate on its own, so the test of {listing(products)} would depend on "
            "the origins of its factors. Combine the groups into one categorical column."
        )
    columns = [name for names in terms.values() for name in names]
    if (count := len(scale.items) * len(columns)) > MAX_RESTRICTIONS:
        raise ModelError(f"there are {count:,} direct effects to test; the limit is {MAX_RESTRICTIONS:,}.")
    lines = [Steps(scale, 1, {}).syntax([]), *(_regression(factor, columns) for factor in scale.factors)]
    pairs = [Pair(item, term, tuple(names)) for term, names in terms.items() for item in scale.items]
    added: list[Pair] = []
    while True:
        fit = fitter.fit("\n".join(lines + [_regression(pair.item, list(pair.columns)) for pair in added]))
        tests = tests_of(fit, pairs, added)
        pvalues = dict(zip(tests, adjusted([test["pvalue"] for test in tests.values()], adjust), strict=True))
        suspects = [pair for pair in tests if pair not in added and pvalues[pair] < alpha]
        worst = min(suspects, key=lambda pair: (tests[pair]["pvalue"], -tests[pair]["chisq"]), default=None)
        if worst is None or not _has_anchors(scale, [*added, worst]):
            break
        added.append(worst)
    warnings = list(fit.warnings)
    if worst:
        warnings.append(
            f"the items' bias by {quoted(worst.term)} cannot be located: freeing {quoted(worst.item)} would "
            "leave a factor fewer than two unbiased items."
        )
    if untested := [f"{pair.item}~{pair.term}" for pair in pairs if pair not in tests]:
        warnings.append(f"{listing(untested)} would not be identified, and is not tested.")
    return announce(Mimic(fit, tests, pvalues, added, adjust, alpha, warnings))


def _regression(outcome: str, columns: list[str]) -> str:
    return f"{written(outcome)} ~ {' + '.join(map(written, columns))}"


def _has_anchors(scale: Scale, added: list[Pair]) -> bool:
    biased = {pair.item for pair in added if pair.term == added[-1].term}
    return all(len(set(items) - biased) >= 2 for items in scale.factors.values())


def _add_covariates(fitter: Fitter, frame: Frame, covariates: Names, scale: Scale) -> dict[str, list[str]]:
    """Give the fitter data with the covariates as numbers. Returns the columns of each term."""
    parts = options.names("covariates", covariates)
    text = " + ".join(written(part) if part in frame else part for part in parts)
    codes, rows = MissingCodes(fitter.request.na_values, frame), Rows(frame.index)
    predictors = Predictors.of(parse_formula(text or "1", "covariates"), frame, codes)
    rows.drop(missing := predictors.missing(frame, codes), "a missing covariate")
    predictors.learn(frame, rows, codes)
    if not predictors.names:
        raise ModelError("covariates must name at least one column.")
    names = [name.replace("`", "") for name in predictors.names]
    if both := [name for name in {*predictors.columns, *names} if name in scale.variables]:
        raise ModelError(f"{listing(sorted(both))} is in the model, so it cannot be a covariate too.")
    values = np.full((frame.n_rows, len(names)), np.nan)
    values[~missing] = predictors.matrix(frame, rows, codes)
    request = fitter.request
    used = [*scale.items, *request.design_columns().values(), *options.several(request.aux)]
    used += [
        *options.several(request.ordered),
        *(request.na_values if isinstance(request.na_values, dict) else ()),
    ]
    frame.require(present := [name for name in used if isinstance(name, str) and name in frame])
    kept = {name: frame.column(name).array for name in present}
    fitter.data = pd.DataFrame(kept | dict(zip(names, values.T, strict=True)), index=frame.index)
    terms: dict[str, list[str]] = {}
    for term, name in zip(predictors.term_names, names, strict=True):
        terms.setdefault(term.replace("`", ""), []).append(name)
    return terms
