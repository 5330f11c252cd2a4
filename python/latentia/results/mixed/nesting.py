"""When the likelihood ratio of two fits is a test, and whether the smaller lies on a boundary."""

from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia.results.fit import Fit
from latentia.results.likelihood import LikelihoodFit
from latentia.results.regression.fit import RegressionFit

if TYPE_CHECKING:
    from latentia.results.mixed.fit import MixedFit


def restriction(fit: "MixedFit") -> Any:
    """What a restricted likelihood depends on: the columns of the mean, and their volume."""
    if not fit.reml:
        return None
    part = fit.reading.parts["mean"]
    names = sorted(":".join(sorted(name.split(":"))) for name in part.names)
    offsets = sorted(part.predictors.formula.variables[j].label for j in part.predictors.formula.offsets)
    return names, offsets, f"{np.log(part.basis.triangle.diagonal()).sum() + 1:.6f}"


def not_nested(fit: "MixedFit", restricted: LikelihoodFit, by_names: Callable[[LikelihoodFit], str]) -> str:
    if not isinstance(restricted, RegressionFit):
        return by_names(restricted)
    if isinstance(restricted, type(fit)):
        forms = {(own.residual.subject, own.residual.time) for own in (fit, restricted) if own.residual}
        if len(forms) > 1:
            return "their residuals differ in subject or time"
        if {_is_laplace(own) for own in (fit, restricted) if not own.is_exact} == {True, False}:
            return "the error of Laplace's approximation is in only one of them. Fit both with n_quad=1"
    if fit._is_unstructured:
        held, label = _within_unstructured(fit, restricted), fit.reading.label
        restricted = copy(restricted)
        restricted.parameters = [
            row for row in restricted.parameters if row.lhs not in held and row.name != f"{label}~~{label}"
        ]
    return by_names(restricted)


def _is_laplace(fit: "MixedFit") -> bool:
    return bool(fit.facts["quadrature"][0, 0] == 1)


def _within_unstructured(fit: "MixedFit", other: RegressionFit) -> set[str]:
    """The left-hand sides of the parameters of `other` that shape a covariance of the visits alone."""
    assert fit.residual is not None
    held, time = {f"{fit.reading.label}.ar1"}, {fit.residual.time}
    if (part := other.reading.parts.get("dispersion")) and set(part.predictors.columns) <= time:
        held.add(part.lhs)
    if isinstance(other, type(fit)):
        for name, (bar, _) in zip(other.effects.names, other.effects.slots, strict=True):
            is_subject = other.effects.factors[bar.factor].columns == [fit.residual.subject]
            if is_subject and bar.part == "mean" and set(bar.equation.predictors.columns) <= time:
                held.add(name)
    return held


def boundaries(fit: "MixedFit", restricted: Fit) -> int:
    """The number of variances that the smaller fit holds at 0, with a correlation that cannot be negative."""
    known = {row.lhs for row in restricted.parameters}
    is_bounded = (
        fit.residual is not None and not fit.residual.is_signed and f"{fit.reading.label}.ar1" not in known
    )
    return sum(name not in known for name in fit.effects.names) + is_bounded
