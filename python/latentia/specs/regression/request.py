"""What a call of `regression` asks for, checked before any row is read."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from latentia import options
from latentia.data.frame import Frame
from latentia.errors import ModelError, listing, quoted
from latentia.families import DISPERSED, FAMILIES, LINKS, NORMAL
from latentia.syntax.formula import Formula, Response, parse_formula, parse_regression

#: The term of `dispersion` that makes the residual SD a power of the mean.
POWER = "log(.mean)"

_ALIASES = {
    "normal": "gaussian",
    "multinomial": "nominal",
    "nbinom2": "negative_binomial",
    "negbin": "negative_binomial",
}
_SIDES = {"left": 0, "lower": 0, "below": 0, "right": 1, "upper": 1, "above": 1}


@dataclass
class Request:
    response: Response
    #: The right-hand side of each part that the model has: "mean", "dispersion" and "zero".
    formulas: dict[str, Formula]
    family: str
    link: str
    #: "plain", "inflated" or "hurdle".
    zeros: str
    #: The left and the right limit. An infinite one stands for the outcome's least or greatest value.
    limits: list[float | None]
    #: Whether `dispersion` was given, and whether it has `POWER`, which is not in its formula.
    models_dispersion: bool
    has_power: bool
    weights: str | None

    @classmethod
    def of(
        cls,
        formula: object,
        frame: Frame,
        taken: list[str],
        *,
        family: object = "gaussian",
        link: object = None,
        weights: object = None,
        dispersion: object = None,
        zero_inflation: object = None,
        hurdle: object = None,
        censored: object = None,
    ) -> "Request":
        """`taken` are the columns with other roles, which a dot leaves out."""
        family = read_family(family)
        if weights is not None and not isinstance(weights, str):
            raise ModelError("weights must be the name of one column.")
        others = [name for name in frame.names if name not in (*taken, weights)]
        response, mean = parse_regression(formula, random=True, columns=others)
        formulas, limits = {"mean": mean}, read_limits(censored, family)
        if family in DISPERSED:
            is_short = isinstance(dispersion, str) and dispersion == "power" and "power" not in frame
            formulas["dispersion"] = _side(
                "dispersion", POWER if is_short else "1" if dispersion is None else dispersion
            )
        elif dispersion is not None:
            raise ModelError(f"family={family!r} has no dispersion. These have one: {listing(DISPERSED)}.")
        zeros = read_zeros(zero_inflation, hurdle, family, limits)
        if zeros != "plain":
            formulas["zero"] = (
                _side("zero_inflation", zero_inflation) if hurdle is None else _side("hurdle", hurdle)
            )
        has_power = family in DISPERSED and _take_power(formulas["dispersion"])
        if has_power and (family != "gaussian" or zeros != "plain"):
            raise ModelError("a power of the mean is for family='gaussian' without excess zeros.")
        link = read_link(link, family)
        return cls(
            response, formulas, family, link, zeros, limits, dispersion is not None, has_power, weights
        )

    def lhs(self, part: str) -> str:
        """``y.zero`` is the logit of a structural zero, and ``y.hurdle`` that of a positive value."""
        dispersion = ".log_sd" if self.family in NORMAL else ".log_dispersion"
        zero = ".hurdle" if self.zeros == "hurdle" else ".zero"
        return self.response.label + {"mean": "", "dispersion": dispersion, "zero": zero}[part]

    @property
    def has_bars(self) -> bool:
        return any(formula.random for formula in self.formulas.values())

    @property
    def is_censored(self) -> bool:
        return self.limits != [None, None]


def read_family(family: object) -> str:
    return options.choice("family", family, list(FAMILIES), _ALIASES)


def read_link(link: object, family: str) -> str:
    """One of the family's links, by default the first."""
    try:
        return LINKS[family][0] if link is None else options.choice("link", link, LINKS[family])
    except ModelError as error:
        raise ModelError(f"for family={family!r}, {error}") from None


def read_limits(censored: object, family: str) -> list[float | None]:
    """``Request.limits``, from a left limit, a pair, a dict by side, or the name of a side."""
    if censored is None:
        return [None, None]
    if family not in NORMAL:
        raise ModelError(f"censored is for family='gaussian' or 'lognormal', not {family!r}.")
    if isinstance(censored, str):
        side = options.choice("censored", censored, [*_SIDES, "both"])
        return [limit if _SIDES.get(side, j) == j else None for j, limit in enumerate([-math.inf, math.inf])]
    given: list[Any] = options.several(censored) + [None] * isinstance(censored, numbers.Real)
    if isinstance(censored, Mapping):
        sides = {
            _SIDES[options.choice("censored", side, list(_SIDES))]: limit for side, limit in censored.items()
        }
        given = [sides.get(0), sides.get(1)] if len(sides) == len(censored) else []
    if len(given) == 2 and all(
        x is None or (isinstance(x, numbers.Real) and not isinstance(x, bool)) for x in given
    ):
        left, right = (float(x) if x is not None and math.isfinite(x) else None for x in given)
        if family == "lognormal" and any(x is not None and x <= 0 for x in (left, right)):
            raise ModelError("the limits of a censored lognormal outcome must be above 0.")
        if (left, right) != (None, None) and (left is None or right is None or left < right):
            return [left, right]
    raise ModelError(
        f"censored={quoted(censored)} gives no limits. Write (0, None) for a floor at 0, (None, 100) for a "
        "ceiling, or both in rising order."
    )


def read_zeros(zero_inflation: object, hurdle: object, family: str, limits: list[float | None]) -> str:
    """``Request.zeros``."""
    if zero_inflation is None and hurdle is None:
        return "plain"
    if zero_inflation is not None and hurdle is not None:
        raise ModelError("zero_inflation and hurdle are two models for the same zeros. Give one.")
    if family in ("ordinal", "nominal"):
        raise ModelError(f"family={family!r} has a parameter for each level already, so no excess zeros.")
    if (family == "gaussian" or limits != [None, None]) and (hurdle is not None or limits[0] is None):
        raise ModelError(
            "a Gaussian or censored outcome can only have zero_inflation at its left limit, as with "
            "censored=(0, None). For a two-part model use hurdle with family='lognormal' or 'gamma'."
        )
    return "inflated" if hurdle is None else "hurdle"


def _side(what: str, text: object) -> Formula:
    is_one = isinstance(text, numbers.Real) and text == 1
    return parse_formula("1" if is_one else text, what, random=True, offsets=True)


def _take_power(formula: Formula) -> bool:
    """Remove `POWER` from the terms, and say whether it was there."""
    found = [j for j, variable in enumerate(formula.variables) if variable.label == POWER]
    for position in found:
        if [term for term in formula.terms if position in term] != [(position,)]:
            raise ModelError(f"{POWER} must be a term of its own in dispersion.")
        del formula.variables[position]
        formula.terms = [
            tuple(j - (j > position) for j in term) for term in formula.terms if position not in term
        ]
        formula.offsets = [j - (j > position) for j in formula.offsets]
    return bool(found)
