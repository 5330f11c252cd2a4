"""Fixed and equal item probabilities, resolved into the core's parameters.

The free probabilities of one item in one class share what the fixed ones leave. Two such
distributions may be tied as wholes, with their levels in any order, and levels of one distribution
may be tied to each other. The M-step then stays exact.
"""

import numbers
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from latentia import _core
from latentia.arrays import Codes, Floats, Positions
from latentia.errors import DataError, ModelError, listing, quoted, suggestion
from latentia.models.lca.items import Item, lists_of_names

#: Sums of fixed probabilities that are this close are equal.
TOLERANCE = 1e-9


@dataclass
class Ties:
    """Classes × cells. A probability is its factor, times its parameter unless that is -1."""

    params: Positions
    factors: Floats

    def spec(self) -> list[dict[str, float | None]]:
        slots = zip(self.params.ravel().tolist(), self.factors.ravel().tolist(), strict=True)
        return [
            {"param": None if param < 0 else param, "factor": max(factor, _core.HELD_PROBABILITY)}
            for param, factor in slots
        ]

    def check(self, items: list[Item], codes: Codes) -> None:
        """Refuse answers that the fixed zeros rule out in every class."""
        excluded, first = np.zeros((len(self.params), len(codes)), dtype=bool), 0
        for item in items:
            if (zeros := self.factors[:, first : first + item.n_cells] == 0).any():
                excluded |= np.pad(zeros, [(0, 0), (0, 256 - item.n_cells)])[:, codes[:, item.columns[0]]]
            first += item.n_cells
        if count := int(excluded.all(axis=0).sum()):
            raise DataError(
                f"the probabilities fixed at 0 or 1 make the answers of {count:,} row(s) impossible in every "
                "class."
            )


def resolve(items: list[Item], n_classes: int, fixed: object, equal: object) -> Ties | None:
    if not isinstance(fixed, Mapping | None):
        raise ModelError(f"fixed must be a dict such as {{'item|1.c2': 0}}, not {quoted(fixed)}.")
    sets = lists_of_names("equal", equal)
    if not (fixed or sets):
        return None
    cells = _Cells(items, n_classes)
    for names in sets:
        found = [cells.find("equal", name) for name in names]
        if len({len(part) for part in found}) > 1:
            raise ModelError(f"equal ties {listing(names)}, which differ in their number of probabilities.")
        for part in found[1:]:
            for first, other in zip(found[0], part, strict=True):
                cells.join(first, other)
    for name, value in (fixed or {}).items():
        if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
            raise ModelError(f"fixed[{quoted(name)}] must be a probability, not {quoted(value)}.")
        for cell in cells.find("fixed", str(name)):
            cells.fix(cell, float(value))
    while cells.settle():
        pass
    return cells.ties(n_classes)


class _Cells:
    """Every probability, in sets of equal ones. Each set is known by one of its cells, its root."""

    def __init__(self, items: list[Item], n_classes: int) -> None:
        self.names: dict[str, range] = {}
        self.distributions: list[tuple[str, range]] = []
        self.labels: list[str] = []
        for k in range(1, n_classes + 1):
            for item in items:
                name, cells = (
                    f"{item.names[0]}.c{k}",
                    range(len(self.labels), len(self.labels) + item.n_cells),
                )
                labels = [name] * len(cells)
                if len(item.levels) == 1 and not item.effects:
                    labels = [f"{item.names[0]}|{level}.c{k}" for level in item.levels[0]]
                    self.names |= {name: cells} | {label: cells[j : j + 1] for j, label in enumerate(labels)}
                self.distributions += [(name, cells)] if cells else []
                self.labels += labels
        self.roots = list(range(len(self.labels)))
        self.values: dict[int, float] = {}

    def find(self, option: str, name: str) -> range:
        if name not in self.names:
            raise ModelError(
                f"{option} names {quoted(name)}, which is not 'item|level.c1' or 'item.c1' for a class and a "
                f"categorical item without direct effects or dependence.{suggestion(name, self.names)}"
            )
        return self.names[name]

    def root(self, cell: int) -> int:
        while self.roots[cell] != cell:
            self.roots[cell] = cell = self.roots[self.roots[cell]]
        return cell

    def join(self, first: int, other: int) -> None:
        self.roots[self.root(other)] = self.root(first)

    def fix(self, cell: int, value: float) -> None:
        if abs(self.values.setdefault(self.root(cell), value) - value) > TOLERANCE:
            raise ModelError(f"fixed and equal give {quoted(self.labels[cell])} two different values.")

    def free(self, cells: range) -> tuple[Counter[int], float]:
        """The free roots of a distribution with their number of cells, and the probability left for them."""
        roots = [self.root(cell) for cell in cells]
        return Counter(root for root in roots if root not in self.values), 1 - sum(
            self.values.get(root, 0) for root in roots
        )

    def settle(self) -> bool:
        """Draw the conclusions from sums of 1. Returns whether there were any."""
        changed, owners = False, dict[int, range]()
        for name, cells in self.distributions:
            roots, left = self.free(cells)
            if left < -TOLERANCE or (not roots and left > TOLERANCE):
                raise ModelError(
                    f"fixed and equal make the probabilities of {quoted(name)} add up to {1 - left:g}."
                )
            if roots and (len(roots) == 1 or left < TOLERANCE):
                self.values |= dict.fromkeys(roots, left / roots.total() if left >= TOLERANCE else 0.0)
                changed = True
            for root in roots:
                (own, left), (other, other_left) = self.free(cells), self.free(owners.setdefault(root, cells))
                rest = [*(own - other).items(), *(other - own).items()]
                if (
                    len(own - other) == len(other - own) == 1
                    and rest[0][1] == rest[1][1]
                    and abs(left - other_left) < TOLERANCE
                ):
                    self.join(rest[0][0], rest[1][0])
                    changed = True
        return changed

    def ties(self, n_classes: int) -> Ties:
        params, factors = np.full(len(self.roots), -1), np.zeros(len(self.roots))
        numbers: dict[int, int] = {}
        owners: dict[int, tuple[str, Counter[int], float]] = {}
        for name, cells in self.distributions:
            roots, left = self.free(cells)
            for root in roots:
                numbers.setdefault(root, len(numbers))
                other, other_roots, other_left = owners.setdefault(root, (name, roots, left))
                if other_roots != roots or abs(other_left - left) > TOLERANCE:
                    raise ModelError(
                        f"equal ties only some of the free probabilities of {quoted(other)} and "
                        f"{quoted(name)}, which is not supported. Tie all of them, or fix the others at "
                        "equal values."
                    )
            for cell in cells:
                root = self.root(cell)
                params[cell], factors[cell] = (
                    (numbers[root], left / roots[root]) if root in roots else (-1, self.values[root])
                )
        return Ties(params.reshape(n_classes, -1), factors.reshape(n_classes, -1))
