"""Structural equation models in lavaan syntax."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from latentia.errors import ModelError
from latentia.models.sem import continuous, ordinal, twolevel
from latentia.models.sem.reading import RowReader
from latentia.models.sem.request import Request
from latentia.options import names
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
    arguments = list(signature.parameters.values())[:2]
    vars(function)["__signature__"] = signature.replace(parameters=arguments + keywords)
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
    """Choose the engine."""
    syntax = parse(request.model)
    syntax.auxiliary = names("aux", request.aux)
    if (data is None) == (request.sample_cov is None):
        raise ModelError(
            f"{request.kind}() needs either data or sample_cov{'' if data is None else ', not both'}."
        )
    if any(section.level for section in syntax.sections):
        return twolevel.fit_levels(request, syntax, data)
    if data is None:
        return continuous.fit_moments(request, syntax)
    reader = RowReader(request, syntax, data)
    if ordered := reader.ordinal_names():
        return ordinal.fit_rows(reader, ordered)
    return continuous.fit_rows(reader)
