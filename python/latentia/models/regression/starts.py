"""How many starts a regression gets, with or without random effects."""

from collections.abc import Callable
from typing import TypeVar

from latentia.data.source import FitOptions, Source
from latentia.results.regression.fit import RegressionFit
from latentia.specs.regression.request import Request

_Fit = TypeVar("_Fit", bound=RegressionFit)

#: Zero inflation often has several maxima in a sample of up to so many rows, which gets so many starts.
FEW_ROWS, WIDE_STARTS = 2000, 12


def with_enough_starts(
    fit_with: Callable[[FitOptions], _Fit], request: Request, source: Source, common: FitOptions
) -> _Fit:
    if request.zeros != "inflated" or common.get("n_starts") is not None or source.rows.n_used > FEW_ROWS:
        return fit_with(common)
    wide = fit_with(common | {"n_starts": WIDE_STARTS})
    return _prefer_finite(wide, fit_with(common)) if wide.diverging.any() else wide


def _prefer_finite(separated: _Fit, usual: _Fit) -> _Fit:
    """A zero part that cuts off a few rows is degenerate, like a class collapsed on a few points."""
    if usual.diverging.any() or not usual.converged:
        return separated
    gain = (separated.loglik or 0.0) - (usual.loglik or 0.0)
    if gain > 1e-3:
        usual.warnings.append(
            f"this is a local maximum: the log-likelihood is {gain:.3g} higher where "
            f"{separated._named(separated.diverging)} go to infinity, so the zero part is weakly determined. "
            f"Simplify it, or see that solution with n_starts={WIDE_STARTS}."
        )
    return usual
