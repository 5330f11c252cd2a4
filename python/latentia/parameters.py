"""The parameter table: one row for everything that a model fixes, estimates or defines."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from latentia.errors import quoted


@dataclass(slots=True)
class Parameter:
    """A row, named by lavaan's operators in every model."""

    lhs: str
    op: str
    rhs: str = ""
    label: str = ""
    #: Its position among the free parameters; rows that are held equal share one.
    free: int | None = None
    #: Its value, if it is fixed.
    value: float | None = None
    start: float | None = None
    lower: float | None = None
    upper: float | None = None
    #: The position of its group among the fit's group labels, from 0.
    group: int | None = None
    #: These three count from 1.
    level: int | None = None
    latent_class: int | None = None
    wave: int | None = None
    #: A moment of covariates, fixed at its sample value.
    exogenous: bool = False
    #: A moment of auxiliary variables, which results leave out.
    auxiliary: bool = False
    #: The name of its exploratory block, if it is a loading in one.
    efa: str = ""
    #: As the syntax gave it.
    prior: str | None = None

    @property
    def name(self) -> str:
        """As lavaan writes it: ``f=~x2``, or ``f=~x2.g2`` in the second group."""
        return self.lhs if self.op == ":=" else self.spellings()[0]

    def spellings(self, suffix: str | None = None) -> list[str]:
        """Its name and, for a covariance, the name with the two sides swapped."""
        if suffix is None:
            suffix = f".g{self.group + 1}" if self.group else ""
            suffix += f".l{self.level}" if self.level and self.level > 1 else ""
            suffix += f".c{self.latent_class}" if self.latent_class else ""
        sides = [(self.lhs, self.rhs), (self.rhs, self.lhs)][: 2 if self.op == "~~" else 1]
        return [f"{left}{self.op}{right}{suffix}" for left, right in sides]


def undefined(parameters: Iterable[Parameter], values: Iterable[float]) -> list[str]:
    """A warning for each defined parameter without a value, such as the log of a negative estimate."""
    return [
        f"the defined parameter {quoted(row.lhs)} is undefined at the estimates."
        for row, value in zip(parameters, values, strict=True)
        if row.op == ":=" and not math.isfinite(value)
    ]
