"""Structural equation models in lavaan syntax."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from latentia.models.sem import continuous
from latentia.models.sem.request import Request
from latentia.results.fit import announce
from latentia.results.sem.fit import SemFit
from latentia.syntax.statements import parse

Function = TypeVar("Function", bound=Callable[..., SemFit])


def _with_options(function: Function) -> Function:
    """Show the options of `Request` as the function's own, in its signature and its help."""
    signature = inspect.signature(function)
    keywords = [
        option
        for option in inspect.signature(Request).parameters.values()
        if option.kind == option.KEYWORD_ONLY
    ]
    function.__signature__ = signature.replace(
        parameters=[*list(signature.parameters.values())[:2], *keywords]
    )  # type: ignore[attr-defined]
    function.__doc__ = f"{function.__doc__}\n{(Request.__doc__ or '').partition(chr(10))[2]}"
    return function


@_with_options
def cfa(model: str, data: Any = None, **options: Any) -> SemFit:
    """Fit a confirmatory factor model."""
    return announce(_fit(Request.of("cfa", model, options), data))


@_with_options
def sem(model: str, data: Any = None, **options: Any) -> SemFit:
    """Fit a structural equation model."""
    return announce(_fit(Request.of("sem", model, options), data))


@_with_options
def growth(model: str, data: Any = None, **options: Any) -> SemFit:
    """Fit a latent growth model: the factors' means are free, and the observed intercepts are 0."""
    return announce(_fit(Request.of("growth", model, options), data))


def _fit(request: Request, data: Any) -> SemFit:
    return continuous.fit(request, parse(request.model), data)
