"""Arithmetic on the core's parameters, recorded as programs for the core to evaluate."""

from dataclasses import dataclass
from typing import Any

from latentia.parameters import Parameter
from latentia.syntax.algebra import Step


@dataclass(frozen=True, slots=True)
class Quantity:
    """``shift + scale * x``, where `x` is a parameter or the result of `steps`, or just `shift`."""

    shift: float = 0.0
    scale: float = 0.0
    param: int | None = None
    steps: tuple[Step, ...] = ()

    def __add__(self, other: "Quantity") -> "Quantity":
        if not other.scale or not self.scale:
            moving = self if self.scale else other
            return Quantity(self.shift + other.shift, moving.scale, moving.param, moving.steps)
        return self._binary("add", other)

    def __mul__(self, other: "Quantity") -> "Quantity":
        if not other.scale or not self.scale:
            moving, factor = (self, other.shift) if self.scale else (other, self.shift)
            return Quantity(moving.shift * factor, moving.scale * factor, moving.param, moving.steps)
        return self._binary("multiply", other)

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + other * Quantity(-1.0)

    def apply(self, function: str) -> "Quantity":
        steps = self.program()
        return Quantity(0.0, 1.0, None, (*steps, {"unary": [function, len(steps) - 1]}))

    def program(self) -> list[Step]:
        if not self.scale:
            return [{"number": self.shift}]
        steps = list(self.steps) or [{"param": self.param}]
        for operation, number, neutral in (("multiply", self.scale, 1), ("add", self.shift, 0)):
            if number != neutral:
                steps += [{"number": number}, {"binary": [operation, len(steps) - 1, len(steps)]}]
        return steps

    def cell(self) -> dict[str, Any]:
        """``latent::Cell``."""
        if not self.scale:
            return {"fixed": self.shift}
        return {"formula": self.program()} if self.steps else {"scaled": [self.param, self.scale, self.shift]}

    def _binary(self, operation: str, other: "Quantity") -> "Quantity":
        steps = substituted([{"param": 0}, {"param": 1}, {"binary": [operation, 0, 1]}], [self, other])
        return Quantity(0.0, 1.0, None, tuple(steps))


def value_of(row: Parameter) -> Quantity:
    """A row among the reported values, which are what a defined value is computed from."""
    return Quantity(row.value or 0.0) if row.free is None else Quantity(0.0, 1.0, row.free)


def substituted(program: list[Step], quantities: list[Quantity]) -> list[Step]:
    """The program with a quantity in place of each parameter."""
    steps: list[Step] = []

    def append(source: list[Step], is_outer: bool) -> None:
        places: list[int] = []
        for step in source:
            ((kind, parts),) = step.items()
            if kind == "param" and is_outer:
                append(quantities[parts].program(), False)
            elif kind in ("unary", "binary"):
                steps.append({kind: [parts[0], *(places[part] for part in parts[1:])]})
            else:
                steps.append(step)
            places.append(len(steps) - 1)

    append(program, True)
    return steps
