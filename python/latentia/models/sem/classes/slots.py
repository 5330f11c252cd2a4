"""One class of the general model for the quadrature engine, with a coordinate for each thing that is free."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np

from latentia.data.measures import Measures
from latentia.errors import ModelError, quoted
from latentia.models.sem.classes.admissible import coordinates
from latentia.models.sem.classes.table import across_classes, differs
from latentia.parameters import Parameter
from latentia.specs.latent.chart import STEEPEST, Chart
from latentia.specs.latent.groups import GroupWriter, items_of, variables_of
from latentia.specs.latent.layout import Layout
from latentia.specs.latent.quantity import Quantity
from latentia.specs.latent.starts import Starts
from latentia.syntax.table import Table

#: In its own unit, the least standard deviation, and the least pivot of a larger Cholesky factor.
#: The engine needs a density for every factor.
LEAST_SPREAD, LEAST_PIVOT = 0.003, 0.02


class Slots:
    """Rows that have the same parameter or value as each other in every class share a slot.

    It serves a `GroupWriter` as its `Chart`.
    """

    def __init__(self, table: Table, measures: Measures, starts: Starts) -> None:
        self.starts, self.logs = starts, dict[int, Quantity]()
        members: dict[tuple[Any, ...], list[tuple[Parameter, ...]]] = {}
        template = []
        for at, rows in enumerate(across_classes(table)):
            if rows[0].free is None and not differs(rows):
                template.append(replace(rows[0]))
                continue
            is_fixed = all(row.free is None for row in rows)
            members.setdefault(key := (*((row.free, row.value) for row in rows), at * is_fixed), []).append(
                rows
            )
            template.append(replace(rows[0], free=list(members).index(key), value=None))
        #: For each slot: its first row in every class, and the mean of its rows' starts.
        self.rows = [own[0] for own in members.values()]
        self.values = [sum(starts.of(rows[0]) for rows in own) / len(own) for own in members.values()]
        self.layout = Layout(Table(template, table.blocks[:1], len(members)), measures)
        self.owners = self.layout.owners
        is_logit = [
            name in self.owners and self.owners[name].is_categorical
            for name in table.blocks[0].roles.variables
        ]
        units = np.where(is_logit, 1.0, [starts.units[name] for name in table.blocks[0].roles.variables])
        #: The core's `Coordinates`, and its roots in the slots.
        self.chart = coordinates(table, units)[0]
        self.roots = self._roots()
        self.scales = [self._scale(rows) for rows in self.rows]
        self.quantities = [Quantity(0.0, scale, slot) for slot, scale in enumerate(self.scales)]
        for root in self.roots:
            self._add_products(root["params"], root["units"])

    def quantity(self, row: Parameter) -> Quantity:
        return Quantity(row.value or 0.0) if row.free is None else self.quantities[row.free]

    def _roots(self) -> list[dict[str, Any]]:
        """Every variance outside a larger root becomes a root of its own."""
        slot_of = {row.free: slot for slot, rows in enumerate(self.rows) for row in rows}
        roots = {
            tuple(slot_of[free] for free in root["params"]): root["units"] for root in self.chart["roots"]
        }
        taken = {slot for slots in roots for slot in slots}
        units: dict[int | None, float] = {}
        for slot, rows in enumerate(self.rows):
            if rows[0].op == "~~" and rows[0].lhs == rows[0].rhs and slot not in taken:
                if any(row.value is not None and row.value <= 0 for row in rows):
                    raise ModelError(
                        f"with families, {quoted(rows[0].spellings('')[0])} can be 0 only in all classes."
                    )
                known = [units[row.free] for row in rows if row.free in units]
                roots[slot,] = known[:1] or [math.sqrt(max(self.values[slot], 1e-300))]
                units |= {row.free: roots[slot,][0] for row in rows if row.free is not None}
        for free, unit in units.items():
            self.chart["scales"][free] = 1.0
            self.chart["roots"].append({"params": [free], "units": [unit]})
        return [{"params": list(slots), "units": own} for slots, own in roots.items()]

    def _scale(self, rows: tuple[Parameter, ...]) -> float:
        scales = {self.chart["scales"][row.free] for row in rows if row.free is not None}
        if len(scales) > 1:
            raise ModelError(
                f"with families, the label of {quoted(rows[0].spellings('')[0])} must tie it to the same "
                "other parameter in every class."
            )
        return float(scales.pop()) if scales else 1.0

    def _add_products(self, slots: list[int], units: list[float]) -> None:
        """The entries of ``D L Lᵀ D``."""
        columns, rows = np.array(np.triu_indices(len(units))).tolist()
        factor = {(i, j): Quantity(0.0, 1.0, slot) for i, j, slot in zip(rows, columns, slots, strict=True)}
        for (i, j), slot in zip(factor, slots, strict=True):
            total = sum((factor[i, k] * factor[j, k] for k in range(1, j + 1)), factor[i, 0] * factor[j, 0])
            self.quantities[slot] = total * Quantity(units[i] * units[j])

    def _coordinate(self, slot: int, value: float) -> float:
        """That of a value in a diagonal matrix."""
        for root in (root for root in self.roots if slot in root["params"]):
            column, row = np.transpose(np.triu_indices(len(root["units"])))[root["params"].index(slot)]
            return math.sqrt(max(value, 0)) / root["units"][row] if row == column else 0.0
        return value / self.scales[slot]

    def compiled(self, seed: int) -> dict[str, Any]:
        """The fields of the core's `Generalized`, apart from `predictors` and `settled`."""
        spreads, lower, upper = [], [], list[tuple[int, float]]()
        for root in self.roots:
            columns = np.triu_indices(len(root["units"]))[0]
            own = [np.compress(columns == j, root["params"]).tolist() for j in range(len(root["units"]))]
            lower += [(column[0], LEAST_PIVOT if len(own) > 1 else LEAST_SPREAD) for column in own]
            spreads += own
        for slot, (row, *_) in enumerate(self.rows):
            if row.op == "=~" and row.rhs in self.owners and self.owners[row.rhs].is_categorical:
                lower, upper = [*lower, (slot, -STEEPEST)], [*upper, (slot, STEEPEST)]
        starts = [
            0.0 if rows[0].op == "~~" and rows[0].lhs != rows[0].rhs else value
            for rows, value in zip(self.rows, self.values, strict=True)
        ]
        guess = [self._coordinate(slot, value) for slot, value in enumerate(starts)]
        places = [
            [
                {"fixed": self._coordinate(slot, row.value or 0.0)}
                if row.free is None
                else {"free": row.free}
                for slot, row in enumerate(own)
            ]
            for own in zip(*self.rows, strict=True)
        ]
        continuous = {
            name for name, m in self.layout.measures.by_name.items() if m.family != "negative_binomial"
        }
        latent = {"groups": [GroupWriter(cast(Chart, self), 0).write()], "start": guess, "seed": seed}
        # An even grid grows without limit as factors become collinear, which they often do within a class.
        latent |= {"is_adaptive": any(len(root["units"]) > 1 for root in self.roots)}
        return {
            "within": {"latent": latent},
            "places": places,
            "guess": guess,
            "spreads": spreads,
            "bounds": {"lower": lower, "upper": upper},
            "residuals": [column[0] for column in spreads if self.rows[column[0]][0].lhs in continuous],
            "drawn": self._drawn(),
        }

    def _drawn(self) -> list[tuple[int, bool, int]]:
        measures, variables = self.layout.measures, list(variables_of(self.layout))
        items = [measure.name for measure in items_of(self.layout)]
        return [
            (
                len(variables) + items.index(m.name) if m.is_item else variables.index(m.name),
                m.is_categorical,
                column,
            )
            for side in (measures.coded, measures.numeric)
            for column, m in enumerate(side)
            if m.family != "given"
        ]
