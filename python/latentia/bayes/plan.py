"""From each value's prior to the blocks of the core's joint prior, and the signs that may flip."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from latentia.arrays import Floats
from latentia.bayes.choice import SUPPORTS, default
from latentia.bayes.laws import Law
from latentia.bayes.slots import Entries, Slots
from latentia.errors import ModelError, quoted
from latentia.parameters import Parameter
from latentia.syntax.curves import connected, place_of

#: A class of two imagined members keeps a chain from dwelling on an empty one.
CONCENTRATIONS = {"class_sizes": 2.0, "probabilities": 1.0}
RESTATED = ", for orthogonal terms"


class Stated(NamedTuple):
    """The prior of one value, for people to read."""

    #: The rows that show the value.
    rows: list[int]
    text: str
    is_default: bool
    is_positive: bool


@dataclass
class Joint:
    """Builds ``bayes::Prior``."""

    slots: Slots
    parameters: Sequence[Parameter]
    given: dict[int, tuple[Law, str]]
    #: At the maximum of the likelihood; `se` is NaN where it is not known.
    est: Floats
    se: Floats
    stated: dict[int, Stated] = field(default_factory=dict)
    blocks: list[Any] = field(default_factory=list)
    definite: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._has_slopes = any(row.op == "~" for row in self.parameters)
        self._positions = self.slots.positions()
        #: The rows of each parameter in all classes.
        self._copies: dict[Any, list[int]] = defaultdict(list)
        for number, row in enumerate(self.parameters):
            self._copies[row.lhs, row.op, row.rhs, row.group, row.level].append(number)

    def build(self) -> dict[str, Any]:
        for matrix in {repr(matrix): matrix for matrix in self.slots.matrices}.values():
            self._matrix(matrix)
        # Correlations come last, since they need their variances.
        later, self.blocks = self.blocks, []
        for simplex in self.slots.simplices:
            self._simplex(*simplex)
        for positions in self.slots.contrasts:
            self._contrasts(positions)
        for positions in self._thresholds():
            self.blocks.append({"ordered": [(position, self._scalar(position)) for position in positions]})
        rest = [position for position in range(len(self.slots.all)) if position not in self.stated]
        scalars = {position: self._scalar(position) for position in rest}
        shifts = {
            j: steps for j, steps in self.slots.shifts.items() if self._may_shift(scalars.get(j), steps)
        }
        self.blocks += [{"scalar": pair} for pair in scalars.items() if pair[0] not in shifts]
        later.sort(key=lambda block: "correlations" in block)
        later += [{"shifted": (position, scalars[position], steps)} for position, steps in shifts.items()]
        limits = {"definite": self.definite, "is_limited": any(map(_lagged, self.parameters))}
        return {"n_values": len(self.slots.all), "blocks": self.blocks + later} | limits

    def _may_shift(self, scalar: dict[str, Any] | None, steps: list[Any]) -> bool:
        """An intercept without bounds may, by values that are the user's and are not shifted themselves."""
        used = [step["param"] for step in steps if "param" in step]
        is_open = scalar is not None and scalar.get("lower") is None and scalar.get("upper") is None
        return is_open and not any(self.slots.all[j].is_restated or j in self.slots.shifts for j in used)

    def _state(self, position: int, text: object, is_default: bool) -> None:
        slot = self.slots.all[position]
        is_positive = SUPPORTS.get(slot.kind, (slot.lower,))[0] >= 0
        self.stated[position] = Stated(
            slot.rows, f"{text}" + RESTATED * slot.is_restated, is_default, is_positive
        )

    def _default(self, position: int) -> Law:
        """A parameter that differs between classes has one default in all, so that they stay exchangeable."""
        slot = self.slots.all[position]
        if not slot.rows or (row := self.parameters[slot.rows[0]]).lhs == "class":
            return default(slot, [])
        if _lagged(row):
            return Law("normal", (0, 1 if row.rhs == f"{row.lhs}.lag1" else 0.5))
        copies = self._copies[row.lhs, row.op, row.rhs, row.group, row.level]
        if slot.estimate is not None:
            own = (self.slots.all[self._positions[j]].estimate for j in copies if j in self._positions)
            return default(slot, [estimate for estimate in own if estimate is not None])
        known = [j for j in copies if self.se[j] > 0]
        # An intercept far from the covariates is as uncertain as their slopes make it.
        least_sd = max([0.0, *(5 * self.se[j] for j in known if self._has_slopes and row.op in ("~1", "|"))])
        centre = slot.centre * (slot.kind != "positive")
        return default(
            slot, [self.est[j] for j in known if abs(self.est[j] - centre) > 3 * self.se[j]], least_sd
        )

    def _scalar(self, position: int) -> dict[str, Any]:
        slot = self.slots.all[position]
        law, key = self.given.get(position) or (self._default(position), "")
        self._state(position, law, not key)
        if law.name == "lkj" and slot.kind == "correlation":
            self.stated[position] = self.stated[position]._replace(text=f"{law} on the correlation")
            return {"distribution": {"correlation": law.arguments[0]}, "power": 1, "lower": -1, "upper": 1}
        if not law.is_scalar:
            raise ModelError(
                f"{quoted(key)} is not in a covariance matrix, so it cannot have the prior {law}."
            )
        low, high = SUPPORTS.get(slot.kind, (-math.inf, math.inf))
        if (scalar := law.for_core(max(low, slot.lower), min(high, slot.upper))) is None:
            raise ModelError(
                f"the prior {law} of {quoted(key)} lies outside its bounds, {slot.lower:g} to {slot.upper:g}."
            )
        return scalar

    def _shared(self, positions: Sequence[int], otherwise: Law) -> tuple[Law, str]:
        """The one joint prior that the user gave for these positions."""
        given = dict(self.given[position] for position in positions if position in self.given)
        if len(given) > 1:
            first, second = list(given.values())[:2]
            raise ModelError(
                f"{quoted(first)} and {quoted(second)} have one joint prior, but were given two."
            )
        return next(iter(given.items()), (otherwise, ""))

    def _simplex(self, positions: list[int], lacks_first: bool, kind: str) -> None:
        size = len(positions) + lacks_first
        law, key = self._shared(positions, Law("dirichlet", (CONCENTRATIONS[kind],)))
        alphas = list(law.arguments) * (size if len(law.arguments) == 1 else 1)
        if len(alphas) != size:
            raise ModelError(
                f"{quoted(key)} has {size} probabilities, but its prior {law} has {len(alphas)} numbers."
            )
        if law.name == "beta" and positions[-1] in self.given:
            alphas.reverse()
        self.blocks.append({"dirichlet": (positions, alphas)})
        for position in positions:
            self._state(position, Law("dirichlet", tuple(alphas)), not key)

    def _contrasts(self, positions: list[int]) -> None:
        if not any(position in self.given for position in positions):
            law = self._default(positions[0])
            self.blocks.append({"contrasts": (positions, law.arguments[1])})
            for position in positions:
                self._state(
                    position, f"{law}" + ", correlated 0.5 between classes" * (len(positions) > 1), True
                )

    def _matrix(self, matrix: Entries) -> None:
        """One block if all its covariances are its own; else one for each, cut to be positive definite."""
        pairs = [(i, j) for i in range(len(matrix)) for j in range(i)]
        cells = {
            entry: pair
            for pair in reversed(pairs)
            if isinstance(entry := matrix[pair[0]][pair[1]], int)
            and self.slots.all[entry].kind == "covariance"
            and entry not in self.stated
            and not (entry in self.given and self.given[entry][0].is_scalar)
            and not self.slots.all[entry].is_bounded
        }
        if len(cells) == len(pairs):
            self._correlations([line[i] for i, line in enumerate(matrix)], list(reversed(cells)), True)
            return
        for position, (i, j) in cells.items():
            self._correlations([matrix[j][j], matrix[i][i]], [position], False)
        size = range(len(matrix))
        self.definite.append([_entry(matrix[i][j]) for j in size for i in size[j:]])

    def _correlations(self, variances: list[int | float], covariances: list[int], is_whole: bool) -> None:
        law, key = self._shared(covariances, Law("lkj", (1,)))
        if law.name == "inv_wishart":
            free = {entry for entry in variances if isinstance(entry, int)} - {*self.stated, *self.given}
            if not (is_whole and len(free) == len(variances) and law.arguments[0] > len(variances) - 1):
                raise ModelError(
                    f"the prior {law} of {quoted(key)} needs more than {len(variances) - 1} degrees of "
                    "freedom, and a matrix whose every entry is free and has no other prior. Use lkj() for "
                    "the rest."
                )
            for position in sorted(free):
                self.blocks.append({"scalar": (position, {"distribution": "flat", "power": 1, "lower": 0})})
                self._state(position, law, False)
        shape = {law.name: law.arguments if law.name == "inv_wishart" else law.arguments[0]}
        block = {"variances": list(map(_entry, variances)), "covariances": covariances, "shape": shape}
        self.blocks.append({"correlations": block})
        for position in covariances:
            self._state(position, f"{law}" + " on the correlation" * (law.name == "lkj"), not key)

    def _thresholds(self) -> list[list[int]]:
        """The positions of each item's thresholds, in rising order, if they are all its own."""
        items: dict[Any, list[int]] = defaultdict(list)
        for position, slot in enumerate(self.slots.all):
            law = self.given.get(position, (Law("normal", ()),))[0]
            if slot.kind == "real" and slot.rows and law.support[0] == slot.lower == -slot.upper == -math.inf:
                row = self.parameters[slot.rows[0]]
                items[row.lhs, place_of(row)] += [position] * (row.op == "|")
        return [positions for positions in items.values() if len(positions) > 1]


def _lagged(row: Parameter) -> str:
    """The factor whose past is the predictor of this row, if any."""
    name, mark, lag = row.rhs.rpartition(".lag")
    return name if row.op == "~" and mark and lag.isdigit() and re.fullmatch(r"f+\d+", name) else ""


def _entry(entry: int | float) -> dict[str, int | float]:
    return {"value" if isinstance(entry, int) else "fixed": entry}


def relabels(slots: Slots, parameters: Sequence[Parameter], given: Iterable[int]) -> bool:
    """Whether the user's priors are all on what the classes share, so that none can name a class.

    Intercepts and thresholds do not count as shared, since they may be those of the first class.
    """
    shown = ([parameters[number] for number in slots.all[position].rows] for position in given)
    classes = {row.latent_class for row in parameters} - {None}
    return all(
        {row.latent_class for row in rows} == classes and all(row.op not in ("~1", "|") for row in rows)
        for rows in shown
    )


def reflections(
    slots: Slots, parameters: Sequence[Parameter], est: Floats, has_markers: bool
) -> list[dict[str, Any]]:
    """``bayes::Reflection`` for each factor, with those that share loadings. The core tries each.

    A factor points as it does in `est`. Unless the model `has_markers`, which chose that direction, it is
    turned so that its first loading there is positive.
    """
    positions = slots.positions()
    loadings = [number for number, row in enumerate(parameters) if row.op == "=~"]

    def factor(name: str, row: Parameter) -> tuple[Any, ...]:
        return name, place_of(row)

    joined = [(factor(parameters[j].lhs, parameters[j]), positions[j]) for j in loadings if j in positions]
    found = []
    for members in map(set, connected(joined)):
        turned = [
            number
            for number, row in enumerate(parameters)
            if (factor(row.lhs, row) in members) != (factor(_lagged(row) or row.rhs, row) in members)
        ]
        if not any(parameters[number].value for number in turned):
            own = [j for j in loadings if positions.get(j) in members]
            weights = [float(est[j]) / slots.all[positions[j]].scale for j in own]
            # A loading near 0, such as a cross-loading, does not say which way the factor points.
            first = next((weight for weight in weights if abs(weight) >= 0.3 * max(map(abs, weights))), 1.0)
            pivot = [
                (
                    positions[j],
                    math.copysign(1, 1 if has_markers else first) * weight / slots.all[positions[j]].scale,
                )
                for j, weight in zip(own, weights, strict=True)
            ]
            found.append({"values": sorted({positions[j] for j in turned if j in positions}), "pivot": pivot})
    return found
