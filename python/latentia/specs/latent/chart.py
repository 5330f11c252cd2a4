"""The core's parameters: each near unit scale, with variances as logs or Cholesky factors."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from latentia.errors import ModelError, quoted
from latentia.options import FOR_SAMPLER
from latentia.parameters import Parameter
from latentia.specs.compiled import Compiled
from latentia.specs.latent.layout import ONE, Layout, ends
from latentia.specs.latent.quantity import Quantity, substituted, value_of
from latentia.specs.latent.starts import Starts
from latentia.syntax.algebra import Step

#: Limits in each parameter's own unit. Beyond them the likelihood is flat, and the integral a spike.
STEEPEST = 25.0
MOST_GUESSING = 0.99
_CORRELATION = 0.998
_LEAST_PIVOT = 0.02
_LATENT_VARIANCE = (1e-5, 1e4)
_LEAST_VARIANCE = 1e-8


class Chart:
    """It numbers the table's free parameters anew, so that each transform has a run of them."""

    def __init__(self, layout: Layout, starts: Starts) -> None:
        self.layout, self.starts, self.owners = layout, starts, layout.owners
        self.compiled = Compiled("latent", parameters=layout.table.parameters)
        self._members: list[list[Parameter]] = [[] for _ in range(layout.table.n_free)]
        for row in layout.table.parameters:
            if row.free is not None:
                self._members[row.free].append(row)
        self._values = [sum(map(starts.of, rows)) / len(rows) for rows in self._members]
        self._order_thresholds()
        #: For each of the core's parameters: the value that it stands for, its start and its rows.
        self.quantities: list[Quantity] = []
        self.start: list[float] = []
        self.members: list[list[Parameter]] = []
        #: The transform of each value that is linear, and the log of each that is positive.
        self.scaled: dict[int, dict[str, list[float]]] = {}
        self.logs: dict[int, Quantity] = {}
        self._old: list[int] = []
        #: Sets of covarying factors, by group, that no transform keeps positive definite.
        self._loose: list[tuple[int, list[str]]] = []
        for block, units in self._covariance_blocks():
            self._add_block(block, units)
        for free in sorted(set(range(len(self._members))) - set(self._old)):
            self._add_single(free)
        self._renumber()
        # A sampler needs no such constraints: it rejects whatever is not positive definite.
        for group, names in [] if FOR_SAMPLER.get() else self._loose:
            self._keep_definite(group, names)

    def quantity(self, row: Parameter) -> Quantity:
        return Quantity(row.value or 0.0) if row.free is None else self.quantities[row.free]

    def flips(self, by_sum: bool) -> list[dict[str, list[int]]]:
        """The factors whose sign is open: it follows their first loading, or the sum of them all."""
        table, formulas, flips = self.layout.table, self.layout.table.formulas, []
        held = {step["param"] for rule in formulas.equal + formulas.above for step in rule if "param" in step}
        held |= formulas.lower.keys() | formulas.upper.keys()
        held |= {j for j, value in enumerate(self.quantities) if value.shift or len(value.steps) > 2}
        for factor in self.layout.latent:
            if any(factor in parts for parts in self.layout.products.values()):
                continue
            rows = [
                row
                for row in table.parameters
                if (row.lhs == factor) != (row.rhs == factor) and row.op != ":=" and row.value != 0
            ]
            by_group = [
                [row for row in rows if (row.group or 0) == group] for group in range(len(table.blocks))
            ]
            for scopes in (by_group, [rows]):
                found = [self._flip(factor, scope, held, by_sum) for scope in scopes]
                if all(found):
                    flips += found
                    break
        return flips

    def _flip(self, factor: str, rows: list[Parameter], held: set[int], by_sum: bool) -> dict[str, list[int]]:
        params = sorted({row.free for row in rows if row.free is not None} - held)
        if sum(len(self.members[param]) for param in params) != len(rows) or any(
            row.free not in params for row in rows
        ):
            return {}
        signposts = [
            row.free for row in rows if row.op == "=~" and row.lhs == factor and row.free is not None
        ]
        return {"params": params, "signposts": signposts if by_sum else signposts[:1]}

    def _order_thresholds(self) -> None:
        """Move the starts of free thresholds into the order that fixed or shared ones demand."""
        by_item: dict[tuple[str, int | None], list[Parameter]] = {}
        for row in self.layout.table.parameters:
            if row.op == "|" and self.owners[row.lhs].family == "ordinal":
                by_item.setdefault((row.lhs, row.group), []).append(row)
        pairs = [
            pair
            for rows in by_item.values()
            for pair in pairwise(sorted(rows, key=lambda row: int(row.rhs[1:])))
        ]

        def value(row: Parameter) -> float:
            return (row.value or 0.0) if row.free is None else self._values[row.free]

        for _ in range(1000):
            crossed = [(low, high) for low, high in pairs if value(high) <= value(low)]
            if not crossed:
                return
            for low, high in crossed:
                gap = (value(low) - value(high)) / 2 + 0.02
                for row, sign in ((low, -1), (high, 1)):
                    if row.free is not None:
                        self._values[row.free] += sign * gap
        low, high = crossed[0]
        raise ModelError(
            f"{quoted(low.name)} must be below {quoted(high.name)}, but their values or labels do not allow "
            "it."
        )

    def _covariance_blocks(self) -> Iterator[tuple[tuple[int, ...], list[float]]]:
        """Sets of factors whose variances and covariances are all free, and no part of anything else."""
        found: dict[tuple[int, ...], list[list[str]]] = {}
        latent, formulas = self.layout.latent, self.layout.table.formulas
        for group in range(len(self.layout.table.blocks)):
            rows = {
                frozenset((row.lhs, row.rhs)): row
                for row in self.layout.rows(group)
                if row.op == "~~" and row.value != 0
            }
            sets = {name: {name} for name in latent}
            for first, second in combinations(latent, 2):
                if frozenset((first, second)) in rows:
                    joined = sets[first] | sets[second]
                    sets |= dict.fromkeys(joined, joined)
            for names in {
                tuple(name for name in latent if name in own): None for own in sets.values() if len(own) > 1
            }:
                cells = [rows.get(frozenset((a, b))) for j, a in enumerate(names) for b in names[j:]]
                block = tuple(row.free for row in cells if row and row.free is not None)
                if len(set(block)) == len(cells) and (
                    formulas.lower.keys() | formulas.upper.keys()
                ).isdisjoint(block):
                    found.setdefault(block, []).append(list(names))
                elif block and (len(names) > 2 or [row.value for row in cells[::2] if row] != [1, 1]):
                    self._loose.append((group, list(names)))
        for block, uses in found.items():
            if all(len(self._members[free]) == len(uses) for free in block):
                yield block, [self.starts.units[name] for name in uses[0]]

    def _add_block(self, block: tuple[int, ...], units: list[float]) -> None:
        places, first = (
            [(row, col) for col in range(len(units)) for row in range(col, len(units))],
            len(self.start),
        )
        matrix = np.zeros((len(units), len(units)))
        for free, (row, col) in zip(block, places, strict=True):
            matrix[row, col] = matrix[col, row] = self._values[free] / (units[row] * units[col])
        if np.linalg.eigvalsh(matrix)[0] <= 1e-8:
            matrix = np.diag(np.maximum(np.diag(matrix), 0.01))
        root, entries = (
            np.linalg.cholesky(matrix),
            {place: Quantity(0.0, 1.0, first + j) for j, place in enumerate(places)},
        )
        for free, (row, col) in zip(block, places, strict=True):
            total = sum((entries[row, k] * entries[col, k] for k in range(col + 1)), Quantity())
            self._add(
                free,
                total * Quantity(units[row] * units[col]),
                float(root[row, col]),
                _LEAST_PIVOT if row == col else None,
            )
        self.compiled.transforms.append({"covariance": {"matrix": np.diag(units).tolist()}})

    def _add_single(self, free: int) -> None:
        rows, value, param = self._members[free], self._values[free], len(self.start)
        row, units, formulas = rows[0], self.starts.units, self.layout.table.formulas
        limits = [formulas.lower.get(free, -math.inf), formulas.upper.get(free, math.inf)]
        if all(row.op == "~~" and row.lhs == row.rhs for row in rows):
            return self._add_positive(free, limits)
        if all(self._is_correlation(row) for row in rows):
            low, high = (math.atanh(min(max(limit, -_CORRELATION), _CORRELATION)) for limit in limits)
            self._add(
                free,
                Quantity(0.0, 1.0, param).apply("tanh"),
                math.atanh(min(max(value, -0.99), 0.99)),
                low,
                high,
            )
            return self.compiled.transforms.append("correlation")
        (target, source), shift, own = ends(row), 0.0, [-math.inf, math.inf]
        if row.op == "~~":
            scale = units[row.lhs] * units[row.rhs]
        elif row.op == "|":
            scale, own = 1.0, [0.0, MOST_GUESSING] if row.rhs == "guess" else own
        else:
            is_logit = target in self.owners and self.owners[target].is_categorical
            spread = (
                1.0
                if source == ONE
                else self.layout.measures.by_name[source].sd
                if source in self.owners
                else units[source]
            )
            scale = (1.0 if is_logit else units[target]) / spread
            shift = value if source == ONE else 0.0
            if is_logit and source in self.layout.latent:
                own = [-STEEPEST * scale, STEEPEST * scale]
        low, high = ((limit - shift) / scale for limit in (max(limits[0], own[0]), min(limits[1], own[1])))
        self._add(free, Quantity(shift, scale, param), (value - shift) / scale, low, high)
        self.scaled[param] = {"scales": [scale], "shift": [shift]}
        return self.compiled.transforms.append({"scaled": self.scaled[param]})

    def _add_positive(self, free: int, limits: list[float]) -> None:
        row, param = self._members[free][0], len(self.start)
        scale = self.starts.values[row.lhs, "~~", row.lhs]
        own = _LATENT_VARIANCE if row.lhs in self.layout.latent else (_LEAST_VARIANCE, math.inf)
        if limits[1] <= 0 or self._values[free] <= 0:
            raise ModelError(f"{quoted(row.name)} must be above 0 under marginal ML, at the start too.")
        high = min(limits[1] / scale, max(own[1], limits[0] / scale))
        low = min(max(limits[0] / scale, own[0]), high)
        self.logs[param] = Quantity(math.log(scale), 2.0, param)
        value = Quantity(0.0, 2.0, param).apply("exp") * Quantity(scale)
        self._add(free, value, *(math.log(ratio) / 2 for ratio in (self._values[free] / scale, low, high)))
        self.compiled.transforms.append({"positive": {"scale": scale, "power": 2.0}})

    def _is_correlation(self, row: Parameter) -> bool:
        if row.op != "~~":
            return False
        variances = [
            other.value
            for other in self.layout.rows(row.group or 0)
            if other.op == "~~" and other.lhs == other.rhs and other.lhs in (row.lhs, row.rhs)
        ]
        return variances == [1.0, 1.0]

    def _add(
        self, free: int, quantity: Quantity, start: float, low: float | None = None, high: float | None = None
    ) -> None:
        low, high = (limit if limit is not None and math.isfinite(limit) else None for limit in (low, high))
        self.compiled.bound(len(self.start), low, high)
        self.quantities.append(quantity)
        self.start.append(
            min(max(start, -math.inf if low is None else low), math.inf if high is None else high)
        )
        self.members.append(self._members[free])
        self._old.append(free)

    def _keep_definite(self, group: int, names: list[str]) -> None:
        """Leave each factor a little variance given those before it: the pivots of `LDLᵀ`."""
        rows = {frozenset((row.lhs, row.rhs)): row for row in self.layout.rows(group) if row.op == "~~"}
        if any(rows[frozenset([name])].value == 0 for name in names):
            return
        steps: list[Step] = []
        values: list[Quantity] = []

        def add(step: Step) -> int:
            steps.append(step)
            return len(steps) - 1

        reduced: dict[tuple[int, int], int] = {}
        for i, name in enumerate(names):
            for j, other in enumerate(names[: i + 1]):
                row = rows.get(frozenset((name, other)))
                values.append(self.quantity(row) if row else Quantity())
                entry = whole = add({"param": len(values) - 1})
                for k in range(j):
                    both = add({"binary": ["multiply", reduced[i, k], reduced[j, k]]})
                    entry = add(
                        {"binary": ["subtract", entry, add({"binary": ["divide", both, reduced[k, k]]})]}
                    )
                reduced[i, j] = entry
            share = add({"binary": ["divide", reduced[i, i], whole]})
            add({"binary": ["subtract", share, add({"number": 1.1 * (1 - _CORRELATION**2)})]})
            if i:
                self.compiled.constraints["above"].append(substituted(steps, values))

    def _renumber(self) -> None:
        table, compiled, new = (
            self.layout.table,
            self.compiled,
            {old: param for param, old in enumerate(self._old)},
        )
        for param, rows in enumerate(self.members):
            for row in rows:
                row.free = param

        def moved(rule: list[Any]) -> list[Any]:
            return [{"param": new[step["param"]]} if "param" in step else step for step in rule]

        old = table.formulas
        lower, upper = ({new[free]: limit for free, limit in side.items()} for side in (old.lower, old.upper))
        table.formulas = replace(
            old,
            equal=list(map(moved, old.equal)),
            above=list(map(moved, old.above)),
            lower=lower,
            upper=upper,
        )
        for kind in ("equal", "above"):
            compiled.constraints[kind] = [
                substituted(rule, self.quantities) for rule in getattr(table.formulas, kind)
            ]
        compiled.n_free = len(self.start)
        values = list(map(value_of, table.parameters)) if old.defined else []
        compiled.defined = [substituted(rule, values) for rule in old.defined]
