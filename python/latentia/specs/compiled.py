"""A model for a ``Likelihood`` of the core, with its parameter table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia.arrays import Floats
from latentia.parameters import Parameter


@dataclass
class Compiled:
    """A model for the core, with its parameter table.

    The core reports one value for each parameter, then the model's derived values, then the defined
    ones. A row with `free` shows that parameter's value, and a row with `value` is fixed. The other
    rows take the derived and the defined values, in order.
    """

    #: The variant of ``likelihood::Kind``, and its fields.
    kind: str
    model: dict[str, Any] = field(default_factory=dict)
    parameters: list[Parameter] = field(default_factory=list)
    #: ``params::Transform``, in the order of the parameters.
    transforms: list[Any] = field(default_factory=list)
    #: ``params::Constraints``, on the parameters as the core has them.
    constraints: dict[str, list[Any]] = field(default_factory=dict)
    #: ``params::Expression``, of the values.
    defined: list[Any] = field(default_factory=list)
    n_free: int = 0

    def add(self, rows: Sequence[Parameter], transform: Any) -> range:
        """Append free parameters, and return their positions."""
        positions = range(self.n_free, self.n_free + len(rows))
        for row, position in zip(rows, positions, strict=True):
            row.free = position
        self.parameters += rows
        self.transforms.append(transform)
        self.n_free = positions.stop
        return positions

    def add_linear(self, rows: Sequence[Parameter], matrix: Floats, shift: Floats | float = 0.0) -> range:
        """Values ``shift + matrix @ params``. A vector stands for a diagonal matrix."""
        kind, name = ("scaled", "scales") if matrix.ndim == 1 else ("linear", "matrix")
        return self.add(
            rows, {kind: {name: matrix.tolist(), "shift": (np.zeros(len(rows)) + shift).tolist()}}
        )

    def add_positive(self, row: Parameter, scale: float = 1.0, power: float = 1.0) -> int:
        """The value ``scale * exp(power * param)``."""
        return self.add([row], {"positive": {"scale": scale, "power": power}})[0]

    def bound(self, param: int, lower: float | None = None, upper: float | None = None) -> None:
        for side, limit in (("lower", lower), ("upper", upper)):
            if limit is not None:
                self.constraints.setdefault(side, []).append((param, limit))
