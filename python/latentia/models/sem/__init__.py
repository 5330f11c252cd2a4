"""Structural equation models in lavaan syntax."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from latentia.errors import ModelError
from latentia.models.sem import continuous, ordinal, twolevel
from latentia.models.sem.origin import check_origin
from latentia.models.sem.reading import RowReader
from latentia.models.sem.request import CLASS_OPTIONS, FAMILY_OPTIONS, Request
from latentia.options import FOR_SAMPLER, names
from latentia.results.fit import announce
from latentia.results.sem.fit import SemFit
from latentia.syntax.statements import Syntax, parse

Function = TypeVar("Function", bound=Callable[..., Any])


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
def cfa(model: str, data: Any = None, **options: Any) -> Any:
    """Fit a confirmatory factor model."""
    return announce(_call("cfa", model, data, options))


@_with_options
def sem(model: str, data: Any = None, **options: Any) -> Any:
    """Fit a structural equation model."""
    return announce(_call("sem", model, data, options))


@_with_options
def growth(model: str, data: Any = None, **options: Any) -> Any:
    """Fit a latent growth model: the factors' means are free, and the observed intercepts are 0."""
    return announce(_call("growth", model, data, options))


def _call(kind: str, model: str, data: Any, given: dict[str, Any]) -> Any:
    request = Request.of(kind, model, given, classes=True)
    result = _by_engine(request, parse(model), data, given)
    for fit in [] if FOR_SAMPLER.get() else result._members().values() or [result]:
        # A fit to moments shows any such trouble in a warning.
        if fit.warnings or not isinstance(fit, SemFit):
            check_origin(fit)
    return result


def _by_engine(request: Request, syntax: Syntax, data: Any, given: dict[str, Any]) -> Any:
    if request.n_classes is not None:
        from latentia.models.sem.classes import fit_mixture

        max_iter = given.get("max_iter", given.get("max.iter"))
        return fit_mixture(request, syntax, data, _is_general(request, syntax), max_iter)
    if stray := [name for name in CLASS_OPTIONS if getattr(request, name) is not None]:
        raise ModelError(f"{stray[0]} needs n_classes, the number of latent classes.")
    if FOR_SAMPLER.get() and data is not None and not _is_general(request, syntax):
        has_levels = any(section.level for section in syntax.sections)
        if not has_levels and RowReader(request, syntax, data).ordinal_names():
            request.estimator = "MML"
    if _is_general(request, syntax):
        from latentia.models.sem.general import fit_general

        return fit_general(request, syntax, data)
    return _fit(request, data, syntax)


def _is_general(request: Request, syntax: Syntax) -> bool:
    """Whether a call needs marginal maximum likelihood."""
    parts = {token.text for tokens in syntax.products.values() for token in tokens}
    terms = (term for section in syntax.sections for term in section.terms if parts)
    has_option = any(getattr(request, name) is not None for name in FAMILY_OPTIONS)
    has_interaction = any(term.op == "=~" and term.lhs in parts for term in terms)
    return has_option or has_interaction or str(request.estimator).upper() == "MML"


def _fit(request: Request, data: Any, syntax: Syntax | None = None) -> SemFit:
    """Choose among the engines for moments."""
    syntax = syntax or parse(request.model)
    syntax.auxiliary = names("aux", request.aux)
    if (data is None) == (request.sample_cov is None):
        raise ModelError(
            f"{request.kind}() needs either data or sample_cov{'' if data is None else ', not both'}."
        )
    if FOR_SAMPLER.get():
        _ready_for_sampler(request)
    if any(section.level for section in syntax.sections):
        return twolevel.fit_levels(request, syntax, data)
    if data is None:
        return continuous.fit_moments(request, syntax)
    reader = RowReader(request, syntax, data)
    if ordered := reader.ordinal_names():
        return ordinal.fit_rows(reader, ordered)
    return continuous.fit_rows(reader)


def _ready_for_sampler(request: Request) -> None:
    """The means are parameters like any other. Without them, the likelihood is that of the covariances."""
    if request.likelihood is not None or request.meanstructure is False:
        raise ModelError("estimator='bayes' models the means, and chooses its likelihood by the data given.")
    if request.sample_cov is None or request.sample_mean is not None:
        request.meanstructure = True
    else:
        request.likelihood = "wishart"
