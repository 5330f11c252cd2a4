"""The values that priors are stated on, and how they lead to a model's own parameters."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia.arrays import Floats
from latentia.parameters import Parameter
from latentia.syntax.curves import connected, place_of

#: A symmetric matrix: an int is the position of a value, and a float is fixed.
Entries = list[list[int | float]]


@dataclass
class Slot:
    """One value, at the position of one of the core's parameters."""

    #: "real", "variance", "covariance", "correlation", "positive", "guessing" or "share" of a simplex.
    kind: str = "real"
    #: The rows of the table that show it. It has none if it is only a step towards them.
    rows: list[int] = field(default_factory=list)
    #: A typical value and a typical distance from it, both from the scale of the data. For a variance
    #: the scale is a typical one, and for a positive value it is that of the logarithm.
    centre: float = 0.0
    scale: float = 1.0
    lower: float = -math.inf
    upper: float = math.inf
    #: Whether the value is that of orthogonal terms (`terms.py`), and its rows show that of the user's.
    is_restated: bool = False
    #: At the maximum of the likelihood, where it was restated with others.
    estimate: float | None = None

    @property
    def is_bounded(self) -> bool:
        return (self.lower, self.upper) != (-math.inf, math.inf)

    @property
    def is_cut(self) -> bool:
        """Whether it is bounded further than a variance is by its nature."""
        return self.is_bounded and (self.kind, self.upper, self.lower <= 0) != ("variance", math.inf, True)


@dataclass
class Slots:
    all: list[Slot]
    #: The core's parameters at the maximum of the likelihood.
    estimate: Floats
    #: ``bayes::Link``: positions, and the transform of the entries there.
    links: list[tuple[list[int], Any]] = field(default_factory=list)
    matrices: list[Entries] = field(default_factory=list)
    #: The positions of probabilities, whether a first one is left out, and the kind that names them.
    simplices: list[tuple[list[int], bool, str]] = field(default_factory=list)
    #: Positions whose values are differences from one reference class.
    contrasts: list[list[int]] = field(default_factory=list)
    #: What the sampler adds to an intercept, as an expression of other values (`shifts.py`).
    shifts: dict[int, list[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, estimate: Floats) -> "Slots":
        return cls([Slot() for _ in estimate], estimate)

    def show(self, parameters: Sequence[Parameter]) -> None:
        """Give each slot the rows whose `free` is its position."""
        for number, row in enumerate(parameters):
            if row.free is not None:
                self.all[row.free].rows.append(number)

    def positions(self) -> dict[int, int]:
        """That of each row that shows a value."""
        return {number: position for position, slot in enumerate(self.all) for number in slot.rows}

    def link(self, positions: list[int], transform: Any) -> None:
        """Add a ``params::Transform`` of parameters with a scale near 1, and describe its values."""
        self.links.append((positions, transform))
        name, form = variant(transform)
        slots = [self.all[position] for position in positions]
        if name in ("scaled", "linear"):
            scales = np.abs(form["scales"]) if name == "scaled" else np.linalg.norm(form["matrix"], axis=1)
            for slot, centre, scale in zip(slots, form["shift"], scales.tolist(), strict=True):
                slot.centre, slot.scale = centre, scale
        elif name == "positive":
            slot = slots[0]
            slot.kind, slot.centre = "positive", form["scale"] * math.exp(form["power"] * slot.centre)
            slot.scale *= abs(form["power"])
        elif name == "correlation":
            slots[0].kind = name
        elif name == "simplex":
            self.add_simplex(positions, True, "probabilities")
        else:
            self._link_matrix(positions, np.array(form["matrix"]))

    def restate(
        self, positions: list[int], scales: Floats, estimates: Floats, changed: Collection[int]
    ) -> None:
        """Describe values that are now those of orthogonal terms."""
        for position, scale, estimate in zip(positions, scales.tolist(), estimates.tolist(), strict=True):
            slot = self.all[position]
            slot.scale, slot.estimate, slot.is_restated = scale, estimate, position in changed

    def add_simplex(self, positions: list[int], lacks_first: bool, kind: str) -> None:
        self.simplices.append((positions, lacks_first, kind))
        for position in positions:
            self.all[position].kind = "share"

    def bound(self, side: str, bounds: Iterable[tuple[int, float]]) -> None:
        """Bounds on the parameters. One that is far out on a log or tanh scale only guards the optimizer."""
        transforms = {position: variant(link) for positions, link in self.links for position in positions}
        places = {position: k for positions, _ in self.links for k, position in enumerate(positions)}
        for position, bound in bounds:
            (name, form), value, rises = transforms.get(position, ("", {})), bound, True
            if name == "scaled" or (
                name == "linear" and np.count_nonzero(form["matrix"][places[position]]) == 1
            ):
                scale = (
                    form["scales"][places[position]]
                    if name == "scaled"
                    else sum(form["matrix"][places[position]])
                )
                value, rises = form["shift"][places[position]] + scale * bound, scale > 0
            elif name == "positive" and abs(form["power"] * bound) < 9:
                value, rises = form["scale"] * math.exp(form["power"] * bound), form["power"] > 0
            elif name == "correlation" and abs(bound) < 3:
                value = math.tanh(bound)
            elif name:
                continue
            setattr(self.all[position], "lower" if (side == "lower") == rises else "upper", value)

    def classify(self, parameters: Sequence[Parameter], est: Floats) -> None:
        """Find the variances, the guessing parameters and the covariance matrices from the rows."""
        places: dict[Any, dict[tuple[str, str], int | float]] = defaultdict(dict)
        positions = self.positions()
        units = {
            (row.lhs, place_of(row))
            for row in parameters
            if (row.op, row.rhs, row.value) == ("~~", row.lhs, 1)
        }
        known = {entry for matrix in self.matrices for line in matrix for entry in line}
        for number, row in enumerate(parameters):
            position = positions.get(number)
            slot = Slot("fixed") if position is None else self.all[position]
            if slot.kind == "correlation" and {(row.lhs, place_of(row)), (row.rhs, place_of(row))} <= units:
                slot.kind = "covariance"
            if row.op != "~~" or position in known or slot.kind == "correlation":
                continue
            if slot.kind in ("real", "positive") and row.lhs == row.rhs:
                slot.scale = slot.centre if slot.kind == "positive" else max(slot.scale, slot.centre)
                slot.kind, slot.centre = "variance", 0.0
            elif slot.kind == "real":
                slot.kind = "covariance"
            if position is not None or row.value is not None or row.exogenous:
                entry = float(est[number]) if position is None else position
                places[place_of(row)][row.lhs, row.rhs] = places[place_of(row)][row.rhs, row.lhs] = entry
        for entries in places.values():
            self.matrices += _matrices(entries)
        for slot in self.all:
            if slot.rows and (parameters[slot.rows[0]].op, parameters[slot.rows[0]].rhs) == ("|", "guess"):
                slot.kind = "guessing"

    def _link_matrix(self, positions: list[int], root: Floats) -> None:
        entries = np.zeros(root.shape, dtype=int)
        entries[np.triu_indices(len(root))] = positions
        entries = np.maximum(entries, entries.T)
        self.matrices.append(entries.tolist())
        sds = np.linalg.norm(root, axis=1)
        for (i, j), position in np.ndenumerate(entries):
            self.all[position].kind = "variance" if i == j else "covariance"
            self.all[position].scale = float(sds[i] * sds[j])


def variant(transform: Any) -> tuple[str, Any]:
    """The name and the fields of a ``params::Transform``."""
    return next(iter(transform.items())) if isinstance(transform, dict) else (transform, {})


def _matrices(entries: dict[tuple[str, str], int | float]) -> list[Entries]:
    """Those of the variables that covary, if any of their entries is free."""

    def varies(name: str) -> bool:
        variance = entries.get((name, name), 0.0)
        return isinstance(variance, int) or variance > 0

    pairs = [
        pair
        for pair, entry in entries.items()
        if (isinstance(entry, int) or entry) and all(map(varies, pair))
    ]
    matrices = [
        [[entries.get((a, b), 0.0) for b in names] for a in names] for names in connected(pairs) if names[1:]
    ]
    return [matrix for matrix in matrices if any(isinstance(entry, int) for line in matrix for entry in line)]
