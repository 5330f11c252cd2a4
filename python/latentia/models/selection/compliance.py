"""The complier average causal effect, by principal stratification."""

from typing import Any, Unpack

import numpy as np

from latentia import options
from latentia.data.equation import Equation
from latentia.data.frame import Frame
from latentia.data.outcome import Outcome
from latentia.data.pair import single_outcome
from latentia.data.predictors import Predictors
from latentia.data.snapshot import Snapshot
from latentia.data.source import FitOptions, Source
from latentia.data.trial import NONCOMPLIERS, Trial
from latentia.errors import ModelError, quoted
from latentia.models.common import refuse_others
from latentia.models.likelihood import fit_likelihood
from latentia.models.selection import read_family
from latentia.options import SURVEY
from latentia.parameters import Parameter
from latentia.results.fit import announce
from latentia.results.selection.compliance import ComplianceFit, ContrastsFit
from latentia.specs.compiled import Compiled
from latentia.syntax.formula import parse_formula, parse_regression


def cace(
    formula: str,
    data: Any,
    *,
    assigned: str,
    received: str,
    family: str = "gaussian",
    membership: str | None = None,
    exclusion: bool | options.Names = True,
    **common: Unpack[FitOptions],
) -> ComplianceFit:
    """Estimate the effect of a treatment on those who take it only when they are assigned to it.

    Parameters
    ----------
    formula : str
        The outcome and its covariates, as an R formula: ``"depress ~ baseline"``, or ``"y ~ 1"``. Rows
        without an outcome still count towards the strata.
    data : DataFrame
        One row per person, from pandas or polars.
    assigned, received : str
        The binary columns of the random assignment and of the treatment taken, or comparisons such
        as ``"arm == 'drug'"``. If `received` is missing for every control, none of them was treated.
    family : {"gaussian", "binomial"}
        The distribution of the outcome. A binary one has a logit link.
    membership : str, optional
        Covariates of the strata, as a right-hand side: ``"age + sex"``.
    exclusion : bool or str, default True
        Whether assignment leaves the outcomes of never-takers and always-takers as they are.
        "never_taker" or "always_taker" assumes it for that stratum only.
    **common
        The options for starts, standard errors and the sampling design, as in `latentia.lca`.

    Returns
    -------
    ComplianceFit
        The model, with ``cace`` on the scale of the outcome. Its ``effects()`` sets that beside the
        instrumental-variable and intention-to-treat estimates.

    Examples
    --------
    >>> pupils = datasets.holzinger_swineford().eval("taught = (sex == 2) & (x1 > 4)")
    >>> cace("x5 ~ x4", pupils, assigned="sex", received="taught").effects()["lhs"].tolist()
    ['cace', 'iv', 'itt']
    """
    refuse_others(cace, common)
    source, (response, terms) = Source.of(data, common), parse_regression(formula)
    strata = parse_formula("1" if membership is None else membership, "membership")
    trial = Trial(
        _indicator("assigned", assigned, source.frame),
        _indicator("received", received, source.frame),
        single_outcome(Outcome(response, read_family(family)), "formula"),
        Equation(response.label, Predictors.of(terms, source.frame, source.codes)),
        Equation("membership", Predictors.of(strata, source.frame, source.codes)),
        _excluded(exclusion),
    )
    _check_roles(trial)
    arrays, snapshot = trial.learn(source), Snapshot.of(data, common.get("na_values"))
    fit = fit_likelihood(
        ComplianceFit, _compile(trial), arrays, source, common, trial=trial, snapshot=snapshot
    )
    fit.contrasts = _contrasts(trial, arrays, source, common)
    return announce(fit)


def _indicator(option: str, name: object, frame: Frame) -> Outcome:
    if not isinstance(name, str):
        raise ModelError(f"{option} must be the name of one column.")
    if name in frame or "==" not in name:
        frame.require([name])
        name = f"`{name}`"
    return single_outcome(Outcome(parse_regression(f"{name} ~ 1", what=option)[0], "binomial"), option)


def _excluded(exclusion: object) -> list[str]:
    if isinstance(exclusion, str | list | tuple):
        return [options.choice("exclusion", name, NONCOMPLIERS) for name in options.several(exclusion)]
    return list(NONCOMPLIERS) if options.flag("exclusion", exclusion) else []


def _check_roles(trial: Trial) -> None:
    roles = [trial.assigned.columns[0], trial.received.columns[0]]
    roles += trial.outcome.columns if len(trial.outcome.columns) == 1 else []
    for position, name in enumerate(roles):
        if name in roles[:position] or name in trial.covariates:
            raise ModelError(
                f"{quoted(name)} has two roles. The assignment, the treatment received and the outcome are "
                "three columns, and none of them is a covariate: the model adds the treatment itself."
            )
    for formula in (trial.equation.predictors.formula, trial.membership.predictors.formula):
        if formula.offsets or not formula.intercept:
            raise ModelError(f"in cace(), {formula.source.what} needs its intercept, and takes no offset().")


def _model(trial: Trial, contrasts: bool) -> Compiled:
    scales = {"centre": trial.equation.centre, "scale": trial.equation.scale}
    is_binary = trial.outcome.family == "binomial"
    return Compiled(
        "compliance", scales | {"binary": is_binary, "shifts": trial.shifts, "contrasts": contrasts}
    )


def _compile(trial: Trial) -> Compiled:
    compiled, name, scale = _model(trial, False), trial.equation.lhs, trial.equation.scale
    compiled.add_linear(*trial.equation.coefficients())
    direct = f":{trial.assigned.columns[0]}"
    terms = [
        trial.received.columns[0],
        *(NONCOMPLIERS[own] + direct * is_direct for own, is_direct in trial.shifts),
    ]
    compiled.add_linear([Parameter(name, "~", term) for term in terms], np.full(len(terms), scale))
    for stratum in trial.strata:
        compiled.add_linear(*trial.membership.coefficients(stratum))
    if trial.outcome.family == "gaussian":
        compiled.add_positive(Parameter(name, "~~", name), scale**2, 2.0)
    parts = [
        f"{stratum}.{part}"
        for stratum in ["complier", *trial.strata]
        for part in ("share", "control", "assigned")
    ]
    compiled.parameters += [Parameter(part, ":=") for part in ["cace", *parts]]
    return compiled


def _contrasts(trial: Trial, arrays: dict[str, Any], source: Source, common: FitOptions) -> ContrastsFit:
    """Least squares of the outcome and of the treatment on the assignment, with robust errors."""
    compiled, columns = _model(trial, True), np.column_stack([arrays["outcome"], arrays["effect"]])
    size = 2 * columns.shape[1]
    compiled.add_linear([Parameter("slope", "~", str(j), auxiliary=True) for j in range(size)], np.ones(size))
    compiled.parameters += [Parameter(name, ":=") for name in ("iv", "itt", "uptake")]
    is_resampled = str(common.get("se")).lower() == "bootstrap"
    kept = [*SURVEY, "n_jobs", "progress", "seed", *["bootstrap"] * is_resampled]
    own: Any = {name: value for name, value in common.items() if name in kept}
    own["se"] = (
        common["se"]
        if is_resampled or (str(common.get("se")).lower() == "none" and common.get("se"))
        else "robust"
    )
    tables = {"observed": arrays["observed"], "outcome": columns, "effect": columns}
    return fit_likelihood(ContrastsFit, compiled, tables, source, own)
