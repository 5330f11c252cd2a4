"""Mixtures of structural equation models: `cfa`, `sem` and `growth` with `n_classes`."""

from dataclasses import replace
from functools import partial
from typing import Any

from latentia import options
from latentia.errors import ModelError
from latentia.models.classes import CommonOptions
from latentia.models.enumeration import fit_or_compare
from latentia.models.sem.classes.continuous import read_continuous
from latentia.models.sem.classes.table import check_syntax
from latentia.models.sem.reading import RowReader
from latentia.models.sem.request import Request
from latentia.results.comparison import Comparison
from latentia.results.mixture import MixtureFit
from latentia.syntax.statements import Syntax

_PASSED = ["membership", "group", "group_label", "n_starts", "seed", "na_values", "n_jobs", "progress"]
_PASSED += ["executor", "information", "se", "bootstrap"]
_REFUSED = {
    "sample_cov": "classes are found in the rows of data",
    "sample_mean": "classes are found in the rows of data",
    "sample_nobs": "classes are found in the rows of data",
    "aux": "auxiliary variables would help to define the classes",
    "test": "a mixture has no χ² test. Make n_classes a list to test the number of classes",
    "rotation": "the factors of a mixture are confirmatory",
    "group_partial": "groups share all their parameters or none",
}


def fit_mixture(
    request: Request, syntax: Syntax, data: Any, is_general: bool, max_iter: int | None
) -> MixtureFit | Comparison[MixtureFit]:
    """`is_general` is whether the call asks for marginal ML, as ordinal variables do too.

    `max_iter` is None unless the user gave it, since class models have their own default.
    """
    common = _common_options(request)
    if max_iter is not None:
        common["max_iter"] = max_iter
    if data is None:
        raise ModelError(f"{request.kind}() needs data.")
    request = replace(request, group_equal=None)
    check_syntax(syntax)
    if not (
        is_general or RowReader(replace(request, group=None, group_label=None), syntax, data).ordinal_names()
    ):
        return fit_or_compare(data, request.n_classes, partial(read_continuous, request, syntax), common)
    from latentia.models.sem.classes.general import read_general

    options.choice("with n_classes, parameterization", request.parameterization or "theta", ["theta"])
    return fit_or_compare(data, request.n_classes, partial(read_general, request, syntax), common)


def _common_options(request: Request) -> CommonOptions:
    for name, reason in _REFUSED.items():
        if getattr(request, name) is not None:
            raise ModelError(f"{name} cannot go with n_classes: {reason}.")
    options.choice("with n_classes, likelihood", request.likelihood or "normal", ["normal"])
    given = {name: getattr(request, name) for name in _PASSED} | request.design_columns()
    common: Any = {name: value for name, value in given.items() if value is not None}
    estimator = options.choice(
        "with n_classes, estimator", request.estimator or "ML", ["ML", "MML", "MLR", "MLF"]
    )
    if estimator == "MLR":
        common.setdefault("se", "robust")
    elif estimator == "MLF":
        common.setdefault("information", "first_order")
    equal = [word for word in options.several(request.group_equal) if word != ""]
    if equal and request.group is None:
        raise ModelError("group_equal is for observed groups. For classes, use class_equal.")
    if equal not in ([], ["all"]):
        raise ModelError(
            "with n_classes, groups share all their parameters (group_equal='all') or none (the default)."
        )
    if request.group is not None:
        common["measurement"] = "equal" if equal else "free"
    result: CommonOptions = common
    return result
