"""From a model and a frame to the classes of continuous variables."""

import json

import numpy as np

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.numeric import count_observed, keep_rows, screen
from latentia.data.redundancy import collinear
from latentia.data.responses import Responses
from latentia.data.source import Source
from latentia.data.variables import read_variables
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.models.sem.classes.admissible import coordinates, units_of
from latentia.models.sem.classes.normal import NormalClasses, sorted_by_gaps
from latentia.models.sem.classes.table import class_table
from latentia.models.sem.request import Request
from latentia.specs.sem_layout import check_columns, lay_out
from latentia.syntax.compiled import compile_table
from latentia.syntax.roles import Roles
from latentia.syntax.statements import Syntax
from latentia.syntax.table import Table

#: Every step of the search factors each class's covariance matrix.
MAX_VARIABLES = 200
#: In standard deviations. A covariate further from 0 cannot be told from an intercept.
FARTHEST = 1e5


def read_continuous(
    request: Request, syntax: Syntax, source: Source, n_classes: int
) -> tuple[NormalClasses, Responses]:
    (part,) = lay_out(syntax, [])
    roles, fixed_x = part.roles, request.is_conditional(True)
    source.warnings += check_columns(syntax, part, source.frame)
    if len(roles.observed) > MAX_VARIABLES:
        raise ModelError(f"n_classes is limited to {MAX_VARIABLES} variables, not {len(roles.observed):,}.")
    if taken := [name for name in roles.outcomes if name in source.taken]:
        raise ModelError(
            f"{listing(taken)} cannot be an outcome and also in membership, group or the design."
        )
    conventions = request.conventions(1, fixed_x=fixed_x, means_needed="n_classes", means_usual=True)
    table = class_table(request, syntax, conventions, n_classes)
    products = {name: [token.text for token in tokens] for name, tokens in syntax.products.items()}
    values = _read(request, roles, products, source, roles.covariates if fixed_x else [])
    centres, spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    _check(roles, (values - centres) / spreads, centres / spreads)
    model = json.loads(compile_table(table, fixed_x))
    _fix_covariates(model, table, values, source)
    units = units_of(table, spreads)
    chart, admissible = coordinates(table, units)
    compiled = {"model": model, "coordinates": chart, "spreads": spreads.tolist(), "exchangeable": False}
    compiled["exchangeable"] = _core.structural_is_exchangeable(json.dumps(compiled))
    for kind, added in admissible.items():
        model["constraints"][kind] += added
    products = {name: factors for name, factors in products.items() if name not in source.frame}
    classes = NormalClasses(request.kind, table, json.dumps(compiled), centres, units, products, fixed_x)
    return classes, Responses.of(source.rows, values=values)


def _read(
    request: Request, roles: Roles, products: dict[str, list[str]], source: Source, given: list[str]
) -> Floats:
    names, rows = roles.observed, source.rows
    missing = options.choice(
        "with n_classes, missing",
        request.missing or "fiml",
        ["fiml", "listwise"],
        {"ml": "fiml", "direct": "fiml"},
    )
    values = read_variables(source.frame, names, products, source.codes)
    covariates = [names.index(name) for name in given]
    n_seen, n_given = count_observed(values, range(len(names))), count_observed(values, covariates)
    rows.drop(n_seen == n_given, "no observed outcome")
    rows.drop(n_given < len(given), "a missing covariate")
    if missing == "listwise":
        rows.drop(n_seen < len(names), "a missing value")
    values = sorted_by_gaps(values if rows.used is None else keep_rows(values, rows.used), rows)
    screen(values, names, source.codes)
    return values


def _check(roles: Roles, standardized: Floats, distances: Floats) -> None:
    if len(standardized) <= len(roles.observed):
        raise DataError(
            f"{len(roles.observed):,} variables need more than {len(standardized):,} usable rows."
        )
    if found := collinear(standardized):
        raise DataError(
            f"columns {listing([roles.observed[j] for j in found])} are collinear. Leave one out."
        )
    check_origins({name: distances[roles.observed.index(name)] for name in roles.covariates})


def check_origins(distances: dict[str, float]) -> None:
    """`distances` has each covariate's mean over its standard deviation."""
    for name, distance in distances.items():
        if abs(distance) > FARTHEST:
            raise DataError(
                f"the mean of {quoted(name)} is more than {FARTHEST:,.0f} standard deviations from 0, so its "
                "slope cannot be told from an intercept. Centre it."
            )


def _fix_covariates(
    model: dict[str, list[dict[str, list[list[object]]]]], table: Table, values: Floats, source: Source
) -> None:
    """Every class gets the moments that the fixed covariates have in all rows."""
    cells = [cell for block in model["blocks"] for cell in block["cells"]]
    fixed = [(cell, row) for cell, row in zip(cells, table.parameters, strict=False) if row.exogenous]
    if not fixed:
        return
    roles = table.blocks[0].roles
    mean, covariance = covariate_moments(
        values[:, [roles.observed.index(x) for x in roles.covariates]], source
    )
    for cell, row in fixed:
        first = roles.covariates.index(row.lhs)
        cell[4] = float(covariance[first, roles.covariates.index(row.rhs)] if row.rhs else mean[first])


def covariate_moments(given: Floats, source: Source) -> tuple[Floats, Floats]:
    """The weighted means and covariances of the rows in use."""
    weights = source.survey.design().weights()
    shares = np.full(len(given), 1 / len(given)) if weights is None else weights / weights.sum()
    mean = np.einsum("i,ij->j", shares, given)
    return mean, np.einsum("i,ij,ik->jk", shares, given - mean, given - mean)
