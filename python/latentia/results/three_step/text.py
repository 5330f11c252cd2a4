"""The warnings and summary of a three-step analysis."""

from typing import TYPE_CHECKING, Any

import numpy as np

from latentia.errors import listing, quoted
from latentia.results.document import Notes, Summary, Table, estimate_cells, number
from latentia.results.intervals import Draws
from latentia.results.three_step.table import Regression

if TYPE_CHECKING:
    import pandas as pd

    from latentia.results.three_step.fit import ThreeStepFit

#: Below this entropy the corrections are known to leave bias, unless the sample is very large.
LOW_ENTROPY = 0.5

_METHODS = {"ml": "ML correction", "bch": "BCH", "two_step": "two-step"}
_TEST = ["z-value", "P(>|z|)"]


def warnings(fit: "ThreeStepFit") -> list[str]:
    found = fit.design.warnings()
    if fit.entropy < LOW_ENTROPY:
        found.append(
            f"the classes are poorly separated (entropy {fit.entropy:.2f}), so stepwise estimates can be "
            "biased towards no effect and their intervals too short."
        )
    for regression in fit.regressions:
        rows, _, jacobian = regression.table(fit.reference)
        if not regression.converged:
            found.append(
                f"the regression of {quoted(regression.outcome or 'class')} has no solution. "
                f"{_advice(regression)}"
            )
        elif (diverges := regression.diverges(jacobian)).any():
            names = [rows[j].name for j in np.flatnonzero(diverges)]
            found.append(
                f"{listing(names)} would grow without limit or cannot be told apart, as when a class or a "
                "level has no events. Their sizes mean nothing, and they have no standard errors or tests."
            )
        found += _about_draws(regression)
    return found


def _about_draws(regression: Regression) -> list[str]:
    if regression.draws is None or not regression.converged:
        return []
    found = Draws.of(regression.draws).warnings()
    if regression.n_diverged:
        found.append(
            f"a coefficient grew without limit in {regression.n_diverged:,} bootstrap draws, as when a class "
            "or a level has no events. They are kept, and inflate the standard errors and weaken Wald tests."
        )
    return [f"in the regression of {quoted(regression.outcome or 'class')}, {message}" for message in found]


def _advice(regression: Regression) -> str:
    if regression.method == "bch":
        return "BCH's negative weights can put a probability or rate below 0. Use method='ml' or 'two_step'."
    if regression.family == "gaussian":
        return "A class's variance may have fallen to 0. Use method='bch'."
    return "Merge rare levels, or drop a covariate."


def methods(fit: "ThreeStepFit") -> list[str]:
    found = [
        f"The {len(fit.class_names)} classes of a fitted model were related to other variables in later "
        "steps."
    ]
    ways = {
        "ml": "the maximum likelihood correction",
        "bch": "the BCH correction",
        "two_step": "the two-step method",
    }
    for own in fit.regressions:
        terms = listing(own.terms)
        if own.outcome is None:
            model = f"Class membership was regressed on {terms}"
        else:
            model = f"The {own.family} outcome {own.outcome!r} was compared between classes"
            model += f", adjusted for {terms}," * bool(own.terms)
        left_out = "; ".join(f"{count:,} left out for {reason}" for reason, count in own.dropped.items())
        found.append(f"{model} by {ways[own.method]} (n = {own.n_obs:,}{f'; {left_out}' * bool(left_out)}).")
    return [*found, _errors(fit)]


def _errors(fit: "ThreeStepFit") -> str:
    if fit.draws is None:
        return "Standard errors are sandwich estimates that account for the first step."
    return (
        f"Standard errors, percentile intervals and tests come from {fit.draws.values.shape[1]:,} bootstrap "
        "draws of all steps."
    )


def summary(fit: "ThreeStepFit") -> Summary:
    facts = [
        ["Number of classes", str(len(fit.class_names))],
        ["Entropy of the first step", number(fit.entropy)],
    ]
    result = fit._opening("three-step analysis", "", facts)
    result.title = result.title.rstrip()
    estimates = fit.estimates()
    notes = [_errors(fit)]
    for regression in fit.regressions:
        count = len(regression.table(fit.reference)[0])
        own, estimates = estimates.iloc[:count], estimates.iloc[count:]
        result.sections += (
            _outcome(fit, regression, own) if regression.outcome else [_membership(fit, regression, own)]
        )
        notes += _notes(regression)
    result.sections += [_tests(fit.wald_tests(), "Wald tests of no difference between the classes")]
    if len(fit.class_names) > 2:
        result.sections += [
            _tests(fit.wald_tests(pairwise=True), "Pairwise Wald tests (not adjusted for their number)")
        ]
    result.sections += [Notes("Notes", list(dict.fromkeys(notes)))]
    return result


def _about(regression: Regression) -> str:
    return f"({_METHODS[regression.method]}, {regression.n_obs:,} observations)"


def _coefficient(row: Any) -> list[str]:
    return [row.rhs or "(Intercept)", *estimate_cells(row.est, row.se), number(row.z), number(row.pvalue)]


def _membership(fit: "ThreeStepFit", regression: Regression, estimates: "pd.DataFrame") -> Table:
    rows = []
    for row in estimates.to_records():
        if row.op == "~1":
            rows.append([f"Class {row.latent_class} against class {fit.reference}"])
        with np.errstate(over="ignore"):
            ratios = np.exp([row.est, row.ci_lower, row.ci_upper] if row.rhs and row.se > 0 else [])
        rows.append(_coefficient(row) + [number(ratio) for ratio in ratios])
    header = ["", "Log odds", "Std.Err", *_TEST, "Odds ratio", "2.5%", "97.5%"]
    return Table(f"Class membership {_about(regression)}", rows, header)


def _outcome(fit: "ThreeStepFit", regression: Regression, estimates: "pd.DataFrame") -> list[Table]:
    name, means = regression.outcome, fit.means()
    what = f"Probability of {name} = {regression.levels[1]}" if regression.levels else f"Mean of {name}"
    rows = [
        [
            f"Class {row.latent_class}",
            *estimate_cells(row.est, row.se),
            *(estimate_cells(end, row.se)[0] for end in (row.ci_lower, row.ci_upper)),
        ]
        for row in means[means["outcome"] == name].to_records()
    ]
    scale = {"binomial": "Log odds", "poisson": "Log rate"}.get(str(regression.family), "Estimate")
    slopes = [_coefficient(row) for row in estimates[estimates["op"] == "~"].to_records()]
    return [
        Table(
            f"{what}{', adjusted' if slopes else ''} {_about(regression)}",
            rows,
            ["", "Estimate", "Std.Err", "2.5%", "97.5%"],
        ),
        Table(f"Slopes of {name}, the same in every class", slopes, ["", scale, "Std.Err", *_TEST]),
    ]


def _tests(tests: "pd.DataFrame", title: str) -> Table:
    is_pairwise = "against" in tests
    rows = [
        [
            f"{row.lhs} ~ {row.rhs}",
            *([f"{row.latent_class} against {row.against}"] if is_pairwise else []),
            *(number(row.chisq), str(row.df), number(row.pvalue)),
        ]
        for row in tests.to_records()
    ]
    return Table(
        title, rows, ["", *["Classes"] * is_pairwise, "Chi-square", "df", "P-value"], 1 + is_pairwise
    )


def _notes(regression: Regression) -> list[str]:
    notes = [
        f"The regression of {regression.outcome or 'class'} leaves out {count:,} with {reason}."
        for reason, count in regression.dropped.items()
    ]
    if notes:
        notes.append("Observations left out here still define the classes.")
    if (predictors := regression.predictors) is not None:
        notes += predictors.notes()
        if regression.outcome:
            notes.append("Adjusted values are those at the mean of the covariates.")
    return notes
