"""Each group as the core takes it (``latent::Group``)."""

import math
from typing import Any

from latentia.data.measures import Measure
from latentia.errors import ModelError, quoted
from latentia.parameters import Parameter
from latentia.specs.latent.chart import Chart
from latentia.specs.latent.layout import ONE, Layout
from latentia.specs.latent.quantity import Quantity

Terms = dict[str, Quantity]


def variables_of(layout: Layout) -> dict[str, Any]:
    """``latent::Variable`` by name, in the core's order."""
    variables: dict[str, Any] = {ONE: "one"} | dict.fromkeys(layout.latent, "latent")
    for column, measure in enumerate(layout.measures.numeric):
        if measure.is_normal or measure.family == "given" or measure.feeds:
            variables[measure.name] = {"normal" if measure.is_normal else "given": column}
    for name, parts in layout.products.items():
        left = parts[0]
        for count, right in enumerate(parts[1:], 2):
            own = name if count == len(parts) else ":".join(parts[:count])
            variables.setdefault(
                own, {"product": [list(variables).index(left), list(variables).index(right)]}
            )
            left = own
    return variables


def items_of(layout: Layout) -> list[Measure]:
    """In the core's order."""
    items = {name: measure for name, measure in layout.measures.by_name.items() if measure.is_item}
    order = layout.order() if any(measure.feeds for measure in items.values()) else None
    return [items[name] for name in order or items if name in items]


class GroupWriter:
    def __init__(self, chart: Chart, group: int) -> None:
        self.chart, self.layout, self.group = chart, chart.layout, group
        self.rows = {(row.lhs, row.op, row.rhs): row for row in self.layout.rows(group)}
        self.variables = variables_of(self.layout)
        self.positions = {name: position for position, name in enumerate(self.variables)}
        #: The coefficients of each variable or predictor, and each item's thresholds.
        self.terms: dict[str, Terms] = {
            target: {source: chart.quantity(row) for source, row in sources.items()}
            for target, sources in self.layout.paths(group).items()
        }
        self.thresholds = {
            (row.lhs, row.rhs): chart.quantity(row) for row in self.rows.values() if row.op == "|"
        }

    def write(self) -> dict[str, Any]:
        positions, owners, measures = self.positions, self.chart.owners, self.layout.measures
        paths = [
            (positions[target], positions[source], value.cell())
            for target, terms in self.terms.items()
            if target not in owners
            for source, value in terms.items()
        ]
        covariances = [
            (positions[lhs], positions[rhs], self.chart.quantity(row).cell())
            for (lhs, op, rhs), row in self.rows.items()
            if op == "~~" and lhs not in owners and row.value != 0
        ]
        columns = {
            measure.name: column
            for side in (measures.numeric, measures.coded)
            for column, measure in enumerate(side)
        }
        items = [self._item(measure, columns[measure.name]) for measure in items_of(self.layout)]
        self._check_needed({position for item in items for position in item["inputs"]})
        return {
            "variables": list(self.variables.values()),
            "paths": paths,
            "covariances": covariances,
            "items": items,
        }

    def _item(self, measure: Measure, column: int) -> dict[str, Any]:
        predictors = [self._reduced(self.terms.get(name, {})) for name in measure.predictors]
        inputs = list({source: None for terms in predictors for source in terms})
        cells = [terms.get(source, Quantity()) for terms in predictors for source in inputs]
        cells += [self.thresholds[measure.name, threshold] for threshold in measure.thresholds]
        if measure.has_dispersion:
            power = 0.5 if measure.family in ("gaussian", "lognormal") else 1.0
            cells.append(self._log(self.rows[measure.name, "~~", measure.name]) * Quantity(power))
        left, right = measure.limits
        response = {"family": measure.family, "link": measure.link, "left": left, "right": right}
        return {
            "kind": {"adjacent": "adjacent", "guessing": {"guessing": measure.link}}.get(
                measure.family, {"family": response}
            ),
            "column": column,
            "levels": len(measure.levels),
            "inputs": [self.positions[source] for source in inputs],
            "cells": [cell.cell() for cell in cells],
            "feeds": self.positions[measure.name] if measure.feeds else None,
        }

    def _log(self, row: Parameter) -> Quantity:
        if row.free is None:
            return Quantity(math.log(row.value or 1.0))
        return self.chart.logs.get(row.free) or self.chart.quantity(row).apply("log")

    def _is_determined(self, name: str) -> bool:
        row = self.rows.get((name, "~~", name))
        return row is not None and row.value == 0

    def _reduced(self, terms: Terms, depth: int = 0) -> Terms:
        """A factor without a residual is a sum of other variables, and no dimension of the integral."""
        if depth > len(self.layout.latent):
            raise ModelError("factors whose variances are fixed at 0 predict each other in a loop.")
        reduced: Terms = {}
        for source, value in terms.items():
            if source in self.layout.latent and self._is_determined(source):
                for inner, slope in self._reduced(self.terms.get(source, {}), depth + 1).items():
                    reduced[inner] = reduced.get(inner, Quantity()) + value * slope
            else:
                reduced[source] = reduced[source] + value if source in reduced else value
        return reduced

    def _check_needed(self, inputs: set[int]) -> None:
        """The variables that are integrated numerically must have a density."""
        parts = {part for parts in self.layout.products.values() for part in parts}
        needed = {name for name in self.layout.latent if self.positions[name] in inputs or name in parts}
        for name in parts & needed:
            if self._is_determined(name):
                raise ModelError(f"{quoted(name)} is in a product, so its variance cannot be fixed at 0.")
        for name, measure in self.layout.measures.by_name.items():
            factors = [source for source in self.terms.get(name, {}) if source in self.layout.latent]
            if measure.is_normal and self._is_determined(name) and factors and needed.issuperset(factors):
                raise ModelError(
                    f"{quoted(name)} has no error variance, so it is {quoted(factors[0])} itself. Use it in "
                    f"the factor's place, or give it its error variance, as in {name} ~~ 0.5*{name}."
                )
