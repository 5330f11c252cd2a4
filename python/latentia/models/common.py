"""Checks of the options that every model with a likelihood of its own takes."""

from collections.abc import Callable, Mapping
from typing import Any

from latentia import options
from latentia.data.design import Design
from latentia.data.source import FitOptions, Source
from latentia.errors import ModelError, quoted

MAX_STARTS = 1_000_000


def refuse_others(
    function: Callable[..., object], given: Mapping[str, object], known: type = FitOptions
) -> None:
    """Raise for the first of `given` that is not one of the `known` options of maximum likelihood."""
    if str(estimator := given.get("estimator", "ml")).lower() != "ml":
        raise ModelError(
            f"{function.__name__}() takes estimator='ML' or 'bayes', not {quoted(estimator)}. For robust "
            "standard errors, pass se='robust'."
        )
    unknown = {name: None for name in given if name not in known.__annotations__ or name in options.SAMPLING}
    options.refuse_unknown(function.__name__, unknown, [*function.__annotations__, *known.__annotations__])


def read_sizes(n_factors: Any, limit: int) -> list[int]:
    """The distinct numbers of factors, in order. A range is read only until it passes `limit`."""
    asked = n_factors[: limit + 1] if isinstance(n_factors, range) else n_factors
    if not (sizes := sorted({options.whole("n_factors", size, 1, 10**9) for size in options.several(asked)})):
        raise ModelError("n_factors must be a number, or a list of numbers that is not empty.")
    return sizes


def most_factors(n_items: int) -> int:
    """Ledermann's bound: the parameters may not outnumber the covariances."""
    return sum((n_items - m) ** 2 >= n_items + m for m in range(1, n_items))


def read_starts(common: FitOptions) -> dict[str, Any]:
    n_starts = common.get("n_starts")
    return {
        "n_starts": None if n_starts is None else options.whole("n_starts", n_starts, 1, MAX_STARTS),
        "max_iter": options.whole("max_iter", common.get("max_iter", 5000), 1, 10**9),
        "seed": options.seed(common.get("seed", 0)),
    }


def standard_errors(common: FitOptions, design: Design) -> str:
    """One of "observed", "first_order", "sandwich", "bootstrap" and "none"."""
    se = common.get("se")
    information = options.choice(
        "information", common.get("information", "observed"), ["observed", "first_order"]
    )
    default = "robust" if design.is_complex else "standard"
    aliases = {"robust_huber_white": "robust", "sandwich": "robust"}
    kind = (
        default
        if se is None
        else options.choice("se", se, ["standard", "robust", "bootstrap", "none"], aliases)
    )
    if kind == "standard" and design.is_complex:
        raise ModelError("se='standard' is wrong with sampling weights, clusters or strata. Use se='robust'.")
    if kind != "standard" and information != "observed":
        raise ModelError(f"information={information!r} applies to se='standard' only, not to se={kind!r}.")
    return {"standard": information, "robust": "sandwich"}.get(kind, kind)


def refuse_units(source: Source, common: FitOptions, dependence: str) -> None:
    """Raise for any option that needs independent units. `dependence` says why there are none."""
    given = list(source.survey.names)
    given += [f"se={common['se']!r}"] if str(common.get("se")).lower() not in ("none", "standard") else []
    given += ["information"] if str(common.get("information", "observed")).lower() != "observed" else []
    for option in given:
        raise ModelError(f"{option} needs independent units, but {dependence}.")
