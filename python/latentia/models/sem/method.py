"""From the options to one sound method: estimator, standard errors, test and missing data."""

from latentia import options
from latentia.errors import ModelError
from latentia.models.sem.request import Request
from latentia.results.sem.recipe import Method
from latentia.workers import check_executor

#: The fit function, standard errors and test that each name stands for.
_ESTIMATORS = {
    "ML": ("ml", "standard", "standard"),
    "MLR": ("ml", "robust_huber_white", "yuan_bentler_mplus"),
    "MLM": ("ml", "robust_sem", "satorra_bentler"),
    "MLMV": ("ml", "robust_sem", "scaled_shifted"),
    "MLF": ("ml", "standard", "standard"),
    "GLS": ("gls", "standard", "standard"),
    "ULS": ("uls", "robust_sem_nt", "browne_residual_nt"),
    "ULSM": ("uls", "robust_sem", "satorra_bentler"),
    "ULSMV": ("uls", "robust_sem", "scaled_shifted"),
    "WLS": ("wls", "standard", "standard"),
}
_ERRORS = ["standard", "robust", "robust_sem", "robust_sem_nt", "robust_huber_white", "bootstrap", "none"]
_TESTS = [
    "standard",
    "browne_residual_nt",
    "satorra_bentler",
    "scaled_shifted",
    "yuan_bentler_mplus",
    "bollen_stine",
]
_FROM_MOMENTS = ("robust_sem", "satorra_bentler", "scaled_shifted")
_FROM_SCORES = ("robust_huber_white", "yuan_bentler_mplus", "first_order")
_ERROR_ALIASES = {
    "boot": "bootstrap",
    "robust_cluster": "robust_huber_white",
    "robust_cluster_sem": "robust_sem",
}
_MISSING_ALIASES = {"ml": "fiml", "direct": "fiml"}
MAX_DRAWS = 1_000_000


def _estimator_name(request: Request) -> str:
    return options.choice("estimator", request.estimator or "ML", list(_ESTIMATORS), {"adf": "WLS"})


def is_conditional(request: Request) -> bool:
    """Whether the covariates are fixed, which in lavaan they are not under least squares or with `aux`."""
    return request.is_conditional(
        usually=_estimator_name(request).startswith("ML") and not options.several(request.aux)
    )


def choose_method(request: Request, *, has_gaps: bool) -> Method:
    """The method for continuous variables at one level."""
    name = _estimator_name(request)
    estimator, se, test = _ESTIMATORS[name]
    if options.choice("likelihood", request.likelihood or "normal", ["normal", "wishart"]) == "wishart":
        if estimator != "ml":
            raise ModelError(
                f"likelihood='wishart' belongs to maximum likelihood, not to estimator={name!r}."
            )
        estimator = "wishart"
    survey = [
        option
        for option, column in request.design_columns().items()
        if column is not None and option != "frequency"
    ]
    if survey and name in ("ML", "GLS", "ULS"):
        se, test = _ESTIMATORS["MLR" if estimator == "ml" else "MLM"][1:]
    if request.test is not None:
        test = options.choice(
            "test", request.test, _TESTS, {"bootstrap": "bollen_stine", "boot": "bollen_stine"}
        )
    if request.se is not None:
        se = options.choice("se", request.se, _ERRORS, _ERROR_ALIASES)
    if request.missing is not None:
        missing = options.choice(
            "missing", request.missing, ["fiml", "listwise", "pairwise"], _MISSING_ALIASES
        )
    elif options.several(request.aux):
        missing = "fiml"
    else:
        missing = (
            "fiml"
            if has_gaps and estimator == "ml" and se not in _FROM_MOMENTS and test not in _FROM_MOMENTS
            else "listwise"
        )
    if se == "robust":
        se = "robust_huber_white" if missing == "fiml" or test == "yuan_bentler_mplus" else "robust_sem"
    information = "observed" if missing == "fiml" or se == "robust_huber_white" else "expected"
    if name == "MLF":
        information = "first_order"
    if request.information is not None:
        information = options.choice(
            "information", request.information, ["expected", "observed", "first_order"]
        )
    method = Method(name, estimator, se, test, information, missing, *resampling(request, se, test))
    _check(method, request, survey)
    return method


def resampling(request: Request, se: str, test: str) -> tuple[int, int, int, int | None]:
    """The number of draws, the seed, the limit on iterations and the number of starts."""
    wanted = se == "bootstrap" or test == "bollen_stine"
    if request.bootstrap is not None and not wanted:
        raise ModelError(
            "bootstrap gives the number of draws. Ask for them with se='bootstrap' or test='bollen_stine'."
        )
    check_executor(
        request.executor, wanted, "this fit has no bootstrap. Ask for se='bootstrap', or leave it out."
    )
    draws = options.whole("bootstrap", 1000 if request.bootstrap is None else request.bootstrap, 2, MAX_DRAWS)
    return (
        draws if wanted else 0,
        options.seed(request.seed),
        options.whole("max_iter", request.max_iter, 0, 10**7),
        None if request.n_starts is None else options.whole("n_starts", request.n_starts, 1, 10_000),
    )


def _check(method: Method, request: Request, survey: list[str]) -> None:
    chosen = {"se": method.se, "test": method.test, "information": method.information}

    def refuse(values: tuple[str, ...], reason: str) -> None:
        for option, value in chosen.items():
            if value in values:
                culprit = f"{option}={value!r}" if getattr(request, option) else f"estimator={method.name!r}"
                raise ModelError(f"{culprit} {reason}")

    if options.several(request.aux) and (method.missing, method.estimator) != ("fiml", "ml"):
        raise ModelError(
            "aux works through full-information ML. Use estimator='ML' or 'MLR', with missing='fiml'."
        )
    if request.sample_cov is not None:
        if survey:
            raise ModelError(f"{survey[0]} needs the rows of data, not sample_cov.")
        if method.estimator == "wls":
            raise ModelError("estimator='WLS' needs the rows of data, not sample_cov.")
        refuse(
            (*_FROM_MOMENTS, *_FROM_SCORES, "bootstrap", "bollen_stine"),
            "needs the rows of data, not sample_cov.",
        )
    if method.estimator != "ml":
        fitted = "likelihood='wishart'" if method.estimator == "wishart" else f"estimator={method.name!r}"
        refuse(_FROM_SCORES, f"needs the rows' likelihood scores, which {fitted} does not have.")
        if method.missing == "fiml":
            raise ModelError(f"missing='fiml' is not possible with {fitted}. Use estimator='ML' or 'MLR'.")
    if method.missing != "listwise":
        refuse(
            _FROM_MOMENTS,
            "needs complete rows. Use estimator='MLR' with missing='fiml', or missing='listwise'.",
        )
    if method.missing == "pairwise":
        if survey or method.estimator == "wls":
            raise ModelError(
                f"missing='pairwise' has no valid variance with {survey[0] if survey else 'WLS'}. Use "
                "missing='fiml'."
            )
        refuse(
            (*_FROM_SCORES, "bollen_stine"), "has no sound form with missing='pairwise'. Use missing='fiml'."
        )
    if method.estimator == "uls" and "standard" in (method.se, method.test):
        refuse(
            ("standard",), "is not valid for ULS, whose weights are not efficient. Leave it to its default."
        )
    if method.estimator != "uls":
        refuse(("robust_sem_nt", "browne_residual_nt"), "belongs to estimator='ULS'.")
    if method.information != "expected":
        refuse(
            (*_FROM_MOMENTS, "robust_sem_nt"),
            f"uses the expected information, not information={method.information!r}.",
        )
    if method.information == "first_order":
        if survey and not request.se:
            raise ModelError(
                f"information='first_order' would cancel in the sandwich that {survey[0]} needs."
            )
        refuse(_FROM_SCORES[:2], "would cancel with information='first_order'. Use 'observed' or 'expected'.")
    if survey and method.estimator != "wls":
        refuse(
            ("standard", "robust_sem_nt", "browne_residual_nt"),
            f"would ignore {survey[0]}. Leave it to its default.",
        )
