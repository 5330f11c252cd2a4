"""Words for a regression: its name, and how to read its parameters."""

from latentia.families import CONTINUOUS
from latentia.parameters import Parameter
from latentia.specs.regression.reading import Reading

_VARIANCES = {
    "negative_binomial": "mean + dispersion × mean², so a dispersion of 0 is the Poisson",
    "gamma": "dispersion × mean², so the shape is 1/dispersion",
    "beta": "mean × (1 − mean)/(1 + 1/dispersion), so the precision is 1/dispersion",
}
_NAMES = {"gaussian": "Gaussian", "poisson": "Poisson", "negative_binomial": "negative binomial"}


def title(reading: Reading) -> str:
    request = reading.request
    is_two_part = request.zeros == "hurdle" and request.family in CONTINUOUS
    zeros = (
        "two-part" if is_two_part else {"inflated": "zero-inflated", "hurdle": "hurdle"}.get(request.zeros)
    )
    is_linear = (request.family, request.link) == ("gaussian", "identity")
    family = "linear" if is_linear else _NAMES.get(request.family, request.family)
    return " ".join(filter(None, [zeros, "censored" * request.is_censored, family, "regression"]))


def notes(reading: Reading) -> list[str]:
    request, label, outcome = reading.request, reading.label, reading.outcome
    lines = [note for part in reading.parts.values() for note in part.predictors.notes()]
    if outcome.levels and not outcome.is_categorical:
        lines.append(f"The model is for the probability that {label} is {outcome.success!r}.")
    if request.family == "ordinal":
        order = " < ".join(map(str, reading.levels))
        lines.append(f"The levels are {order}. A positive coefficient favours the higher ones.")
    if request.family == "nominal":
        lines.append(f"Each level of {label} is compared with {reading.levels[0]!r}.")
    if request.family in _VARIANCES:
        lines.append(f"The variance is {_VARIANCES[request.family]}.")
    if request.family == "lognormal":
        lines.append(f"The coefficients and the variance are those of log({label}).")
    if request.zeros != "plain":
        part, event = (
            ("hurdle", "a positive value") if request.zeros == "hurdle" else ("zero", "a structural zero")
        )
        lines.append(f"{label}.{part} is the logit of {event}.")
    for side, limit in zip(("below", "above"), reading.limits, strict=True):
        lines += [] if limit is None else [f"{label} is censored from {side} at {limit:g}."]
    if request.weights is not None and outcome.trials is None:
        role = "divide the variance" if reading.precision_power else "multiply each row's log-likelihood"
        lines.append(f"The weights in {request.weights} {role}.")
    return list(dict.fromkeys(lines))


def divergence(reading: Reading, rows: list[Parameter], names: str) -> str:
    """The warning about coefficients that have no finite estimate."""
    request = reading.request
    kind, remedy = "quasi-complete separation", "Merge the categories in which the outcome never varies"
    if all(row.lhs in (request.lhs("dispersion"), f"{reading.label}.dispersion") for row in rows):
        kind, remedy = "a dispersion at its limit", "Use another family"
    elif request.zeros == "inflated" and any(row.lhs == request.lhs("zero") for row in rows):
        kind, remedy = "a zero-inflation probability of 0 or 1", "Leave out zero_inflation"
    return (
        f"{kind}: the likelihood keeps rising as {names} go to infinity, so their printed values mean "
        f"nothing and have no standard errors. {remedy}, or simplify that part of the model."
    )


def obstacles(reading: Reading) -> list[str]:
    """Reasons for not converging that more iterations do not cure."""
    request = reading.request
    is_limited = request.link in ("identity", "inverse") and request.family != "gaussian"
    if is_limited or (request.family, request.link) == ("binomial", "log"):
        return [
            f"with the {request.link} link the maximum may lie where a row's mean reaches a limit of the "
            f"{request.family} family, and then more iterations do not help. Use the default link, and "
            "marginal_effects() for differences on the outcome's scale."
        ]
    if request.models_dispersion and request.family != "negative_binomial":
        return [
            "if the terms of dispersion single out rows that the mean can fit exactly, their variance "
            "shrinks to 0 and the likelihood has no maximum. Then merge those rows' category with another."
        ]
    return []
