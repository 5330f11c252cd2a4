"""Priors as text, such as ``normal(0, 1)`` or ``half_t(3, 2.5)[sd]``. Nothing in them is run."""

import math
import re
from typing import Any, NamedTuple

from latentia.errors import ModelError, listing, quoted, suggestion

#: The arguments of each. Those in capitals must be positive.
ARGUMENTS = {
    "normal": ["mean", "SD"],
    "student_t": ["DF", "location", "SCALE"],
    "cauchy": ["location", "SCALE"],
    "half_normal": ["SD"],
    "half_t": ["DF", "SCALE"],
    "half_cauchy": ["SCALE"],
    "lognormal": ["mean of the log", "SD OF THE LOG"],
    "exponential": ["RATE"],
    "gamma": ["SHAPE", "RATE"],
    "inv_gamma": ["SHAPE", "SCALE"],
    "beta": ["A", "B"],
    "uniform": ["lower", "upper"],
    "dirichlet": ["CONCENTRATION"],
    "lkj": ["SHAPE"],
    "inv_wishart": ["DF", "SCALE"],
}
#: The power of a variance that a suffix puts the prior on.
POWERS = {"": 1.0, "var": 1.0, "sd": 0.5, "prec": -1.0}
MAX_ARGUMENT = 1e100

_ALIASES = {
    "t": "student_t",
    "inverse_gamma": "inv_gamma",
    "inverse_wishart": "inv_wishart",
    "lkj_corr": "lkj",
}
_FORM = re.compile(r"([a-z_.-]{1,40})\(([^()]*)\)(?:\[([a-z]*)\])?")


class Law(NamedTuple):
    name: str
    arguments: tuple[float, ...]
    #: One of `POWERS`.
    of: str = ""

    @classmethod
    def read(cls, text: object, where: str) -> "Law":
        """`where` names what the prior is for."""
        start = f"the prior of {quoted(where)}"
        form = _FORM.fullmatch("".join(text.lower().split())) if isinstance(text, str) else None
        if not form:
            raise ModelError(f"{start} must be text such as 'normal(0, 1)', not {quoted(text)}.")
        name = re.sub("[.-]", "_", form[1])
        if (name := _ALIASES.get(name, name)) not in ARGUMENTS:
            raise ModelError(
                f"{start} is {quoted(form[1])}, which is not one of {listing(ARGUMENTS, 20)}."
                f"{suggestion(name, ARGUMENTS)}"
            )
        wanted, numbers = ARGUMENTS[name], tuple(map(_number, form[2].split(",")))
        wanted = wanted * len(numbers) if name == "dirichlet" else wanted
        least = [1 / MAX_ARGUMENT if argument.isupper() else -MAX_ARGUMENT for argument in wanted]
        is_valid = len(numbers) == len(wanted) and all(
            low <= number <= MAX_ARGUMENT for low, number in zip(least, numbers, strict=True)
        )
        if not is_valid or (name == "uniform" and numbers[0] >= numbers[1]):
            usage = ", ".join(f"{part.lower()} > 0" if part.isupper() else part for part in ARGUMENTS[name])
            raise ModelError(f"{start} is {quoted(text)}. It needs finite numbers, as in {name}({usage}).")
        if (form[3] or "") not in POWERS:
            raise ModelError(f"{start} ends in [{form[3]}]. A variance's prior may end in [sd] or [prec].")
        return cls(name, numbers, form[3] or "")

    def __str__(self) -> str:
        numbers = ", ".join(f"{number:.15g}" for number in self.arguments)
        return f"{self.name}({numbers})" + f"[{self.of}]" * bool(self.of)

    @property
    def is_scalar(self) -> bool:
        return self.name not in ("dirichlet", "lkj", "inv_wishart")

    @property
    def support(self) -> tuple[float, float]:
        """Of the distribution itself."""
        if self.name in ("normal", "student_t", "cauchy"):
            return -math.inf, math.inf
        if self.name == "uniform":
            return self.arguments[0], self.arguments[1]
        return 0.0, 1.0 if self.name == "beta" else math.inf

    def for_core(self, lower: float, upper: float) -> dict[str, Any] | None:
        """``bayes::Scalar``, cut to these bounds; None if nothing is left."""
        power, first, last = POWERS[self.of], self.arguments[0], self.arguments[-1]
        ends = sorted(end ** (1 / power) if end or power > 0 else math.inf for end in self.support)
        lower, upper = max(lower, ends[0]), min(upper, ends[1])
        special = {
            "cauchy": {"student_t": [1, first, last]},
            "half_normal": {"normal": [0, last]},
            "half_t": {"student_t": [first, 0, last]},
            "half_cauchy": {"student_t": [1, 0, last]},
            "exponential": {"gamma": [1, last]},
        }
        bounds = {"lower": lower, "upper": upper}
        scalar = {"distribution": special.get(self.name, {self.name: self.arguments}), "power": power}
        finite = {side: bound if math.isfinite(bound) else None for side, bound in bounds.items()}
        return scalar | finite if lower < upper else None


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
