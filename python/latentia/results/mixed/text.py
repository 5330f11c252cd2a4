"""Words and tables for the summary of a mixed model."""

from typing import TYPE_CHECKING

import numpy as np

from latentia.errors import listing
from latentia.results.document import Table, estimate_cells, number
from latentia.results.regression import text as fixed

if TYPE_CHECKING:
    from latentia.results.mixed.fit import MixedFit

VARIANCES = "Variances and covariances"
#: A greater change in the log-likelihood with the last nodes gets a warning.
_UNSETTLED = 0.01
#: A log SD whose standard error is greater is on its way to minus infinity.
_VANISHING = 10.0


def title(fit: "MixedFit") -> str:
    kind = fixed.title(fit.reading).removesuffix("regression")
    if any(bar.part == "dispersion" for bar in fit.effects.bars):
        return f"{kind.removeprefix('linear ')}mixed location-scale model"
    return f"{kind}{'mixed' if fit.effects.bars else 'repeated-measures'} model"


def method(fit: "MixedFit") -> str:
    if fit.is_exact:
        return "restricted maximum likelihood (REML)" if fit.reml else "maximum likelihood"
    nodes = int(fit.facts["quadrature"][0, 0])
    return "maximum likelihood, " + (
        f"{nodes}-point adaptive quadrature" if nodes > 1 else "Laplace approximation"
    )


def facts(fit: "MixedFit") -> list[list[str]]:
    lines = [["Estimation", method(fit)], *[["Degrees of freedom", "Satterthwaite"]] * fit._has_t]
    lines += [[f"Levels of {factor.label}", str(factor.size)] for factor in fit.effects.factors]
    if fit.residual is not None:
        lines.append(["Residual covariance", f"{fit.residual.kind} within {fit.residual.subject}"])
        lines += [] if fit.effects.bars else [[f"Levels of {fit.residual.subject}", str(fit.n_units)]]
    return lines


def variances(fit: "MixedFit") -> Table:
    """Without tests, since a variance of 0 is on the boundary."""
    lines = [
        [" ~~ ".join(dict.fromkeys([lhs, rhs])), *estimate_cells(est, se), number(scaled)]
        for lhs, rhs, est, se, scaled in fit.variance_components().itertuples(index=False)
    ]
    return Table(VARIANCES, lines, ["", "Estimate", "Std.Err", "SD or corr."])


def notes(fit: "MixedFit") -> list[str]:
    label, lines = (
        fit.reading.label,
        [note for own in fit.effects.equations for note in own.predictors.notes()],
    )
    if fit.effects.between is not None:
        lines.append(
            f"{label}.between is the log SD of {fit.effects.names[0]}. The variances of the mean's effects "
            "are those at the means of its terms."
        )
    if (form := fit.residual) is not None:
        lines += [f"The visits are the rows of each {form.subject}, in order."] * (form.time is None)
        apart = "one visit" if form.visits else f"{form.step:g} in {form.time}"
        lines += [f"{label}.ar1 is the correlation of residuals that are {apart} apart."] * (
            form.kind == "ar1"
        )
    return lines


def methods(fit: "MixedFit") -> list[str]:
    request = fit.reading.request
    sentences = [
        f"We fitted a {title(fit)} of {fit.reading.label}, with the {request.link} link, by {method(fit)}."
    ]
    for j, factor in enumerate(fit.effects.factors):
        terms = ", ".join(term for bar, term in fit.effects.slots if bar.factor == j)
        sentences.append(f"The {factor.size} levels of {factor.label} had normal random effects for {terms}.")
    if fit.residual is not None:
        kind = "an unstructured" if fit._is_unstructured else "a first-order autoregressive"
        sentences.append(f"The residuals of each {fit.residual.subject} had {kind} covariance.")
    return sentences + ["Tests of the coefficients used Satterthwaite's degrees of freedom."] * fit._has_t


def problems(fit: "MixedFit") -> list[str]:
    root, names, found = fit.effects.root(fit.core_params), fit.effects.names, []
    for block in (block for block in fit.effects.blocks if not np.diag(root)[block].all()):
        own = [names[slot] for slot in block]
        if not root[block].any():
            found.append(f"the variance of {listing(own)} is 0")
        elif len(block) == 2:
            found.append(f"{listing(own)} are perfectly correlated")
        else:
            found.append(
                f"the covariance of {listing(own)} has rank {np.count_nonzero(np.diag(root)[block])}"
            )
    lines = [
        f"singular fit: {'; '.join(found)}. The estimates are valid, but the data do not support so many "
        "random effects. Leave some out, or use || to drop their correlations."
    ] * bool(found)
    if fit.reading.is_linear and not fit._is_unstructured and fit.bread is not None:
        log_sd = fit._n_fixed() - 1
        if fit.bread[log_sd, log_sd] > _VANISHING**2:
            lines.append(
                "singular fit: the residual variance is close to 0, and its standard error means little."
            )
    if not fit.is_exact and (error := fit.facts["quadrature"][1, 0]) > _UNSETTLED:
        lines.append(
            f"the quadrature has not settled: the last nodes changed the log-likelihood by {error:.2g}. "
            "Check the estimates with a larger n_quad."
        )
    return lines
