"""From the options to one sound method for ordinal variables."""

from latentia import options
from latentia.errors import ModelError
from latentia.models.sem.method import resampling
from latentia.models.sem.request import Request
from latentia.results.sem.recipe import Method

#: The weight matrix and the test that each name stands for.
_ESTIMATORS = {
    "WLSMV": ("dwls", "scaled_shifted"),
    "WLSM": ("dwls", "satorra_bentler"),
    "DWLS": ("dwls", "standard"),
    "ULSMV": ("uls", "scaled_shifted"),
    "ULSM": ("uls", "satorra_bentler"),
    "ULS": ("uls", "standard"),
    "WLS": ("wls", "standard"),
}
_NO_LIKELIHOOD = "ordinal variables are fitted by least squares, which has no likelihood"


def choose_method(request: Request) -> Method:
    def choose(option: str, default: str, allowed: list[str], reason: str, **aliases: str) -> str:
        value = getattr(request, option)
        try:
            return default if value is None else options.choice(option, value, allowed, aliases)
        except ModelError as error:
            raise ModelError(f"{error} The reason: {reason}.") from None

    as_numbers = f"{_NO_LIKELIHOOD}. To treat them as numbers, pass ordered=[]"
    name = choose("estimator", "WLSMV", list(_ESTIMATORS), as_numbers, adf="WLS")
    for option in ("likelihood", "aux"):
        if options.several(getattr(request, option, None)):
            raise ModelError(f"{option} cannot be used: {as_numbers}.")
    estimator, test = _ESTIMATORS[name]
    # Only then is the weight matrix the inverse of the statistics' covariance matrix.
    is_efficient = estimator == "wls" and request.cluster is None and request.strata is None
    if estimator == "wls" and not is_efficient:
        test = "scaled_shifted"
    se = choose(
        "se",
        "standard" if is_efficient else "robust_sem",
        ["standard"] * is_efficient + ["robust_sem", "bootstrap", "none"],
        "with ordinal variables, only WLS on independent rows has valid errors without the sandwich",
        robust="robust_sem",
        boot="bootstrap",
    )
    test = choose(
        "test",
        test,
        ["standard"] * (is_efficient or estimator != "wls") + ["satorra_bentler", "scaled_shifted"],
        "no other test is valid for these ordinal data",
    )
    information = choose("information", "expected", ["expected"], _NO_LIKELIHOOD)
    missing = choose("missing", "pairwise", ["pairwise", "listwise"], _NO_LIKELIHOOD)
    return Method(name, estimator, se, test, information, missing, *resampling(request, se, test))
