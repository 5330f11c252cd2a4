"""The parameter table: one row for everything that a model fixes, estimates or defines."""

from dataclasses import dataclass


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

    @property
    def name(self) -> str:
        """As lavaan writes it: ``f=~x2``, or ``f=~x2.g2`` in the second group."""
        if self.op == ":=":
            return self.lhs
        group = f".g{self.group + 1}" if self.group else ""
        level = f".l{self.level}" if self.level and self.level > 1 else ""
        latent_class = f".c{self.latent_class}" if self.latent_class else ""
        return f"{self.lhs}{self.op}{self.rhs}{group}{level}{latent_class}"
