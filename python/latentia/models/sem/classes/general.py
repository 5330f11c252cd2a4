"""From a model and a frame to classes whose indicators have families."""

import json
import math
from dataclasses import replace
from typing import Any

from latentia import _core, options
from latentia.data.measures import Measures
from latentia.data.responses import Responses
from latentia.data.source import Source
from latentia.errors import DataError, ModelError, listing
from latentia.models.latent.fitting import level_counts
from latentia.models.sem.classes.continuous import covariate_moments
from latentia.models.sem.classes.families import FamilyClasses, spread_defined
from latentia.models.sem.classes.slots import Slots
from latentia.models.sem.classes.table import class_table
from latentia.models.sem.general import read_measures
from latentia.models.sem.request import Request
from latentia.specs.latent.layout import Layout
from latentia.specs.latent.starts import guess_starts
from latentia.syntax.automatic import Conventions
from latentia.syntax.compiled import place
from latentia.syntax.statements import Syntax
from latentia.syntax.table import Table

#: The variance of the error behind a categorical answer.
_ERRORS = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}
#: In standard deviations. Further from 0, a covariate's slope moves the predictors so much that starts fail.
FARTHEST = 100


def read_general(
    request: Request, syntax: Syntax, source: Source, n_classes: int
) -> tuple[FamilyClasses, Responses]:
    single = replace(request, group=None, group_label=None)
    measures, arrays, conventions, _ = read_measures(single, syntax, replace(source, taken=[]))
    _check(measures, syntax, source)

    def build(conventions: Conventions, tied: frozenset[str], untied: frozenset[str]) -> Table:
        classes = replace(measures, group_labels=list(range(n_classes)) if n_classes > 1 else [])
        return Layout.of(syntax, classes, conventions, tied=tied, untied=untied).table

    table = class_table(request, syntax, conventions, n_classes, build)
    if (formulas := table.formulas).equal or formulas.above or formulas.lower or formulas.upper:
        raise ModelError(
            "with families, n_classes takes fixed values and labels, but no bounds or constraints."
        )
    first = Layout(
        Table(table.parameters[: len(table.blocks[0].rows)], table.blocks[:1], table.n_free), measures
    )
    counts = {name: own[0] for name, own in level_counts(first, arrays).items()}
    slots = Slots(table, measures, guess_starts(first, arrays, counts))
    given = arrays["values"][
        :, [j for j, measure in enumerate(measures.numeric) if measure.family == "given"]
    ]
    variables, model = _predictors(table, measures, covariate_moments(given, source))
    predictors = {"model": model, "coordinates": slots.chart, "spreads": [], "exchangeable": False}
    predictors["exchangeable"] = _core.structural_is_exchangeable(json.dumps(predictors))
    compiled = slots.compiled(options.seed(request.seed)) | {"predictors": predictors, "settled": []}
    classes = FamilyClasses(request.kind, table, json.dumps(compiled), measures, variables)
    return classes, Responses.of(source.rows, **arrays)


def _check(measures: Measures, syntax: Syntax, source: Source) -> None:
    by_name = measures.by_name
    if taken := [name for name in source.taken if name in by_name and name not in measures.given]:
        raise ModelError(
            f"{listing(taken)} cannot be an outcome and also in membership, group or the design."
        )
    if products := [name for name in syntax.products if name not in by_name]:
        raise ModelError(
            f"with families, n_classes cannot have the product {listing(products)}. If it is one of columns, "
            "add it to the data."
        )
    if feeding := [name for name, measure in by_name.items() if measure.feeds]:
        raise ModelError(f"with n_classes, {listing(feeding)} cannot have a family and also be a predictor.")
    if far := [name for name in measures.given if abs(by_name[name].mean) > FARTHEST * by_name[name].sd]:
        raise DataError(
            f"the mean of {listing(far)} is more than {FARTHEST} standard deviations from 0, which is too "
            "far for the search over classes with families. Centre it."
        )


def _predictors(
    table: Table, measures: Measures, moments: tuple[Any, Any]
) -> tuple[list[str], dict[str, Any]]:
    """The variables and the core's `Model` of the linear predictors. Each block begins with the table's rows.

    A threshold is the intercept of a variable that falls as its item's predictor rises, so that its
    mean is what the data determine. Such items come after the observed variables, and before the factors.
    """
    roles, size = table.blocks[0].roles, len(table.blocks[0].rows)
    steps = {f"{row.lhs}|{row.rhs}\0": row.lhs for row in table.parameters[:size] if row.op == "|"}
    items = list(dict.fromkeys(steps.values()))
    observed = [name for name in roles.observed if name not in items] + list(steps)
    positions = {name: position for position, name in enumerate([*observed, *items, *roles.latent])}
    given = [positions[name] for name in measures.given]
    others: list[Any] = [
        ("regression", positions[step], positions[item], None, -1.0) for step, item in steps.items()
    ]
    for measure in (m for m in measures.by_name.values() if m.is_item and not m.has_dispersion):
        error = _ERRORS.get(measure.link, 1.0)
        others += [
            ("covariance", positions[name], positions[name], None, error) for name in measure.predictors
        ]
    for a, first in enumerate(given):
        others.append(("intercept", first, first, None, float(moments[0][a])))
        others += [("covariance", first, given[b], None, float(moments[1][a, b])) for b in range(a + 1)]
    blocks = []
    for block in table.blocks:
        cells = []
        for row in table.parameters[block.rows.start : block.rows.stop]:
            own = replace(row, lhs=f"{row.lhs}|{row.rhs}\0", op="~1", rhs="") if row.op == "|" else row
            cells.append((*place(own, positions), row.free, row.value))
        shape = {"names": observed, "n_variables": len(positions), "covariates": given, "fixed_x": True}
        blocks.append(shape | {"cells": cells + others})
    model = {"blocks": blocks, "n_free": table.n_free, "defined": spread_defined(table, size + len(others))}
    return list(positions), model
